"""Saved models of format 1 predict as they did. Never make their files again."""

import json
import lzma
import shutil
from pathlib import Path

import pandas as pd
import pytest
from torch import nn

import labelproof

MODELS = {folder.name: folder for folder in sorted(Path(__file__).parent.glob("**/models/*"))}


def restore(name, folder):
    """The folder as a user has it: the weights unpacked, and the encoder's place filled in."""
    shutil.copytree(MODELS[name], folder)
    if (packed := folder / "model.safetensors.xz").exists():
        (folder / "model.safetensors").write_bytes(lzma.decompress(packed.read_bytes()))
    description = (folder / "model.json").read_text("utf-8")
    description = description.replace('"$ENCODER"', json.dumps(str(folder / "encoder")))
    (folder / "model.json").write_text(description, "utf-8")
    return folder


def marked(name):
    slow = name.startswith(("preact", "pretrained", "fastnet"))
    return pytest.param(name, marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize("name", [marked(name) for name in MODELS])
def test_a_model_of_format_1_still_predicts_the_same(name, tmp_path, monkeypatch):
    folder, module = restore(name, tmp_path / name), None
    if name.startswith("pretrained"):
        pytest.importorskip("transformers", reason="needs the extra `pretrained`")
        monkeypatch.setattr("labelproof.features.pretrained.has_bfloat16", lambda device: False)
    if name == "own_module":
        module = nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 2))
    model, (rows,) = labelproof.load(folder, module=module, device="cpu"), folder.glob("rows.*")

    expected = pd.read_csv(folder / "expected.csv", keep_default_na=False)
    if "reason" in expected:  # a review's words now say whether the error rate was measured
        expected.loc[expected["decision"] == "review", "reason"] = "review"
    found = model.predict(rows)
    found.loc[found["decision"] == "review", "reason"] = "review"
    released_columns = found.iloc[:, : expected.shape[1]]
    pd.testing.assert_frame_equal(released_columns, expected, check_dtype=False, atol=1e-3)
    if (path := folder / "probabilities.csv").exists():
        found = model.predict_proba(rows).rename(columns=str)
        pd.testing.assert_frame_equal(found, pd.read_csv(path), atol=1e-3)
