"""`labelproof bench`: one grid file in, a paper's tables and figures out."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.files import PathLike, read_json, write_json
from labelproof._util.options import option
from labelproof.api.job import (
    BENCHMARK,
    folder_job,
)
from labelproof.experiments.bench.claims import judge_claims
from labelproof.experiments.bench.estimate import forecast, names_public_sets
from labelproof.experiments.bench.gridfile import find_grid, read_grid
from labelproof.experiments.bench.materials import DataCache
from labelproof.experiments.bench.plan import check_data, make_cells, run_seed_by_seed, split_pairs
from labelproof.experiments.bench.results import NOT_RUN, Benchmark, gather
from labelproof.experiments.bench.trials import IDENTITY, Trial, cell_name, list_trials
from labelproof.experiments.bench.verdicts import Finding
from labelproof.experiments.jobs.cells import Cell, Outcome
from labelproof.experiments.jobs.grid import Grid
from labelproof.experiments.jobs.manifest import MANIFEST, write_manifest
from labelproof.io.tables.csv import write_csv
from labelproof.nn.device import has_cuda, pick_device

CELLS, CHECKPOINTS = "cells", ".labelproof.checkpoints"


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
    """Run the cells that `out` lacks, and write the tables, figures and report of them all.

    The arguments are the flags of `labelproof bench`. With `workers=0`, cells run in this process.
    """
    if report_only and redo_stale:
        raise InputError(f"Give {option('report_only')} or {option('redo_stale')}, not both.")
    path, out = find_grid(grid), Path(out).expanduser()
    trials = list_trials(read_grid(path), seeds)
    # A cluster's devices cannot be seen from here, and its workers may share no disk with us.
    here, checkpoints = ("auto", None) if scheduler else (device, out.absolute() / CHECKPOINTS)
    shares_one_device = pick_device(here).type == "mps" or ":" in here
    runner = Grid(
        out / CELLS,
        workers=1 if workers is None and not scheduler and shares_one_device else workers,
        scheduler=scheduler,
        gpu_check=has_cuda if device in ("auto", "cuda") else None,
    )
    inputs = [source for task in {trial.task for trial in trials} for source in task.sources]
    with folder_job(out, BENCHMARK, [path, *inputs]) as job:
        staging = job.staging
        assert staging is not None
        cache = DataCache(here)
        check_data(trials, cache)
        cells = make_cells(trials, cache, device, checkpoints)
        with runner:
            if report_only:
                outcomes = _stored(runner, cells, out)
            else:
                outcomes = run_seed_by_seed(runner, trials, cells, redo_stale)
        benchmark = gather(trials, outcomes, cache)
        _note_stale(benchmark)
        _note_split_pairs(trials, outcomes)
        findings = judge_claims(benchmark)
        _write(benchmark, findings, job.notes, staging, path.stem, all_figures)
        _write_manifest(staging, trials, [cell.key for cell in cells], cache)
        _remove_stale(out, staging)
        if checkpoints is not None and checkpoints.is_dir() and not any(checkpoints.iterdir()):
            checkpoints.rmdir()
    return benchmark, findings


def dry_run(
    grid: PathLike, *, out: PathLike | None = None, seeds: int | None = None, device: str = "auto"
) -> pd.DataFrame:
    """A row per cell, with `finished` and its `seconds`, taken or expected. It trains no cell."""
    trials, cache = list_trials(read_grid(find_grid(grid)), seeds), DataCache(device)
    pick_device(device)
    taken: list[float | None] = [None] * len(trials)
    if out is not None and any((Path(out).expanduser() / CELLS).glob("*.npz")):
        # An earlier run has fetched and embedded the data, so its hashes come cheaply.
        stored = Grid(Path(out).expanduser() / CELLS)
        outcomes = [stored.finished(cell) for cell in make_cells(trials, cache, device, None)]
        taken = [None if outcome is None else outcome.seconds for outcome in outcomes]
    else:
        check_data([trial for trial in trials if not names_public_sets(trial.task)], cache)
    return forecast(trials, taken, cache, device)


def _stored(runner: Grid, cells: Sequence[Cell], out: Path) -> list[Outcome]:
    found = [runner.finished(cell) for cell in cells]
    if not any(found):
        raise InputError(
            f"{out} holds no finished cell of this grid, on this data and with this "
            f"{option('device')}. Check them, or leave out {option('report_only')}."
        )
    for note in dict.fromkeys(note for one in found if one for note in one.notes):
        warn(note)
    return [one or Outcome(error=NOT_RUN) for one in found]


def _note_stale(benchmark: Benchmark) -> None:
    """Hours of work are not thrown away for an edit that may change nothing, nor passed off."""
    cells = benchmark.finished
    if len(stale := cells[cells.stale.astype(bool)]):
        learners = ", ".join(stale.learner.unique())
        warn(
            f"{len(stale):,} of {len(cells):,} finished cells ({learners}) were trained by other "
            "code than is installed now, which may give other figures. "
            f"results.csv marks them as stale, and {option('redo_stale')} trains them again."
        )


def _note_split_pairs(trials: Sequence[Trial], outcomes: Sequence[Outcome]) -> None:
    if names := [cell_name(*trial.identity) for _, trial in split_pairs(trials, outcomes)]:
        warn(
            "Some VMR cells ran in another precision or on another kind of device than their "
            f"hosts, so their changes also hold the chance between two runs: {quoted(names, 3)}. "
            f"{option('redo_stale')} trains such pairs again."
        )


def _write(
    benchmark: Benchmark,
    findings: Sequence[Finding],
    notes: list[str],
    folder: Path,
    name: str,
    all_figures: bool,
) -> None:
    from labelproof.experiments.report.bench.page import write_bench_report

    write_csv(benchmark.results, folder / "results.csv")
    write_csv(benchmark.scores, folder / "scores.csv")
    failed = [
        dict(zip(IDENTITY, identity, strict=True)) | {"error": one.error, "trace": one.trace}
        for identity, one in benchmark.outcomes.items()
        if one.error not in (None, NOT_RUN)
    ]
    claims = [finding.record() for finding in findings]
    summary = {"cells": len(benchmark.results), "failed": failed, "claims": claims}
    summary |= {"sets": benchmark.sets, "notes": notes}
    missing = benchmark.missing[IDENTITY].to_dict("records")
    write_json(folder / "bench.json", summary | {"missing": missing})
    write_bench_report(benchmark, findings, notes, folder, name, all_figures)


def _write_manifest(
    folder: Path, trials: Sequence[Trial], keys: list[str], cache: DataCache
) -> None:
    cells = [
        dict(zip(IDENTITY, trial.identity, strict=True)) | asdict(trial.recipe) | {"key": key}
        for trial, key in zip(trials, keys, strict=True)
    ]
    digests = {
        f"{task.name}/{role}": shared.digest
        for task in dict.fromkeys(trial.task for trial in trials)
        for role, shared in cache.shared(task).items()
    }
    write_manifest(folder, {"cells": cells}, digests)


def _remove_stale(out: Path, staging: Path) -> None:
    """An earlier grid's table must not pass for this one's. Files that we did not write stay."""
    try:
        earlier = read_json(out / MANIFEST).get("outputs", {})
    except InputError:
        return
    for path in [*out.glob("tables/*"), *out.glob("figures/*")]:
        name = path.relative_to(out).as_posix()
        if name in earlier and not (staging / name).exists():
            path.unlink()
