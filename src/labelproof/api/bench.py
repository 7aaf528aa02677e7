"""`labelproof bench`: one grid file in, a paper's tables and figures out."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from labelproof._util.errors import InputError
from labelproof._util.files import PathLike
from labelproof._util.options import option
from labelproof.api.output import BENCHMARK, guarded_folder
from labelproof.experiments.bench import run
from labelproof.experiments.bench.claims import Finding, check_claims
from labelproof.experiments.bench.datasets import DataCache
from labelproof.experiments.bench.estimate import estimate_times
from labelproof.experiments.bench.gridfile import find_grid
from labelproof.experiments.bench.results import Benchmark
from labelproof.experiments.bench.trials import read_trials
from labelproof.experiments.jobs import load_outcome
from labelproof.experiments.manifest import remove_outdated, write_manifest
from labelproof.experiments.report.bench import write_benchmark
from labelproof.experiments.runner import Runner
from labelproof.io.named.catalogue import set_name
from labelproof.nn.device import has_cuda, pick_device


def bench(
    grid: PathLike,
    *,
    out: PathLike,
    seeds: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    all_figures: bool = False,
    report_only: bool = False,
    redo_stale: bool = False,
) -> tuple[Benchmark, list[Finding]]:
    """Run the trials that `out` lacks, and write the tables, figures and report of them all.

    The arguments are the flags of `labelproof bench`. With `workers=0`, trials run in this process.
    """
    if report_only and redo_stale:
        raise InputError(f"Give {option('report_only')} or {option('redo_stale')}, not both.")
    path, out = find_grid(grid), Path(out).expanduser()
    trials, checkpoints = read_trials(path, seeds), out.absolute() / ".labelproof.checkpoints"
    if workers is None and not scheduler and (pick_device(device).type == "mps" or ":" in device):
        workers = 1  # All would share the one device.
    gpu_check = has_cuda if device in ("auto", "cuda") else None
    runner = Runner(out / "cells", workers=workers, scheduler=scheduler, gpu_check=gpu_check)
    # A cluster's devices cannot be seen from here, and its workers may share no disk with us.
    data = DataCache("auto" if scheduler else device)
    sources = {source for trial in trials for source in trial.task.sources}
    with guarded_folder(out, BENCHMARK, [path, *sources]) as output:
        assert output.staging is not None
        data.check(trials)
        jobs = run.make_jobs(trials, data, device, None if scheduler else checkpoints)
        if report_only:
            benchmark = run.load_trials(out / "cells", jobs, data)
        else:
            with runner:
                benchmark = run.run_trials(runner, jobs, data, redo_stale)
        run.warn_of_stale_or_mixed(benchmark)
        findings = check_claims(benchmark)
        write_benchmark(benchmark, findings, output.notes, output.staging, path.stem, all_figures)
        keys = [one.identity | vars(one.recipe) | {"key": jobs[one].key} for one in trials]
        digests = {
            f"{trial.task.name}/{role}": shared.digest
            for trial in trials
            for role, shared in data.shared(trial.task).items()
        }
        write_manifest(output.staging, {"cells": keys}, digests)
        remove_outdated(out, output.staging)
        with suppress(OSError):  # It is absent, or a failed trial has left a checkpoint.
            checkpoints.rmdir()
    return benchmark, findings


def dry_run(
    grid: PathLike, *, out: PathLike | None = None, seeds: int | None = None, device: str = "auto"
) -> pd.DataFrame:
    """A row per trial, with `finished` and its `seconds`, taken or expected. It trains none."""
    trials, data = read_trials(find_grid(grid), seeds), DataCache(device)
    taken: list[float | None] = [None] * len(trials)
    if out is not None and any((folder := Path(out).expanduser() / "cells").glob("*.npz")):
        # An earlier run has fetched and embedded the data, so its hashes come cheaply.
        data.check(trials)
        stored = (load_outcome(folder, job) for job in run.make_jobs(trials, data, device).values())
        taken = [outcome.seconds if outcome else None for outcome in stored]
    data.check(trial for trial in trials if not any(map(set_name, trial.task.sources)))
    return estimate_times(trials, taken, data, device)
