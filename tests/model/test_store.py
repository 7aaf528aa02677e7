"""A damaged model is refused, and a sound one loads with little installed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import labelproof
from labelproof import InputError
from labelproof.model.store import save

RELEASED = Path(__file__).parents[1] / "release/models"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model with trees, in the current format."""
    save(labelproof.load(RELEASED / "boosted_trees"), folder := tmp_path_factory.mktemp("saved"))
    return folder


def edit_description(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def test_an_old_model_that_is_saved_again_predicts_the_same(saved):
    old, rows = RELEASED / "boosted_trees", RELEASED / "boosted_trees/rows.csv"
    assert labelproof.load(saved).predict(rows).equals(labelproof.load(old).predict(rows))


def test_lightgbm_never_parses_damaged_text(saved, tmp_path, monkeypatch):
    weights = shutil.copytree(saved, tmp_path / "run") / "model.safetensors"
    weights.write_bytes(weights.read_bytes().replace(b"left_child=1", b"left_child=9"))
    monkeypatch.setattr("lightgbm.Booster", lambda **_: pytest.fail("It was parsed."))
    with pytest.raises(InputError, match="safetensors is damaged"):
        labelproof.load(tmp_path / "run")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (
            lambda run: (run / "model.safetensors").write_bytes(b"cut short"),
            "safetensors is damaged",
        ),
        (lambda run: (run / "model.safetensors").unlink(), "is missing"),
        (lambda run: (run / "model.json").unlink(), "does not exist"),
        (lambda run: edit_description(run, format=3), "Upgrade labelproof"),
        (lambda run: edit_description(run, format=1), "json is damaged"),
        (lambda run: edit_description(run, novelty={}), "json is damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(saved, tmp_path, damage, cause):
    damage(shutil.copytree(saved, tmp_path / "run"))
    with pytest.raises(InputError, match=cause):
        labelproof.load(tmp_path / "run")


DAMAGE = {
    "a class removed": lambda model: model["classes"].pop(),
    "a class twice": lambda model: model.update(classes=model["classes"][:1] * 3),
    "a threshold as text": lambda model: model["thresholds"].update(novelty="2.5"),
    "a threshold that is NaN": lambda model: model["thresholds"].update(doubt=float("nan")),
    "a column removed": lambda model: model["encoder"]["columns"].pop(0),
    "columns swapped": lambda model: model["encoder"]["columns"].reverse(),
    "a category removed": lambda model: model["encoder"]["columns"][2]["known"].pop(),
    "a mean as text": lambda model: model["encoder"]["columns"][0].update(mean="40"),
    "a unit of 0": lambda model: model["encoder"]["columns"][0].update(unit=0),
    "a feature removed": lambda model: model["schema"]["features"].pop(),
    "a scale removed": lambda model: model["novelty"]["scales"].pop("inputs"),
    "a class that is null": lambda model: model["classes"].__setitem__(0, None),
    "a category that is null": lambda model: model["encoder"]["columns"][2]["known"].append(None),
    "a layer removed": lambda model: model["predictor"]["net"]["weights"].pop("body.5.running_var"),
    "a neck added": lambda model: model["predictor"]["net"]["blueprint"].update(neck=True),
    "another kind of data": lambda model: model["schema"].update(kind="images"),
}


def changed(source, folder, change):
    path = shutil.copytree(source, folder) / "model.json"
    change(description := json.loads(path.read_bytes()))
    path.write_text(json.dumps(description, sort_keys=True))
    return folder


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_changed_description_is_refused_where_there_is_no_checksum(tmp_path, damage):
    source = RELEASED / "table_with_text"
    with pytest.raises(InputError, match="json is damaged"):
        labelproof.load(changed(source, tmp_path / "run", DAMAGE[damage]))


@pytest.mark.parametrize(
    "damage",
    [
        lambda predictor: predictor.update(trees=None),
        lambda predictor: predictor["trees"].update(bias=predictor["trees"]["values"]),
    ],
)
def test_lightgbm_never_gets_other_arrays_than_were_saved(tmp_path, monkeypatch, damage):
    run = changed(RELEASED / "boosted_trees", tmp_path / "run", lambda m: damage(m["predictor"]))
    monkeypatch.setattr("lightgbm.Booster", lambda **_: pytest.fail("It was parsed."))
    with pytest.raises(InputError, match="arrays are not those of the weights"):
        labelproof.load(run)


def test_a_plausible_change_is_refused_but_another_layout_is_not(saved, tmp_path):
    with pytest.raises(InputError, match="changed after training"):
        labelproof.load(changed(saved, tmp_path / "a", lambda m: m["classes"].reverse()))
    assert labelproof.load(changed(saved, tmp_path / "b", len)).classes == ("no", "yes")


SERVICE = """
import sys
from pathlib import Path

class Absent:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
import labelproof

run, rows, released = map(Path, sys.argv[1:])
print(len(labelproof.load(run).predict(rows)))
for name in "vectors", "ensemble", "neck", "tfidf":
    labelproof.load(released / name).predict(next((released / name).glob("rows.*")))
try:
    labelproof.load(released / "own_module")
except labelproof.InputError as error:
    print(error)
"""


@pytest.mark.slow
def test_tables_and_vectors_need_no_torch_and_no_home(saved, tmp_path):
    rows = shutil.copy(RELEASED / "boosted_trees/rows.csv", tmp_path / "rows.csv")
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LABELPROOF_CACHE"], str(rows / "home"))
    command = [sys.executable, "-c", SERVICE, saved, rows, RELEASED]
    printed = subprocess.check_output(command, env=os.environ | nowhere, text=True)
    assert printed.startswith("12\n")
    assert "needs PyTorch" in printed


FORKING = """
import os, signal, sys
import pandas as pd
import labelproof

model, rows = labelproof.load(sys.argv[1]), pd.read_csv(sys.argv[2])
expected = model.predict(rows)
if not os.fork():
    signal.alarm(30)
    models = model, labelproof.load(sys.argv[1])
    os._exit(not all(one.predict(rows).equals(expected) for one in models))
sys.exit(os.wait()[1] != 0)
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_server_may_fork_its_workers_after_predicting_with_trees(saved):
    command = [sys.executable, "-c", FORKING, saved, RELEASED / "boosted_trees/rows.csv"]
    subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "2"}, check=True)
