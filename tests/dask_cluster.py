"""A real Dask scheduler and workers on 127.0.0.1, each a process."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from job_work import wait_for


class RealCluster:
    def __init__(self, folder):
        self.folder, self.processes, self.address = folder, [], None

    def start(self, role, *options, **environment):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *options]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        self.processes.append(process)

    def add_worker(self, threads, gpus="", nanny=False):
        """Under a nanny, which is Dask's default, the worker is a daemon process."""
        options = ["--nthreads", str(threads), "--local-directory", self.folder]
        options.append("--nanny" if nanny else "--no-nanny")
        self.start("worker", self.address, *options, CUDA_VISIBLE_DEVICES=gpus)


@contextmanager
def real_cluster(folder):
    cluster, note = RealCluster(folder), folder / "scheduler.json"
    try:
        cluster.start("scheduler", "--port", "0", "--scheduler-file", note)
        wait_for(lambda: note.exists() and note.read_text().rstrip().endswith("}"))
        cluster.address = json.loads(note.read_text())["address"]
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()
