"""The guide's learner, found through a real entry point."""

import re
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from training_runs import blobs

from labelproof.training.contract import learners

GUIDE = (Path(__file__).parents[2] / "docs/guides/new-learner.md").read_text(encoding="utf-8")


def fence(language):
    return re.search(f"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


def install(folder):
    """Lay the package out as pip would."""
    (folder / "coteaching.py").write_text(fence("py"))
    ((group, points),) = tomllib.loads(fence("toml"))["project"]["entry-points"].items()
    info = folder / "coteaching-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: coteaching\nVersion: 1.0\n")
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))


@pytest.mark.slow
def test_the_guide_s_learner_trains_from_the_command_line(cli, tmp_path, monkeypatch):
    install(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(learners, "_entries", dict(learners))
    monkeypatch.setattr(learners, "_filled", False)
    data, truth = blobs((50, 50, 50), wrong=0.2)
    pd.DataFrame(data.x).add_prefix("x").assign(y=data.y).to_csv(tmp_path / "t.csv", index=False)

    flags = "--label", "y", "--learner", "coteaching", "--vmr", 0.1, "--epochs", 8
    finished = cli("train", tmp_path / "t.csv", *flags, "--out", tmp_path / "run")

    assert finished.status == 0, finished.err
    labels = pd.read_csv(tmp_path / "run/labels.csv").sort_values("row")
    assert (labels["suggested"] != truth).sum() < (data.y != truth).sum() / 2
