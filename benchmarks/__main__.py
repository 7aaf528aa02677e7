"""Measure suites into results.csv, or rewrite the tables of docs/results from it.

A trial that the file holds for this commit is skipped, so a stopped run continues. One from another
commit is replaced. tasks.py describes the data folder, and `pip install ".[peers]"` brings peers.
"""

import argparse
import os
import subprocess
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

from benchmarks import results
from benchmarks.pages import rewritten_pages
from benchmarks.suites import SUITES


def source_commit() -> str:
    """The last commit that changed the labelproof that Python imports."""
    folder = Path(find_spec("labelproof").origin).parent
    return subprocess.check_output(["git", "log", "-1", "--format=%h", "."], cwd=folder, text=True)


def measure(args: argparse.Namespace) -> None:
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # for the workers
    commit = args.commit or source_commit().strip()
    done = results.trials_at(args.results, commit)
    for suite in (suite for name in args.suites for suite in SUITES if suite.name == name):
        trials = suite.trials(args.data, args.sets, args.conditions, args.methods, args.seeds)
        reuse = {"max_tasks_per_child": 1 if suite.isolated else None}
        with ProcessPoolExecutor(1, get_context("spawn"), **reuse) as worker:
            for trial in (trial for trial in trials if trial.key not in done):
                figures = worker.submit(suite.run, trial).result()
                results.record(args.results, trial.key, figures, commit)
                print(*trial.key, *(f"{k}={v:.4g}" for k, v in figures.items()), flush=True)


def main() -> None:
    names = ["tables", *dict.fromkeys(suite.name for suite in SUITES)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="+", choices=names, metavar="SUITE", help=", ".join(names))
    parser.add_argument("--data", type=Path, default=os.environ.get("LABELPROOF_DATA", "."))
    parser.add_argument("--results", type=Path, default=results.FILE)
    for part in "sets", "conditions", "methods":
        parser.add_argument(f"--{part}", nargs="+", help="Only these of the suite's.")
    parser.add_argument("--seeds", type=int, help="How many, in place of the suite's number.")
    parser.add_argument("--commit", help="Needed if labelproof is not in a git checkout.")
    args = parser.parse_args()
    measure(args)
    if "tables" in args.suites:
        for page, text in rewritten_pages(results.read(args.results)).items():
            page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
