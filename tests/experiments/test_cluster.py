import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from dask_cluster import dask_worker, local_cluster
from job_work import (
    has_ended,
    has_gpu,
    misbehave,
    products,
    surroundings,
    table_of,
    wait_for,
)

from labelproof import InputError, InputWarning
from labelproof.experiments.jobs import Job
from labelproof.experiments.runner import Runner

pytest.importorskip("distributed", reason="needs the extra `cluster`")
pytestmark = pytest.mark.slow


def run(folder, jobs, **where):
    with Runner(folder, **where) as runner:
        return runner.run(jobs, "Cells")


def test_killing_a_worker_midway_gives_the_local_results(tmp_path):
    gate = tmp_path / "gate"
    jobs = [*products(range(10), gate=str(gate)), Job(misbehave, {"how": "die"})]
    with ThreadPoolExecutor() as background, local_cluster(tmp_path, 0) as cluster:
        address = cluster.scheduler_address
        with dask_worker(address, tmp_path, threads=1):
            cluster.wait_for_workers(1)
            running = background.submit(run, tmp_path / "dask", jobs, scheduler=address)
            wait_for(gate.with_suffix(".reached").exists)
        wait_for(lambda: has_ended(int(gate.with_suffix(".reached").read_text())))
        cluster.scale(1)
        gate.touch()
        *outcomes, crashed = running.result(timeout=120)
    assert table_of(outcomes) == table_of(run(tmp_path / "local", jobs[:-1], workers=0))
    assert "died" in crashed.error


def test_a_worker_that_joins_late_runs_one_job_per_gpu(tmp_path):
    jobs = [Job(surroundings, {"index": index, "pause": 0.05}) for index in range(10)]
    with ThreadPoolExecutor() as background, local_cluster(tmp_path, 0) as cluster:
        address = cluster.scheduler_address
        with pytest.warns(InputWarning, match="Waiting for a worker") as notes:
            running = background.submit(
                run, tmp_path / "jobs", jobs, scheduler=address, gpu_check=has_gpu
            )
            wait_for(lambda: any(note.category is InputWarning for note in notes))
        with dask_worker(address, tmp_path, threads=6, gpus="3,5", nanny=True):
            seen = [outcome.result for outcome in running.result(timeout=120)]
    assert {r["gpu"] for r in seen} == {"3", "5"}
    assert {tuple(r["threads"]) for r in seen} == {(1,)}
    for gpu in "35":
        spans = sorted(r["span"] for r in seen if r["gpu"] == gpu)
        assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))


def test_an_address_without_a_scheduler_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("labelproof.experiments.cluster.SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            run(tmp_path, products([0]), scheduler=address)
