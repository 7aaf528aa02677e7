"""Worker processes from joblib, each with one thread and at most one GPU."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from queue import LifoQueue
from threading import Thread

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from labelproof.experiments.jobs import Job, Outcome, attempt

GpuCheck = Callable[[], bool]
"""Whether jobs can use a GPU on the machine that calls it."""

_POOLS = "OMP", "MKL", "OPENBLAS", "NUMBA", "NUMEXPR", "RAYON"
_ENVIRONMENT = dict.fromkeys([f"{pool}_NUM_THREADS" for pool in _POOLS], "1") | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "PYTHONSAFEPATH": "1",  # A file in the current folder must not pass for a library.
}
_MOST_BY_DEFAULT = 100  # Each holds seven of a process's usual 1,024 open files.
_IDLE_SECONDS = 60


class Workers:
    """`size` processes that take the GPUs in turn, or by default one for each GPU or else core.

    Each is a pool of one, because a crash breaks a whole pool and must cost only its own job.
    """

    def __init__(self, size: int | None, cores: int, gpu_check: GpuCheck | None) -> None:
        self._gpus = _visible_gpus() if gpu_check and gpu_check() else []
        self.size = size or min(len(self._gpus) or cores, cores, _MOST_BY_DEFAULT)
        self._pools = [self._new_pool(slot) for slot in range(self.size)]
        # Last in, first out: a short grid reuses a started process before it starts another.
        self._idle: LifoQueue[int] = LifoQueue()
        for slot in reversed(range(self.size)):
            self._idle.put(slot)

    def run(self, job: Job) -> Outcome:
        """Wait for an idle process, and run the job in it."""
        slot = self._idle.get()
        try:
            return self._pools[slot].submit(attempt, job).result()
        except BrokenProcessPool as error:
            self._pools[slot] = self._new_pool(slot)
            cause = "Its worker died. The usual cause is too little memory: try fewer workers."
            return Outcome(error=cause, trace=f"{error}\n{error.__cause__ or ''}")
        finally:
            self._idle.put(slot)

    def close(self) -> None:
        for pool in self._pools:
            pool.shutdown(kill_workers=True)

    def _new_pool(self, slot: int) -> ProcessPoolExecutor:
        gpu = {"CUDA_VISIBLE_DEVICES": self._gpus[slot % len(self._gpus)]} if self._gpus else {}
        env = _ENVIRONMENT | gpu
        return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_follow_parent, env=env)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and exit if it is killed: a rerun needs the checkpoints."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, args=[os.getppid()], daemon=True).start()


def _visible_gpus() -> list[str]:
    """This machine's NVIDIA GPUs, as `CUDA_VISIBLE_DEVICES` names them."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True)
        listed = answer.stdout if answer.returncode == 0 else ""
    return (listed or "").replace(",", " ").split()
