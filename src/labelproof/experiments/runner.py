"""Run the jobs that a folder lacks, in this process, in worker processes or on a cluster."""

import shutil
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from labelproof._util.errors import InputError, needs_extra, warn
from labelproof._util.options import option
from labelproof._util.progress import progress
from labelproof.experiments.jobs import Job, Outcome, attempt, failure, load_outcome, save_outcome
from labelproof.experiments.workers import GpuCheck, Workers

_MOST_JOBS_ON_A_CLUSTER = 512


class Runner(ExitStack):
    """A context manager that runs jobs and stores their outcomes. The caller locks `folder`.

    `workers` is a number of processes, 0 for this process, or None for one per GPU that passes
    `gpu_check`, and otherwise one per core. Each job gets one thread, because the number of
    threads changes how sums round. Only this process writes, so workers need no shared disk.
    """

    def __init__(
        self,
        folder: Path,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        gpu_check: GpuCheck | None = None,
    ) -> None:
        super().__init__()
        if workers is not None and scheduler is not None:
            raise InputError(f"Give {option('workers')} or {option('scheduler')}, not both.")
        self._folder, self._gpu_check = folder, gpu_check
        self._workers, self._scheduler = workers, scheduler

    def run(self, jobs: Sequence[Job], description: str, reuse: bool = True) -> list[Outcome]:
        """An outcome for each job, in order. A failed job is not stored, so a rerun tries it."""
        for part in self._folder.glob(".*.npz"):  # A killed run left it half written.
            part.unlink()
        outcomes: dict[str, Outcome] = {}
        chains: dict[object, list[Job]] = defaultdict(list)
        for job in {job.key: job for job in jobs}.values():
            if reuse and (stored := load_outcome(self._folder, job)):
                outcomes[job.key] = stored
            else:
                chains[job.scratch or job.key].append(job)

        def run_in_turn(chain: list[Job]) -> None:
            for job in chain:
                outcomes[job.key] = self._saved(job, execute(job))
                advance(1)
            if job.scratch is not None:
                shutil.rmtree(job.scratch, ignore_errors=True)

        if chains:
            slots, execute = self._backend
            # These threads only wait, each for the process that has its job.
            parallel = Parallel(min(slots, len(chains)), backend="threading")
            with progress(description, sum(map(len, chains.values()))) as advance:
                parallel(map(delayed(run_in_turn), chains.values()))
        for note in dict.fromkeys(note for job in jobs for note in outcomes[job.key].notes):
            warn(note)
        return [outcomes[job.key] for job in jobs]

    @cached_property
    def _backend(self) -> tuple[int, Callable[[Job], Outcome]]:
        """How many jobs can be under way at once, and the function that runs one."""
        if self._scheduler is not None:
            with needs_extra("cluster", option("scheduler")):
                from labelproof.experiments.cluster import Cluster
            cluster = self.enter_context(closing(Cluster(self._scheduler, self._gpu_check)))
            return _MOST_JOBS_ON_A_CLUSTER, cluster.run
        if self._workers == 0:
            self.enter_context(threadpool_limits(1))
            return 1, attempt
        # joblib replaces a worker that has grown by 300 MB, as one that trains nets will.
        self.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        workers = self.enter_context(closing(Workers(self._workers, cpu_count(), self._gpu_check)))
        return workers.size, workers.run

    def _saved(self, job: Job, outcome: Outcome) -> Outcome:
        """Store it and read it back, so that a resumed run sees exactly what a whole one does."""
        if outcome.error:
            return outcome
        try:
            save_outcome(self._folder, job, outcome)
        except TypeError as error:
            return failure(error)
        return load_outcome(self._folder, job, reused=False) or outcome
