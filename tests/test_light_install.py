"""The install that leaves PyTorch out. One process, which cannot import it, runs every command."""

import json
import subprocess
import sys
import tomllib
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pandas as pd
import pytest
from made_tables import pets

ROOT = Path(__file__).parents[1]
MODEL = ROOT / "tests/release/models/boosted_trees"
WITHOUT_TORCH = """
import contextlib, io, json, sys

class Absent:
    def find_spec(self, name, *_):
        asked.append(name)
        if name in ("torch", "transformers", "onnxruntime"):
            raise ModuleNotFoundError(name, name=name)

asked = []
sys.meta_path.insert(0, Absent())
from labelproof.cli.app import main

for words in json.loads(sys.argv[1]):
    out, err = io.StringIO(), io.StringIO()
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            main(words)
    except SystemExit as stop:
        done = {"status": stop.code, "out": out.getvalue(), "err": err.getvalue(), "asked": asked}
        print(json.dumps(done), flush=True)
main(["review", "run", "--no-browser"])
"""
COLUMNS = "--label", "species", "--id", "id"
COMMANDS = {
    "help": ["train", "--help"],
    "check": ["check", "pets.csv", *COLUMNS, "--out", "run"],
    "predict": ["predict", str(MODEL), str(MODEL / "rows.csv"), "--out", "out.csv"],
    "train": ["train", "pets.csv", *COLUMNS, "--out", "trained"],
    "bench": ["bench", "cpu", "--out", "trained"],
    "list": ["list"],
}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """What each command did, and the address of the review that then runs."""
    folder = tmp_path_factory.mktemp("light")
    pets(120)[0].to_csv(folder / "pets.csv", index=False)
    command = [sys.executable, "-c", WITHOUT_TORCH, json.dumps(list(COMMANDS.values()))]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as program:
        try:
            done = {name: json.loads(program.stdout.readline()) for name in COMMANDS}
            address = urlsplit(program.stdout.readline().strip())
            yield SimpleNamespace(folder=folder, address=address, **done)
        finally:
            program.kill()


def test_the_light_list_is_every_dependency_but_torch():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    lines = (ROOT / "requirements-light.txt").read_text("utf-8").splitlines()
    light = [line for line in lines if not line.startswith("#")]
    (left_out,) = set(light) ^ set(needed)
    assert left_out in needed and left_out.startswith("torch>")


@pytest.mark.slow
def test_help_loads_no_array_library(ran):
    assert ran.help["status"] == 0 and "Usage" in ran.help["out"]
    assert not {"numpy", "pandas", "torch"} & set(ran.help["asked"])


@pytest.mark.slow
def test_labels_are_checked_and_reviewed(ran):
    assert "torch" not in ran.check["asked"]
    assert pd.read_csv(ran.folder / "run/labels.csv")["suspect"].any()
    with closing(HTTPConnection(ran.address.netloc, timeout=60)) as page:
        page.request("GET", f"{ran.address.path}download")
        assert len(pd.read_csv(page.getresponse())) == 120


@pytest.mark.slow
def test_a_table_is_predicted(ran):
    assert pd.read_csv(ran.folder / "out.csv")["label"].notna().all()


@pytest.mark.slow
def test_one_line_says_what_training_lacks(ran):
    for done in ran.train, ran.bench:
        assert (done["status"], done["err"].count("\n")) == (1, 1)
        assert "pip install torch" in done["err"]
    assert not (ran.folder / "trained").exists()
    assert ran.list["status"] == 0 and "mahalanobis" in ran.list["out"]
    assert "pip install torch" in ran.list["err"]
