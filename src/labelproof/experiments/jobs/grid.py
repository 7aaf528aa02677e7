"""A resumable grid of cells.

    with output_folder(out) as staging, Grid(out / "cells", workers=2) as grid:
        train = Shared(digest(dataset), dataset)
        cells = [Cell(fit, {"seed": seed}, {"train": train}) for seed in range(3)]
        outcomes = grid.run(cells, "Training")

Only this process writes to the folder, so workers need no shared disk.
"""

import shutil
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Protocol, Self

from joblib import cpu_count

from labelproof._util.errors import InputError, needs_extra, warn
from labelproof._util.options import option
from labelproof._util.progress import progress
from labelproof.experiments.jobs.cells import Cell, Outcome, failure
from labelproof.experiments.jobs.local import Finished, GpuCheck, ThisProcess, Workers, usable_gpus
from labelproof.experiments.jobs.store import Store


class _Runner(Protocol):
    def run(self, cells: Sequence[Cell]) -> Finished: ...

    def close(self) -> None: ...


class Grid:
    """Runs the cells that `folder` lacks. The caller holds the folder's lock.

    `workers` is a number of processes, 0 for this process, or None for one per GPU that passes
    `gpu_check`, and otherwise as many as the cores allow. Each cell gets `threads` threads however
    many workers there are, because the number of threads changes how sums round.
    """

    def __init__(
        self,
        folder: Path,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        threads: int = 1,
        gpu_check: GpuCheck | None = None,
    ) -> None:
        if workers is not None and scheduler is not None:
            raise InputError(f"Give {option('workers')} or {option('scheduler')}, not both.")
        self._store = Store(folder)
        self._where = workers, scheduler, threads, gpu_check
        self._runner: _Runner | None = None

    def __enter__(self) -> Self:
        self._store.sweep()
        return self

    def __exit__(self, *_: object) -> None:
        if self._runner is not None:
            self._runner.close()

    def finished(self, cell: Cell) -> Outcome | None:
        """The cell's stored outcome, if it has one. Starts nothing and writes nothing."""
        outcome = self._store.load(cell)
        return outcome and replace(outcome, reused=True)

    def run(
        self, cells: Sequence[Cell], description: str, again: Collection[str] = ()
    ) -> list[Outcome]:
        """An outcome for each cell, in order. A failed cell is not stored, so a rerun tries it.

        The cells whose keys are in `again` run even if they are stored.
        """
        unique = {cell.key: cell for cell in cells}
        stored = {key: self.finished(cell) for key, cell in unique.items() if key not in again}
        outcomes = {key: found for key, found in stored.items() if found}
        if waiting := [cell for key, cell in unique.items() if key not in outcomes]:
            self._runner = self._runner or _open_runner(*self._where)
            users = Counter(cell.scratch for cell in waiting)
            with (
                progress(description, len(waiting)) as advance,
                closing(self._runner.run(waiting)) as finishing,
            ):
                for cell, outcome in finishing:
                    outcomes[cell.key] = outcome if outcome.error else self._keep(cell, outcome)
                    users[cell.scratch] -= 1
                    if cell.scratch is not None and not users[cell.scratch]:
                        shutil.rmtree(cell.scratch, ignore_errors=True)
                    advance(1)
        ordered = [outcomes[cell.key] for cell in cells]
        for note in dict.fromkeys(note for outcome in ordered for note in outcome.notes):
            warn(note)
        return ordered

    def _keep(self, cell: Cell, outcome: Outcome) -> Outcome:
        """Store it and read it back, so that a resumed run sees exactly what a whole one does."""
        try:
            self._store.save(cell, outcome)
        except TypeError as error:
            return failure(error)
        return self._store.load(cell) or Outcome(error="Its file vanished as it was written.")


def _open_runner(
    workers: int | None, scheduler: str | None, threads: int, gpu_check: GpuCheck | None
) -> _Runner:
    if scheduler is not None:
        with needs_extra("cluster", option("scheduler")):
            from labelproof.experiments.jobs.cluster import Cluster
        return Cluster(scheduler, threads, gpu_check)
    if workers == 0:
        return ThisProcess(threads)
    gpus = usable_gpus(gpu_check)
    return Workers(workers or len(gpus) or max(1, cpu_count() // threads), threads, gpus)
