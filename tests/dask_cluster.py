"""A Dask scheduler on 127.0.0.1, in this process, and workers that are processes of their own."""

import logging
import os
import subprocess
import sys
from contextlib import contextmanager


def local_cluster(folder, workers):
    """Its `workers` run in this process, and hand their jobs to another."""
    from distributed import LocalCluster

    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    quiet = {"silence_logs": logging.CRITICAL, "local_directory": folder}
    return LocalCluster(n_workers=workers, threads_per_worker=1, processes=False, **place, **quiet)


@contextmanager
def dask_worker(address, folder, threads, gpus="", nanny=False):
    """Under a nanny, which is Dask's default, the worker is a daemon process."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--local-directory", folder]
    command += ["--nthreads", str(threads), "--nanny" if nanny else "--no-nanny"]
    own = {"PYTHONPATH": os.pathsep.join(sys.path), "CUDA_VISIBLE_DEVICES": gpus}
    with subprocess.Popen(command, env=os.environ | own) as process:
        try:
            yield process
        finally:
            process.kill()
