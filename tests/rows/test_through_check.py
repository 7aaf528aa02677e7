"""Copies hide no wrong label from `check`."""

import numpy as np
import pandas as pd
import pytest
from made_tables import blobs, pets
from PIL import Image

import labelproof

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::labelproof.InputWarning")]


@pytest.mark.parametrize("times", [(3, 4), (1, 6)])
def test_copied_rows_leave_the_noise_rate_as_it_was(times):
    table, true = pets(400, flipped=0.17)
    table = table.drop(columns="id")
    copied = table.loc[table.index.repeat(np.random.default_rng(0).integers(*times, 400))]
    summary = labelproof.check(copied, label="species").summary
    wrong = np.mean(copied["species"] != true[copied.index])
    assert summary["labels"]["visible_rate"] == pytest.approx(wrong, abs=0.02)
    assert summary["row_checks"]["copies"] == pytest.approx(len(copied) - 400, rel=0.01)


def test_a_patients_visits_stay_together_with_no_group_named():
    x, y, true = blobs(200, classes=2, width=20, gap=6)
    patients = np.repeat(np.arange(200), 4)
    visits = x[patients] + 0.05 * np.random.default_rng(0).normal(size=(800, 20))
    summary = labelproof.check(pd.DataFrame(visits), y[patients]).summary
    assert summary["row_checks"]["independent_units"] == 200
    assert summary["labels"]["visible_rate"] == pytest.approx(np.mean(y != true), abs=0.03)


def test_mislabelled_copies_in_an_image_folder(tmp_path):
    rng, names = np.random.default_rng(0), ["red", "green", "blue"]
    for name in names:
        (tmp_path / "images" / name).mkdir(parents=True)
    for at in range(90):
        pixels = rng.integers(160, size=(5, 5, 3)) + 90 * np.eye(3, dtype=int)[at % 3]
        image = Image.fromarray(pixels.astype(np.uint8)).resize((64, 48))
        image.save(tmp_path / "images" / names[at % 3] / f"{at}.png")
        if at < 16:
            size, suffix = [(64, 48), (40, 30)][at % 2], ["png", "jpg"][at // 8]
            image.resize(size).save(tmp_path / "images" / names[at % 3 - 1] / f"copy{at}.{suffix}")
    result = labelproof.check(tmp_path / "images", out=tmp_path / "out")
    assert result.labels["suspect"].tolist() == result.labels["id"].str.contains("copy").tolist()
    found = result.summary["row_checks"]
    assert (found["copies"], found["clashing_copies"]) == (16, 32)
    assert "16 sets of copies" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
