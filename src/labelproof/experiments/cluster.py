"""Jobs on a Dask cluster, whose workers each hand them to `Workers`, as a local run does.

joblib's Dask back end would run them in the client whenever the cluster has a single thread.
"""

import multiprocessing
from copy import copy
from dataclasses import replace
from threading import Lock
from typing import Any

import dask
from distributed import Client, Future, WorkerPlugin, get_worker

from labelproof._util.errors import InputError, warn
from labelproof.experiments.jobs import Job, Outcome, Shared, failure
from labelproof.experiments.workers import GpuCheck, Workers

SECONDS_TO_CONNECT = 15


class _Slots(WorkerPlugin):
    """Tells the scheduler how many jobs a Dask worker can take, also if it joins later."""

    idempotent = True

    def __init__(self, gpu_check: GpuCheck | None) -> None:
        self.name, self._gpu_check = f"labelproof-{'gpu' if gpu_check else 'cpu'}", gpu_check

    async def setup(self, worker: Any) -> None:
        multiprocessing.current_process().daemon = False  # A daemon may start no process.
        self.workers = Workers(None, worker.state.nthreads, self._gpu_check)
        await worker.set_resources(**{self.name: self.workers.size})

    def teardown(self, worker: Any) -> None:
        self.workers.close()


class Cluster:
    """A client that sends each set of data once. Any thread may call `run`."""

    def __init__(self, address: str, gpu_check: GpuCheck | None) -> None:
        try:
            self._client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address} ({error}). Start one with "
                "`dask scheduler`, and give the address that it prints."
            ) from error
        self.close, self._slots, self._lock = self._client.close, _Slots(gpu_check), Lock()
        self._sent: dict[str, Future] = {}
        self._client.register_plugin(self._slots)
        # Each job depends on this task, which runs once a worker has declared its slots. The
        # scheduler would not look again at a job that it had tried to place before that.
        self._slots_name = self._client.submit(str, self._slots.name, pure=False)
        if not self._client.nthreads():
            warn(f"Waiting for a worker. Start one with `dask worker {address}`.")

    def run(self, job: Job) -> Outcome:
        data, slots = {name: self._send(one) for name, one in job.data.items()}, self._slots.name
        arguments = self._slots_name, replace(job, data={}), data
        try:
            return self._client.submit(_run, *arguments, pure=False, resources={slots: 1}).result()
        except Exception as error:
            return failure(error)

    def _send(self, shared: Shared) -> Future:
        # A task, not `scatter`: the scheduler can run it again when its worker dies.
        with self._lock, dask.config.set({"distributed.admin.large-graph-warning-threshold": 1e15}):
            if shared.digest not in self._sent:
                self._sent[shared.digest] = self._client.submit(copy, shared, pure=False)
            return self._sent[shared.digest]


def _run(slots: str, job: Job, data: dict[str, Shared]) -> Outcome:
    return get_worker().plugins[slots].workers.run(replace(job, data=data))
