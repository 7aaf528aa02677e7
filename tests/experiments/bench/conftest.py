"""Small data on disk, grid files over it, and a learner that fails on request."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from labelproof.experiments.bench.claims import check_claims
from labelproof.experiments.bench.tables import make_tables
from labelproof.training.contract import learners

CLASSES = ["cat", "dog", "été"]
GRID = {
    "data": "train.npz",
    "test": "test.npz",
    "near": ["near.npz"],
    "far": ["far.npz"],
    "noise": ["sym:0.4"],
    "learners": ["ce"],
    "seeds": [0],
    "epochs": 2,
}


def write_data(folder):
    """`human.npz` has the inputs of `train.npz`, under labels of which a fifth are wrong."""
    rng = np.random.default_rng(0)
    centres = 0.9 * rng.normal(size=(3, 8))
    for name, rows in (("train", 60), ("test", 150)):
        y = np.arange(rows) % 3
        x = (centres[y] + rng.normal(size=(rows, 8))).astype(np.float32)
        np.savez(folder / f"{name}.npz", x=x, y=y, classes=CLASSES)
        if name == "train":
            given = np.where(np.arange(rows) < 12, (y + 1) % 3, y)
            np.savez(folder / "human.npz", x=x, y=given, y_true=y, classes=CLASSES)
    for name, rows, scale in (("near", 50, 1), ("far", 70, 0.3), ("farther", 30, 3)):
        np.savez(folder / f"{name}.npz", x=scale * rng.normal(size=(rows, 8)).astype(np.float32))


def toml(value):
    return json.dumps(value, separators=(", ", " = "))


def grid_writer(folder):
    def write(*blocks, **keys):
        """Keys replace those of `GRID`, and None leaves one out."""
        tables = [
            "".join(f"{k} = {toml(v)}\n" for k, v in table.items() if v is not None)
            for table in (GRID | keys, *blocks)
        ]
        (folder / "grid.toml").write_text("[[block]]\n".join(tables), encoding="utf-8")
        return folder / "grid.toml"

    write_data(folder)
    return write


@pytest.fixture
def grid(tmp_path):
    return grid_writer(tmp_path)


@pytest.fixture(scope="module")
def module_grid(tmp_path_factory):
    return grid_writer(tmp_path_factory.mktemp("grid"))


@pytest.fixture
def no_figures(monkeypatch):
    """For tests of what is run. Figures, tables and claims would take most of their time."""
    monkeypatch.setattr("labelproof.api.bench.check_claims", lambda _: [])
    for name in ("dot_plot", "energy_plot", "summarise", "make_tables", "to_html", "to_latex"):
        monkeypatch.setattr(f"labelproof.experiments.report.bench.{name}", lambda *_: "")


@pytest.fixture
def tables(no_figures, monkeypatch):
    """Puts the tables and claims back."""
    monkeypatch.setattr("labelproof.api.bench.check_claims", check_claims)
    monkeypatch.setattr("labelproof.experiments.report.bench.make_tables", make_tables)


@pytest.fixture
def watched(tmp_path, monkeypatch):
    """Installs the learner `watched` as another package would, for workers too."""
    len(learners)  # Filled now, so that the entry below does not outlast the test.
    package = tmp_path / "site" / "watched-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: watched\nVersion: 1\n")
    entry = "[labelproof.learners]\nwatched = watched_learner:Watched\n"
    (package / "entry_points.txt").write_text(entry)
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    module = import_module("watched_learner")
    monkeypatch.setenv(module.FOLDER, str(tmp_path))
    monkeypatch.setitem(learners._entries, "watched", module.Watched)
    return module.Watch(tmp_path)
