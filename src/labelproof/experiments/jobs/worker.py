"""A process that runs one cell at a time.

It is a fresh interpreter, not a `multiprocessing` child. So the caller's script needs no
`__main__` guard, a Dask worker may start one, and a crash costs only the cell that caused it.
The pickles here pass between a parent and its own child, and never touch a file.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, BinaryIO

from labelproof.experiments.jobs.cells import Cell, Outcome, attempt, failure

_THREAD_POOLS = ("OMP", "MKL", "OPENBLAS", "NUMBA", "NUMEXPR", "RAYON")


class Worker:
    """Starts on its first cell, and again after it dies. `gpu` is the only one that it sees."""

    def __init__(self, threads: int, gpu: str | None = None) -> None:
        self._environment = {f"{pool}_NUM_THREADS": str(threads) for pool in _THREAD_POOLS}
        for name in "VECLIB_MAXIMUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS":
            self._environment[name] = str(threads)
        if gpu is not None:
            self._environment["CUDA_VISIBLE_DEVICES"] = gpu
        self._process: subprocess.Popen[bytes] | None = None
        self._sent: set[str] = set()

    def run(self, cell: Cell) -> Outcome:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = self._start()
        process = self._process
        assert process.stdin and process.stdout
        digests = {name: shared.digest for name, shared in cell.data.items()}
        new = {s.digest: s.value for s in cell.data.values() if s.digest not in self._sent}
        request = pickle.dumps((new, cell.work, cell.arguments, digests), protocol=5)
        try:
            pickle.dump(request, process.stdin, protocol=5)
            process.stdin.flush()
            outcome = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = process.wait()
            hint = " The usual cause is too little memory: try fewer workers." * (status == -9)
            return Outcome(error=f"Its worker died with status {status}.{hint}")
        if outcome.error is None:
            self._sent.update(new)
        return outcome

    def kill(self) -> None:
        """End the cell in progress. Safe from another thread."""
        if self._process is not None:
            self._process.kill()

    def stop(self) -> None:
        """End an idle worker, and free its memory."""
        process, self._process, self._sent = self._process, None, set()
        if process is not None:
            # Leaving the block closes its input, on which it exits, and waits for that.
            with suppress(OSError), process:
                pass

    def _start(self) -> "subprocess.Popen[bytes]":
        path = os.pathsep.join(entry or os.curdir for entry in sys.path)
        return subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | self._environment | {"PYTHONPATH": path},
        )


def serve() -> None:
    """The worker's side: answer each request, until the parent closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a cell prints must not mix with the answers.
    # On Windows, a library that looks at stdin as it loads would wait behind `_listen`'s read for
    # ever. NumPy's does (numpy#24290).
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(questions, requests), daemon=True).start()
    data: dict[str, Any] = {}
    while True:
        answers.write(_answer(requests.get(), data))
        answers.flush()


def _listen(questions: BinaryIO, requests: "SimpleQueue[bytes]") -> None:
    """Runs beside the cell, so that a worker outlives a killed parent by no more than a moment."""
    try:
        while True:
            requests.put(pickle.load(questions))
    finally:
        os._exit(0)


def _answer(request: bytes, data: dict[str, Any]) -> bytes:
    try:
        new, work, settings, digests = pickle.loads(request)
        data.update(new)
        values = {name: data[digest] for name, digest in digests.items()}
        return pickle.dumps(attempt(work, settings | values))
    except Exception as error:
        return pickle.dumps(failure(error))
