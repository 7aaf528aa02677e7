import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from job_work import (
    TABLE,
    Counted,
    grow,
    has_ended,
    has_gpu,
    misbehave,
    product,
    products,
    surroundings,
    table_of,
    take_turns,
    wait_for,
)

from labelproof import InputError, InputWarning
from labelproof.experiments.jobs import Job, Shared, load_outcome
from labelproof.experiments.manifest import write_manifest
from labelproof.experiments.runner import Runner
from labelproof.experiments.workers import Workers


def run(folder, jobs, **where):
    with Runner(folder, **where) as runner:
        return runner.run(jobs, "Cells")


def test_a_job_is_known_by_its_work_settings_and_data():
    key = Job(product, {"a": 1, "b": 2}, {"table": TABLE}).key
    assert key == Job(product, {"b": 2, "a": 1}, {"table": Shared(TABLE.digest, None)}).key
    assert key != Job(product, {"a": 1, "b": 3}, {"table": TABLE}).key
    assert key != Job(product, {"a": 1, "b": 2}, {"table": Shared("other", TABLE.value)}).key
    assert key != Job(misbehave, {"a": 1, "b": 2}, {"table": TABLE}).key


@pytest.mark.slow
def test_any_number_of_workers_gives_the_same_table(tmp_path):
    tables = [table_of(run(tmp_path / str(n), products(range(6)), workers=n)) for n in (0, 2)]
    assert tables[0] == tables[1]
    assert [about["seed"] for _, _, about in tables[1]] == list(range(6))


def test_a_widened_grid_runs_only_the_new_jobs(tmp_path):
    first = run(tmp_path, products([1, 2]), workers=0)
    wider = run(tmp_path, products([0, 1, 2, 3]), workers=0)
    assert [outcome.reused for outcome in wider] == [False, True, True, False]
    assert table_of(wider[1:3]) == table_of(first)
    assert wider[1].seconds == first[0].seconds


@pytest.mark.parametrize("keep", [0, 40, 900])
def test_a_damaged_job_runs_again(tmp_path, keep):
    whole = run(tmp_path, products([0]), workers=0)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:keep])
    again = run(tmp_path, products([0]), workers=0)
    assert not again[0].reused
    assert table_of(again) == table_of(whole)


def test_a_pickle_in_a_jobs_place_is_never_loaded(tmp_path):
    (job,) = products([0])
    np.savez(tmp_path / f"{job.key}.npz", values=np.array([Counted()]))
    before = Counted.arrivals
    assert load_outcome(tmp_path, job) is None
    assert Counted.arrivals == before


@pytest.mark.slow
def test_failing_jobs_are_reported_and_stop_no_other(tmp_path):
    ways = ["raise", "fine", "die", "refuse", "objects", "set", "last"]
    outcomes = run(tmp_path, [Job(misbehave, {"how": how}) for how in ways], workers=1)
    found = dict(zip(ways, outcomes, strict=True))
    assert [o.result["value"] for o in outcomes if not o.error] == ["fine", "last"]
    assert found["raise"].error == "ZeroDivisionError: no luck"
    assert "misbehave" in found["raise"].trace
    assert found["refuse"].error == "Too few rows."
    assert "Its worker died" in found["die"].error
    assert "SIGKILL" in found["die"].trace
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.slow
def test_a_worker_that_has_grown_is_replaced_without_a_warning(tmp_path, recwarn):
    outcomes = run(tmp_path, [Job(grow, {"turn": turn}) for turn in range(3)], workers=1)
    assert len({outcome.result["pid"] for outcome in outcomes}) == 2
    assert not recwarn.list


def test_a_jobs_notes_reach_the_user_again_on_resuming(tmp_path):
    for _ in range(2):
        with pytest.warns(InputWarning, match="A class is rare"):
            run(tmp_path, [Job(misbehave, {"how": "note"})], workers=0)


