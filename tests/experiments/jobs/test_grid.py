import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from cell_work import (
    TABLE,
    Counted,
    has_ended,
    has_gpu,
    misbehave,
    product,
    products,
    stdin_is_null,
    surroundings,
    table_of,
    take_turns,
    wait_for,
)

from labelproof import InputError, InputWarning
from labelproof.experiments.jobs.cells import Cell, Shared
from labelproof.experiments.jobs.grid import Grid
from labelproof.experiments.jobs.manifest import write_manifest


def run(folder, cells, **where):
    with Grid(folder, **where) as grid:
        return grid.run(cells, "Cells")


def test_a_cell_is_known_by_its_work_settings_and_data():
    key = Cell(product, {"a": 1, "b": 2}, {"table": TABLE}).key
    assert key == Cell(product, {"b": 2, "a": 1}, {"table": Shared(TABLE.digest, None)}).key
    assert key != Cell(product, {"a": 1, "b": 3}, {"table": TABLE}).key
    assert key != Cell(product, {"a": 1, "b": 2}, {"table": Shared("other", TABLE.value)}).key
    assert key != Cell(misbehave, {"a": 1, "b": 2}, {"table": TABLE}).key


def test_any_number_of_workers_gives_the_same_table(tmp_path):
    tables = [table_of(run(tmp_path / str(n), products(range(6)), workers=n)) for n in (0, 1, 2)]
    assert tables[0] == tables[1] == tables[2]
    assert [about["seed"] for _, _, about in tables[2]] == list(range(6))


def test_a_widened_grid_runs_only_the_new_cells(tmp_path):
    first = run(tmp_path, products([1, 2]), workers=0)
    wider = run(tmp_path, products([0, 1, 2, 3]), workers=0)
    assert [outcome.reused for outcome in wider] == [False, True, True, False]
    assert table_of(wider[1:3]) == table_of(first)
    assert wider[1].seconds == first[0].seconds


@pytest.mark.parametrize("keep", [0, 40, 900])
def test_a_damaged_cell_runs_again(tmp_path, keep):
    whole = run(tmp_path, products([0]), workers=0)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:keep])
    again = run(tmp_path, products([0]), workers=0)
    assert not again[0].reused
    assert table_of(again) == table_of(whole)


def test_a_pickle_in_a_cells_place_is_never_loaded(tmp_path):
    (cell,) = products([0])
    np.savez(tmp_path / f"{cell.key}.npz", values=np.array([Counted()]))
    before = Counted.arrivals
    assert Grid(tmp_path).finished(cell) is None
    assert Counted.arrivals == before


def test_failing_cells_are_reported_and_stop_no_other(tmp_path):
    ways = ["raise", "fine", "die", "refuse", "objects", "set", "last"]
    outcomes = run(tmp_path, [Cell(misbehave, {"how": how}) for how in ways], workers=1)
    found = dict(zip(ways, outcomes, strict=True))
    assert [o.result["value"] for o in outcomes if not o.error] == ["fine", "last"]
    assert found["raise"].error == "ZeroDivisionError: no luck"
    assert "misbehave" in found["raise"].trace
    assert found["refuse"].error == "Too few rows."
    assert "died with status -9" in found["die"].error
    assert len(list(tmp_path.iterdir())) == 2


def test_a_cells_notes_reach_the_user_again_on_resuming(tmp_path):
    for _ in range(2):
        with pytest.warns(InputWarning, match="A class is rare"):
            run(tmp_path, [Cell(misbehave, {"how": "note"})], workers=0)


def test_workers_get_data_once_one_thread_and_a_gpu_each(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    data = {"counted": Shared("counted", Counted())}
    cells = [Cell(surroundings, {"index": index}, data) for index in range(12)]
    with Grid(tmp_path, gpu_check=has_gpu) as grid:
        seen = [o.result for o in grid.run(cells[:6], "First") + grid.run(cells[6:], "Second")]
    assert {(r["arrivals"], *r["threads"]) for r in seen} == {(1, 1)}
    assert sorted(gpu for _, gpu in {(r["pid"], r["gpu"]) for r in seen}) == ["4", "7"]
    assert all(has_ended(r["pid"]) for r in seen)


@pytest.mark.parametrize("workers", [0, 2])
def test_cells_with_one_scratch_folder_take_turns_and_it_is_then_removed(tmp_path, workers):
    names = ["a1", "a2", "b1", "a3", "b2"]
    cells = [Cell(take_turns, {"name": name}, scratch=tmp_path / name[0]) for name in names]
    outcomes = run(tmp_path / "cells", cells, workers=workers)
    assert [o.result["found"] for o in outcomes] == [[], ["a1"], [], ["a1", "a2"], ["b1"]]
    assert [path.name for path in tmp_path.iterdir()] == ["cells"]
    assert all(0 <= o.cpu_seconds < o.seconds for o in outcomes), "sleep is not CPU time"


def test_a_cell_does_not_see_the_pipe_that_its_worker_waits_on(tmp_path):
    """On Windows, NumPy hangs as it loads if a thread is reading from stdin."""
    (outcome,) = run(tmp_path, [Cell(stdin_is_null, {})], workers=1)
    assert outcome.result == {"value": True}


@pytest.mark.parametrize("signal", [9, 2])
def test_a_killed_script_leaves_no_worker_and_finishes_with_the_same_table(tmp_path, signal):
    gate, folder, script = tmp_path / "gate", tmp_path / "cells", tmp_path / "plain.py"
    script.write_text(
        "import pathlib, signal, cell_work\n"
        "from labelproof.experiments.jobs.grid import Grid\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"with Grid(pathlib.Path({str(folder)!r}), workers=1) as grid:\n"
        f"    grid.run(cell_work.products(range(6), gate={str(gate)!r}), 'Cells')\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, script], env=environment) as process:
        wait_for(gate.with_suffix(".reached").exists)
        wait_for(lambda: len(list(folder.glob("[!.]*"))) == 3)
        process.send_signal(signal)
    worker = int(gate.with_suffix(".reached").read_text().split()[0])
    wait_for(lambda: has_ended(worker))
    (folder / ".0a1b2c3d.half.npz").write_bytes(b"PK")
    gate.touch()

    resumed = run(folder, products(range(6), gate=str(gate)), workers=0)
    assert [outcome.reused for outcome in resumed] == [True] * 3 + [False] * 3
    assert table_of(resumed) == table_of(run(tmp_path / "whole", products(range(6)), workers=0))
    assert len(list(folder.iterdir())) == 6


def test_workers_and_a_scheduler_exclude_each_other(tmp_path):
    with pytest.raises(InputError, match="not both"):
        Grid(tmp_path, workers=2, scheduler="unused")


def test_the_manifest_binds_settings_data_and_outputs(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "a.csv").write_bytes(b"1,2\n")
    write_manifest(tmp_path, {"seeds": 3}, {"train": "abc"})
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["outputs"] == {"tables/a.csv": hashlib.sha256(b"1,2\n").hexdigest()}
    assert manifest["settings_sha256"] == hashlib.sha256(b'{"seeds":3}').hexdigest()
    assert manifest["data"] == {"train": "abc"}
