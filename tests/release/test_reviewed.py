"""A run that was reviewed with commit 45f1d4e opens with all its answers."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from reviewing import answers_in, opened

import labelproof
from labelproof.api.export import export

pytestmark = pytest.mark.filterwarnings("ignore::labelproof.InputWarning")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parent / "reviewed", tmp_path / "reviewed")


def assert_exports_as_released(folder):
    export(folder / "run", folder / "now.csv")
    assert (folder / "now.csv").read_bytes() == (folder / "released-export.csv").read_bytes()


def test_the_page_and_the_export_have_every_answer(folder):
    assert len(answers_in(folder / "run")) == 43
    assert len(opened(folder / "run").queue().ranking.issues.annotations.spot_checks) >= 30
    assert_exports_as_released(folder)


@pytest.mark.slow
@pytest.mark.parametrize("used", [True, False])
def test_a_new_run_keeps_them(folder, used):
    order = pd.read_csv(folder / "run/labels.csv").sort_values("row")["spot_check"].tolist()
    corrections = folder / "run" if used else None
    found = labelproof.check(
        folder / "pets.csv", label="species", out=folder / "run", corrections=corrections
    )
    assert found.labels.sort_values("row")["spot_check"].tolist() == order
    assert (found.summary["labels"]["spot_checks"] >= 30) == used
    assert_exports_as_released(folder)
