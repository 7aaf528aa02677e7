"""Time and peak memory of the whole paper, and of `next` from 100,000 to 1,000,000 rows.

    python benchmarks/study_scale.py paper UCI --out DIR
    python benchmarks/study_scale.py next

UCI holds the Banknote and MAGIC files, and DIR should be new. `next` reads a made-up CSV file of
50 columns and 5 classes with 1,000 rows labelled. Memory is resident memory, summed over the
command and its workers. It needs psutil, which the extra `cluster` brings.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psutil


def measured(*arguments):
    """Seconds, and peak gigabytes."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "labelproof", *map(str, arguments)])
    while True:
        with suppress(psutil.NoSuchProcess):
            family = process, *process.children(recursive=True)
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(psutil.TimeoutExpired):
            if status := process.wait(0.1):
                raise subprocess.CalledProcessError(status, arguments)
            return time.perf_counter() - start, peak / 1e9


def write_pool(path, rows):
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=rows)
    x = rng.standard_normal((rows, 50), np.float32) + 2 * np.eye(5, 50, dtype=np.float32)[y]
    table = pd.DataFrame(x).add_prefix("x").assign(label=pd.Series(y[:1000], dtype="Int64"))
    duckdb.from_df(table).select("COLUMNS('x.*')::DECIMAL(9, 4), label").write_csv(str(path))


def scale_next():
    times = []
    with tempfile.TemporaryDirectory() as folder:
        pool, out = Path(folder) / "pool.csv", Path(folder) / "next.csv"
        for rows in 100_000, 1_000_000:
            write_pool(pool, rows)
            seconds, peak = measured("next", pool, "--label", "label", "-n", 100, "--out", out)
            times.append(seconds)
            print(f"{rows:,} rows: {seconds:.1f} s, {peak:.2f} GB")
    print(f"Ten times the rows took {times[1] / times[0]:.1f} times as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("next")
    paper = commands.add_parser("paper")
    paper.add_argument("uci")
    paper.add_argument("--out", required=True)
    paper.add_argument("--seeds", default=100)
    args = parser.parse_args()
    if args.command == "next":
        return scale_next()
    options = "--data-dir", args.uci, "--out", args.out, "--seeds", args.seeds
    seconds, peak = measured("study", "--paper", *options)
    print(f"The whole paper: {seconds:.0f} s, {peak:.2f} GB")


if __name__ == "__main__":
    main()
