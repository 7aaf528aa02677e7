"""No command writes over one of its inputs, or over a run's files with something else."""

import pytest
from made_tables import pets

import labelproof


@pytest.fixture
def project(tmp_path):
    table, _ = pets(60)
    table.loc[:9, "species"] = None
    table.to_csv(tmp_path / "labels.csv", index=False)
    return tmp_path


@pytest.fixture
def run(tmp_path):
    (folder := tmp_path / "run").mkdir()
    for name in "run.json", "model.json", "labels.csv":
        (folder / name).write_text("mine")
    return folder


@pytest.mark.slow
def test_results_may_not_replace_the_data(cli, project):
    data = project / "labels.csv"
    before = data.read_bytes()
    (link := project / "link.csv").symlink_to(data)
    (scores := project / "scores.csv").symlink_to(data)
    (grid := project / "grid.toml").write_text(
        'data = "labels.csv"\ntest = "t=scores.csv"\nlearners = "ce"'
    )
    for words in [
        ("bench", grid, "--out", project),
        ("audit", "--test", scores, "--out", project),
        ("train", data, "--label", "species", "--out", project),
        ("train", link, "--label", "species", "--out", project),
        ("train", "other.csv", "--near", f"new={data}", "--out", project),
        ("next", data, "--label", "species", "--out", link),
    ]:
        assert "would replace the input" in cli(*words).refusal
    assert data.read_bytes() == before


def test_nothing_else_may_replace_part_of_a_run(cli, project, run):
    data = project / "labels.csv"
    for words in ("predict", run, data), ("next", data, "--label", "species"):
        assert "is part of a run" in cli(*words, "--out", run / "labels.csv").refusal
    with pytest.raises(labelproof.InputError, match="holds a run"):
        labelproof.study(data, label="species", out=run)
    assert (run / "labels.csv").read_text() == "mine"
    assert cli("next", data, "--label", "species", "--out", run / "next.csv").status == 0
