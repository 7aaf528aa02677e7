"""Each command that reads a table lets the user say how it is written."""

import inspect

import numpy as np
import pandas as pd
import pytest
import typer

import labelproof
from labelproof.cli.app import app

PARTS = {"separator", "decimal", "header_row", "sheet", "encoding"}
STATED = ["--separator", "~", "--decimal", ",", "--header-row", 2, "--encoding", "cp1252"]
KINDS = np.resize(["été", "hiver"], 80)


def save_oddly(table, path):
    text = table.to_csv(sep="~", decimal=",", index=False, float_format="%.3f")
    path.write_text(f'"A title\n{text}', encoding="cp1252")
    return path


@pytest.fixture
def rows(tmp_path):
    size = np.random.default_rng(0).uniform(1, 2, 80) + 5 * (KINDS == "été")
    return save_oddly(pd.DataFrame({"size": size, "kind": KINDS}), tmp_path / "rows.csv")


@pytest.mark.parametrize(
    "name", ["audit", "check", "compare", "embed", "next", "predict", "study", "train"]
)
def test_the_flags_and_keywords_are_there(name):
    command = typer.main.get_command(app).commands[name]
    assert {parameter.name for parameter in command.params} >= PARTS
    if function := getattr(labelproof, name.replace("next", "next_rows"), None):
        assert inspect.signature(function).parameters.keys() >= PARTS


@pytest.mark.slow
def test_study(cli, rows, tmp_path):
    design = "--strategies margin --rates 0 --budget 24 --batch 4 --seeds 2 --workers 1"
    run = ["--label", "kind", "--choice", "trees=20", "--out", tmp_path / "out", *design.split()]
    done = cli("study", rows, *run, *STATED)
    assert done.status == 0, done.err
    assert pd.read_csv(tmp_path / "out/curves.csv").balanced_accuracy.min() == 1
    assert "cannot take --sheet" in cli("study", "--paper", "--sheet", 1, "--out", tmp_path).refusal


@pytest.mark.slow
def test_compare(cli, tmp_path):
    files = []
    for wrong in 0, 20:
        chance = np.where((KINDS == "été") ^ (np.arange(80) < wrong), 0.75, 0.25)
        outputs = pd.DataFrame({"été": chance, "hiver": 1 - chance, "y": KINDS})
        files.append(save_oddly(outputs, tmp_path / f"{wrong}.csv"))
    done = cli("compare", *files, "--out", tmp_path / "out", *STATED)
    assert done.status == 0, done.err
    assert pd.read_csv(tmp_path / "out/models.csv").accuracy.tolist() == [1, 0.75]
