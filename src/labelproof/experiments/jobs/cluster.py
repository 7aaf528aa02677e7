"""Running cells on a Dask cluster.

A Dask worker hands each cell to a process of its own, as a local run does. Cells then share no
random state or thread pool however the worker was started, and each sees a single GPU.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from distributed import Client, Future, WorkerPlugin, as_completed, get_worker

from labelproof._util.errors import InputError, warn
from labelproof.experiments.jobs.cells import Cell, Outcome, Shared, failure
from labelproof.experiments.jobs.local import Finished, GpuCheck, Workers, usable_gpus

SECONDS_TO_CONNECT = 15


class _Slots(WorkerPlugin):
    """Tells the scheduler how many cells a Dask worker can take, also if it joins later."""

    idempotent = True

    def __init__(self, threads: int, gpu_check: GpuCheck | None) -> None:
        self.name = f"labelproof-{'gpu' if gpu_check else 'cpu'}-{threads}"
        self._threads, self._gpu_check = threads, gpu_check

    async def setup(self, worker: Any) -> None:
        gpus = usable_gpus(self._gpu_check)
        cores = worker.state.nthreads
        size = min(len(gpus), cores) or max(1, cores // self._threads)
        self.workers = Workers(size, self._threads, gpus)
        await worker.set_resources(**{self.name: size})

    def teardown(self, worker: Any) -> None:
        self.workers.kill()


class Cluster:
    def __init__(self, address: str, threads: int, gpu_check: GpuCheck | None) -> None:
        try:
            self._client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address} ({error}). Start one with "
                "`dask scheduler`, and give the address that it prints."
            ) from error
        slots = _Slots(threads, gpu_check)
        self._slots = slots.name
        self._client.register_plugin(slots)
        self._data: dict[str, Future] = {}
        if not self._client.nthreads():
            warn(f"Waiting for a worker. Start one with `dask worker {address}`.")

    def run(self, cells: Sequence[Cell]) -> Finished:
        futures = {self._submit(cell): cell for cell in cells}
        for future in as_completed(futures, loop=self._client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = failure(error)
            yield futures.pop(future), outcome

    def close(self) -> None:
        with self._client:
            if self._client.status == "running":
                self._client.run(_free_memory, self._slots, on_error="ignore")

    def _submit(self, cell: Cell) -> Future:
        data = {name: self._send(shared) for name, shared in cell.data.items()}
        bare = replace(cell, data={})
        return self._client.submit(
            _run, self._slots, bare, data, pure=False, resources={self._slots: 1}
        )

    def _send(self, shared: Shared) -> Future:
        # A task, not `scatter`: the scheduler can make it again when its worker dies.
        if shared.digest not in self._data:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._data[shared.digest] = self._client.submit(_keep, shared, pure=False)
        return self._data[shared.digest]


def _keep(shared: Shared) -> Shared:
    return shared


def _run(slots: str, cell: Cell, data: dict[str, Shared]) -> Outcome:
    plugin: Any = get_worker().plugins[slots]
    return plugin.workers.run_one(replace(cell, data=data))


def _free_memory(slots: str, dask_worker: Any) -> None:
    dask_worker.plugins[slots].workers.close()
