"""Later releases may add to a release's names, keywords, flags and fields, and change none."""

import json
import shutil
import warnings
from contextlib import chdir
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from release import surface

HERE = Path(__file__).parent
RELEASES = {"5dd4a6c": HERE, "45f1d4e": HERE / "45f1d4e"}
RESULTS = {"Audit", "Check", "Comparison", "Model", "Run", "Study"}  # users never construct these
COMMANDS = {line.split()[-1]: line for line in surface.COMMANDS.strip().splitlines()}


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return RELEASES[request.param]


def pins(release, kind):
    return json.loads((release / f"pins/{kind}.json").read_bytes())


def assert_kept(pinned, today, place):
    """`today` has all that `pinned` has, at any depth, and perhaps more."""
    if not isinstance(pinned, dict):
        assert today == pinned, f"{place} has changed"
        return
    for key, value in pinned.items():
        assert key in today, f"{place} has lost {key}"
        assert_kept(value, today[key], f"{place} {key}")


def assert_same_calls_work(pinned, today, place):
    assert_kept(pinned, today, place)
    assert [name for name in today if name in pinned] == list(pinned), f"{place} is reordered"
    positional = [name for name, one in pinned.items() if "positional" in one["kind"]]
    assert list(today)[: len(positional)] == positional, f"{place} has moved an argument"
    for name in today.keys() - pinned.keys():
        assert "default" in today[name] or "var_" in today[name]["kind"], f"{place} needs {name}"


@pytest.fixture(scope="module")
def objects():
    with warnings.catch_warnings(record=True):
        return surface.public_objects()


@pytest.mark.slow
def test_names_keywords_and_attributes_are_kept(release, objects):
    python = pins(release, "python")
    assert python["labelproof"].keys() - {"__version__"} <= set(objects["labelproof"].__all__)
    for owner, members in python.items():
        for name, pinned in members.items():
            today, place = surface.describe(surface.member(objects[owner], name)), f"{owner}.{name}"
            if "parameters" in pinned and name not in RESULTS:
                assert_same_calls_work(pinned["parameters"], today["parameters"], place)
            if "columns" in pinned:
                assert today["columns"][: len(pinned["columns"])] == pinned["columns"], place
            assert set(pinned.get("bases", ())) <= set(today.get("bases", ())), place


def test_flags_are_kept(release):
    today = surface.flags()
    for command, flags in pins(release, "flags").items():
        for flag, pinned in flags.items():
            loose = ("required", "default") if pinned["required"] else ()  # it may become optional
            kept = {key: value for key, value in pinned.items() if key not in loose}
            assert_kept({flag: kept}, today[command], command)
        assert {flag for flag, one in today[command].items() if one["required"]} <= flags.keys()


@pytest.mark.slow
def test_every_listed_name_is_kept(release):
    today = surface.listed()
    for family, names in pins(release, "names").items():
        assert set(names) <= set(today[family])


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Runs a command, once, in a copy of what a release stored, and gives what it wrote."""

    @cache
    def workspace(release):
        folder = surface.workspace(tmp_path_factory.mktemp("release") / "stored")
        for name in "run", "audit", "study", "grid":
            shutil.rmtree(folder / name)
        return shutil.copytree(release / "stored", folder, dirs_exist_ok=True)

    @cache
    def run(out, release):
        for needed in set(COMMANDS[out].split()[1:-1]) & COMMANDS.keys():
            run(needed, release)
        with chdir(workspace(release)):
            surface.run_command(COMMANDS[out])
        return workspace(release) / out

    return run


@pytest.mark.slow
@pytest.mark.parametrize("out", COMMANDS)
def test_files_and_their_fields_are_kept(written, out):
    folder = written(out, HERE).parent
    files = [file for release in RELEASES.values() for file in pins(release, "files").items()]
    files = [(name, pinned) for name, pinned in files if name.partition("/")[0] == out]
    assert files
    for name, pinned in files:
        assert (folder / name).is_file()
        today = surface.fields(folder / name)
        if name.endswith(".csv"):
            assert today[: len(pinned)] == pinned, name
        # `scorers` names those that counted on this data, so its keys are results and not fields.
        assert not [key for key in set(pinned) - set(today) if ".scorers." not in key], name


def assert_as_released(path, release):
    released = pd.read_csv(release / "stored" / f"released-{path.name}")
    released = released.drop(columns="stale", errors="ignore")  # the code has changed since
    pd.testing.assert_frame_equal(pd.read_csv(path)[released.columns], released, atol=1e-6)


@pytest.mark.slow
def test_a_stored_run_and_audit_are_compared_as_before(release, written):
    assert_as_released(written("comparison", release) / "models.csv", release)


@pytest.mark.slow
def test_a_stored_labels_file_gives_its_corrections(written):
    filled = pd.read_csv(HERE / "stored/labels.csv", index_col="id")["corrected"].dropna()
    labels = pd.read_csv(written("new-run", HERE) / "labels.csv", index_col="id")
    assert len(filled) == 5
    assert labels.loc[filled.index, "corrected"].tolist() == filled.tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("out", "table"), [("study", "curves.csv"), ("grid", "results.csv")])
def test_a_rerun_reuses_every_stored_cell(release, written, out, table):
    """A cell that ran again would have another name, or record other seconds."""

    def cells(folder):
        return {path.name: path.read_bytes() for path in (folder / "cells").iterdir()}

    assert cells(written(out, release)) == cells(release / "stored" / out)
    assert_as_released(written(out, release) / table, release)