@pytest.mark.slow
def test_workers_get_one_thread_and_a_gpu_each(tmp_path, monkeypatch):
    monkeypatch.setattr("labelproof.experiments.runner.cpu_count", lambda: 6)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    jobs = [Job(surroundings, {"index": index, "pause": 0.02}) for index in range(12)]
    with Runner(tmp_path, gpu_check=has_gpu) as runner:
        seen = [o.result for o in runner.run(jobs[:6], "First") + runner.run(jobs[6:], "Second")]
    assert {tuple(r["threads"]) for r in seen} == {(1,)}
    assert sorted(gpu for _, gpu in {(r["pid"], r["gpu"]) for r in seen}) == ["4", "7"]
    assert all(has_ended(r["pid"]) for r in seen)


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_jobs_with_one_scratch_folder_take_turns_and_it_is_then_removed(tmp_path, workers):
    names = ["a1", "a2", "b1", "a3", "b2"]
    jobs = [Job(take_turns, {"name": name}, scratch=tmp_path / name[0]) for name in names]
    outcomes = run(tmp_path / "jobs", jobs, workers=workers)
    assert [o.result["found"] for o in outcomes] == [[], ["a1"], [], ["a1", "a2"], ["b1"]]
    assert [path.name for path in tmp_path.iterdir()] == ["jobs"]
    assert all(0 <= o.cpu_seconds < o.seconds for o in outcomes), "sleep is not CPU time"


@pytest.mark.parametrize("signal", [9, 2])
@pytest.mark.slow
def test_a_killed_script_leaves_no_worker_and_finishes_with_the_same_table(tmp_path, signal):
    gate, folder, script = tmp_path / "gate", tmp_path / "jobs", tmp_path / "plain.py"
    script.write_text(
        "import pathlib, signal, job_work\n"
        "from labelproof.experiments.runner import Runner\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"with Runner(pathlib.Path({str(folder)!r}), workers=1) as runner:\n"
        f"    runner.run(job_work.products(range(6), gate={str(gate)!r}), 'Cells')\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, script], env=environment) as process:
        wait_for(gate.with_suffix(".reached").exists)
        wait_for(lambda: len(list(folder.glob("[!.]*"))) == 3)
        process.send_signal(signal)
    worker = int(gate.with_suffix(".reached").read_text())
    wait_for(lambda: has_ended(worker))
    (folder / ".0a1b2c3d.half.npz").write_bytes(b"PK")
    gate.touch()

    resumed = run(folder, products(range(6), gate=str(gate)), workers=0)
    assert [outcome.reused for outcome in resumed] == [True] * 3 + [False] * 3
    assert table_of(resumed) == table_of(run(tmp_path / "whole", products(range(6)), workers=0))
    assert len(list(folder.iterdir())) == 6


def test_a_gpu_that_cannot_be_used_leaves_a_worker_for_each_core(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert [Workers(None, 6, check).size for check in (None, bool, has_gpu)] == [6, 6, 1]


def test_a_setting_that_was_added_later_changes_no_key_at_its_default():
    def key(**later):
        return Job(product, {"chosen": {"start": "random", **later}}).key

    assert key() == key(cap=0.49, batch=None, compiled=False) != key(cap=0.35)


def test_a_job_of_the_first_release_is_read_in_today_s_form(tmp_path):
    (job,) = products([0])
    record = {"values": {"audit": {}}, "seconds": 2.0, "notes": []}
    text = np.frombuffer(json.dumps(record).encode(), np.uint8)
    np.savez(tmp_path / f"{job.key}.npz", trusted_rows=np.array([1, 9]), **{"record.json": text})
    outcome = load_outcome(tmp_path, job)
    assert np.flatnonzero(np.unpackbits(outcome.result["trusted_bits"])).tolist() == [1, 9]
    assert (outcome.seconds, outcome.cpu_seconds, outcome.result["code"]) == (2.0, None, None)


def test_workers_and_a_scheduler_exclude_each_other(tmp_path):
    with pytest.raises(InputError, match="not both"):
        Runner(tmp_path, workers=2, scheduler="unused")


def test_the_manifest_binds_settings_data_and_outputs(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "a.csv").write_bytes(b"1,2\n")
    write_manifest(tmp_path, {"seeds": 3}, {"train": "abc"})
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["outputs"] == {"tables/a.csv": hashlib.sha256(b"1,2\n").hexdigest()}
    assert manifest["settings_sha256"] == hashlib.sha256(b'{"seeds":3}').hexdigest()
    assert manifest["data"] == {"train": "abc"}
