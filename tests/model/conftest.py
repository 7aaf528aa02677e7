import pytest
from made_tables import pets

import labelproof


@pytest.fixture(scope="package")
def trained(tmp_path_factory):
    """A finished run on the pets table, and its folder. Tests must not change either."""
    folder = tmp_path_factory.mktemp("pets")
    pets()[0].to_csv(data := folder / "pets.csv", index=False)
    run = labelproof.train(data, label="species", id="id", out=folder / "run", epochs=12)
    return run, folder / "run"
