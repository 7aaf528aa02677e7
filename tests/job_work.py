"""Work for the tests of the runner, in a module that worker processes can import."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from labelproof._util.errors import InputError, warn
from labelproof.experiments.jobs import Job, Shared

TABLE = Shared("table-1", np.random.default_rng(0).normal(size=(300, 200)))


def product(seed, table, gate=None):
    """Seed 3 says that it has started, and then waits until the file `gate` exists."""
    if gate and seed == 3:
        Path(f"{gate}.part").write_text(str(os.getpid()))
        Path(f"{gate}.part").replace(f"{gate}.reached")
        wait_for(Path(gate).exists)
    values = table.T @ table @ np.random.default_rng(seed).normal(size=200)
    return {"values": values, "total": values.sum(), "about": {"seed": seed, "pair": (1, None)}}


def products(seeds, **settings):
    return [Job(product, {"seed": seed, **settings}, {"table": TABLE}) for seed in seeds]


def table_of(outcomes):
    return [(o.result["values"].tobytes(), o.result["total"], o.result["about"]) for o in outcomes]


def misbehave(how):
    if how == "raise":
        raise ZeroDivisionError("no luck")
    if how == "refuse":
        raise InputError("Too few rows.")
    if how == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "note":
        warn("A class is rare.")
    return {"value": {"objects": np.array([{}]), "set": {1}}.get(how, how)}


class Counted:
    """Counts the times that one is unpickled in this process."""

    arrivals = 0

    def __reduce__(self):
        return _arrive, ()


def _arrive():
    Counted.arrivals += 1
    return Counted()


def surroundings(index, pause=0.0):
    from threadpoolctl import threadpool_info

    started = time.time()
    time.sleep(pause)
    return {
        "pid": os.getpid(),
        "threads": sorted({pool["num_threads"] for pool in threadpool_info()}),
        "gpu": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "span": [started, time.time()],
    }


def take_turns(name, scratch):
    """Says what it found in its scratch folder, having left time for another to start."""
    scratch.mkdir(exist_ok=True)
    found = sorted(path.name for path in scratch.iterdir())
    time.sleep(0.05)
    (scratch / name).touch()
    return {"found": found}


def grow(turn):
    """Makes joblib take this worker for one that leaks memory."""
    from joblib.externals.loky import process_executor as loky

    loky._MEMORY_LEAK_CHECK_DELAY, loky._MAX_MEMORY_LEAK_SIZE = 0, -np.inf
    return {"pid": os.getpid()}


def has_gpu():
    return True


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def has_ended(pid):
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
