import pytest
from made_tables import pets

import labelproof
from labelproof.labels.constants import CONSTANTS


@pytest.fixture
def small_forest(monkeypatch):
    """For tests that fit many times, and are not about the judge's accuracy."""
    monkeypatch.setitem(vars(CONSTANTS), "forest_trees", 10)


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    """A finished run on the pets table, and its folder. Tests must not change either."""
    folder = tmp_path_factory.mktemp("pets")
    pets()[0].to_csv(data := folder / "pets.csv", index=False)
    run = labelproof.train(data, label="species", id="id", out=folder / "run", epochs=12)
    return run, folder / "run"
