"""Running cells on this machine."""

import os
import shutil
import subprocess
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, LifoQueue

from threadpoolctl import threadpool_limits

from labelproof.experiments.jobs.cells import Cell, Outcome, attempt
from labelproof.experiments.jobs.worker import Worker

Finished = Generator[tuple[Cell, Outcome], None, None]

GpuCheck = Callable[[], bool]
"""Whether cells can use a GPU on the machine that calls it. A cluster's workers must import it."""


def usable_gpus(check: GpuCheck | None) -> list[str]:
    """This machine's NVIDIA GPUs, as `CUDA_VISIBLE_DEVICES` names them, if it passes `check`."""
    if check is None:
        return []
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True)
        listed = answer.stdout if answer.returncode == 0 else ""
    names = [name for name in (listed or "").replace(",", " ").split() if name != "-1"]
    return names if names and check() else []


class Workers:
    """`size` worker processes, which take the `gpus` in turn."""

    def __init__(self, size: int, threads: int, gpus: Sequence[str] = ()) -> None:
        self.size = size
        self._all = [Worker(threads, gpus[i % len(gpus)] if gpus else None) for i in range(size)]
        # Last in, first out: a short grid reuses a started worker before it starts another.
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in reversed(self._all):
            self._idle.put(worker)

    def run_one(self, cell: Cell) -> Outcome:
        """Wait for an idle worker, and run the cell on it."""
        worker = self._idle.get()
        try:
            return worker.run(cell)
        finally:
            self._idle.put(worker)

    def run(self, cells: Sequence[Cell]) -> Finished:
        """Cells start in order, but one whose scratch folder is in use lets the next go first."""
        waiting = list(cells)
        running: dict[Future[Outcome], Cell] = {}
        with ThreadPoolExecutor(self.size) as waiters:
            try:
                while waiting or running:
                    in_use = {cell.scratch for cell in running.values()} - {None}
                    free = next((cell for cell in waiting if cell.scratch not in in_use), None)
                    if free is not None and len(running) < self.size:
                        waiting.remove(free)
                        running[waiters.submit(self.run_one, free)] = free
                        continue
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        yield running.pop(future), future.result()
            finally:
                if running:
                    self.kill()

    def kill(self) -> None:
        for worker in self._all:
            worker.kill()

    def close(self) -> None:
        """Stop the idle workers. On a cluster, the busy ones belong to another run."""
        idle = []
        with suppress(Empty):
            while True:
                idle.append(self._idle.get_nowait())
        for worker in reversed(idle):
            worker.stop()
            self._idle.put(worker)


class ThisProcess:
    """No worker to start or to send data to, and no protection from a crash."""

    def __init__(self, threads: int) -> None:
        self._threads = threads

    def run(self, cells: Sequence[Cell]) -> Finished:
        with threadpool_limits(self._threads):
            for cell in cells:
                values = {name: shared.value for name, shared in cell.data.items()}
                yield cell, attempt(cell.work, cell.arguments | values)

    def close(self) -> None:
        """There is nothing to free."""
