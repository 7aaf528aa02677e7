import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from labelproof import InputError, InputWarning, study
from labelproof.active.round import Picks, strategies
from labelproof.experiments.study import paper
from labelproof.io.named.fetch import Download

COLUMNS = (
    "data part seed strategy noise rate budget balanced_accuracy average_precision "
    "tpr_at_1 tpr_at_2 tpr_at_5 tpr_at_10 exposure c"
)
pytestmark = pytest.mark.filterwarnings("ignore:With 2 seeds")

SMALL = {"label": "kind", "budget": 30, "batch": 5, "workers": 1, "choices": {"trees": 20}}


def table(rows=200, classes=("no", "<b>yes</b>")):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % len(classes)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)) + 2 * np.eye(3)[y], columns=["a", "b", "c"])
    return frame.assign(kind=np.array(classes)[y], colour=rng.choice(["red", "blue"], rows))


def cell_files(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "cells").iterdir()}


@pytest.fixture
def register(monkeypatch):
    def add(name, choose):
        strategy = type("Added", (), {"needs_model": False, "__call__": staticmethod(choose)})
        monkeypatch.setitem(strategies._all(), name, strategy)

    return add


@pytest.mark.slow
def test_the_commands_files_agree_with_each_other(cli, tmp_path, page_faults):
    file, out = tmp_path / "=pets.csv", tmp_path / "out"
    table().assign(key=range(200), junk=1).to_csv(file, index=False)
    roles = "--label kind --id key --ignore junk --strategies margin+recheck --rates 0,0.3"
    design = "--budget 30 --batch 5 --seeds 7 --positive <b>yes</b> --workers 1 --choice trees=20"
    done = cli("study", file, "--out", out, *roles.split(), *design.split())
    assert done.status == 0, done.err

    curves, summary = pd.read_csv(out / "curves.csv"), json.loads((out / "study.json").read_text())
    assert curves.columns.tolist() == COLUMNS.split()
    assert len(curves) == 7 * 3 * (3 * 3 + 1)
    assert set(curves.data) == {"'=pets"}
    clean = curves[curves.noise == "none"].set_index(["strategy", "seed", "budget"])
    aulc = clean.balanced_accuracy.unstack() @ [0.25, 0.5, 0.25]
    advantage = (aulc["margin"] - aulc["random"]).round(12)
    assert summary["h1"][0]["mean"] == pytest.approx(advantage.mean())
    assert summary["h1"][0]["p_holm"] == stats.wilcoxon(advantage[advantage != 0]).pvalue
    start = curves[curves.budget == 20].groupby("seed").balanced_accuracy
    assert (start.nunique() == 1).all()

    manifest = json.loads((out / "manifest.json").read_text())
    for name in "curves.csv", "study.json", "report.html":
        assert manifest["outputs"][name] == hashlib.sha256((out / name).read_bytes()).hexdigest()
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;yes" in page
    assert "<b>yes" not in page
    assert summary["findings"][0] in done.out
    assert "Second opinions (margin+recheck)" in done.out
    assert page_faults(out / "report.html") == []


@pytest.mark.slow
def test_results_are_the_same_resumed_widened_and_in_a_worker(tmp_path, monkeypatch):
    monkeypatch.setattr("labelproof.experiments.report.study.write_study_report", lambda *_: None)
    options = SMALL | {"rates": [0.2], "seeds": 2}
    study(table(), strategies=["margin"], out=tmp_path, **options)
    next((tmp_path / "cells").iterdir()).unlink()
    before = cell_files(tmp_path)
    wider = study(table(), strategies="margin,badge", out=tmp_path, **options)
    assert before.items() <= cell_files(tmp_path).items()
    assert len(cell_files(tmp_path)) == len(before) + 1 + 2 * 3
    monkeypatch.setattr("labelproof.experiments.runner.cpu_count", lambda: 1)
    fresh = study(table(), strategies="margin,badge", **options | {"workers": None})
    assert fresh.curves.equals(wider.curves)
    assert fresh.summary == wider.summary


@pytest.mark.slow
def test_random_against_itself_declares_no_winner(register):
    register("same", strategies["random"]())
    register(
        "other", lambda state, n: Picks(state.rng.permutation(state.candidates)[:n], np.ones(n))
    )
    result = study(table(), strategies="same,other", rates=[0], seeds=20, **SMALL)
    assert result.summary["recommendation"][0]["strategy"] == "random"
    assert result.summary["h1"][0]["p_holm"] == 1
    assert "no winner" in result.findings[0]


@pytest.mark.slow
def test_a_real_gain_is_found_and_put_in_labels():
    x = np.random.default_rng(0).normal(size=(1500, 5))
    result = study((x, x.sum(axis=1) > 0), strategies="margin", rates="0", seeds=10, workers=1)
    assert result.findings[0].startswith("Use margin.")
    assert result.tables["comparisons"].labels_needed_high.item() < 100


@pytest.mark.slow
def test_many_classes_a_lone_row_and_unlabelled_rows(tmp_path):
    frame = table(60, ("a", "b", "c"))
    frame.loc[0, "kind"], frame.loc[1:5, "kind"] = "rare", None
    with pytest.warns(InputWarning):
        result = study(frame, label="kind", rates="0", seeds=2, batch=20, workers=1, out=tmp_path)
    notes = " ".join(result.summary["notes"])
    assert "5 unlabelled rows" in notes and "single row of 'rare'" in notes
    assert "the budget is that" in notes
    assert result.curves.drop(columns="exposure").notna().all(axis=None)


@pytest.mark.slow
def test_random_picking_alone_has_a_report(tmp_path, monkeypatch):
    monkeypatch.setattr("labelproof.experiments.report.study.line_plot", lambda *_: "")
    options = SMALL | {"strategies": "random", "rates": "0.2", "ignore": pd.Index(["a", "b"])}
    study(table(), seeds=2, out=tmp_path, **options)
    assert "Only random picking was run" in (tmp_path / "report.html").read_text()


def test_a_failing_strategy_is_reported_and_the_other_cells_are_kept(register, tmp_path):
    register("broken", lambda state, n: 1 / 0)
    with pytest.raises(OSError, match=r"2 of 4 cells failed.*seed 0, broken.*ZeroDivisionError"):
        study(table(), strategies="broken", rates="0", seeds=2, out=tmp_path, **SMALL)
    assert len(cell_files(tmp_path)) == 2
    assert not (tmp_path / "study.json").exists()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"rates": "10,20"}, "fractions from 0 to 0.45"),
        ({"rates": "nan"}, "fractions"),
        ({"strategies": "margin+twice"}, r"margin\+recheck"),
        ({"strategies": "magin"}, "no strategy named"),
        ({"seeds": 1}, "whole number from 2"),
        ({"batch": 0}, "whole number from 1"),
        ({"budget": 20}, "above 20"),
        ({"initial": 1}, "each of the 2 classes"),
        ({"initial": 500}, "pool of 160"),
        ({"positive": "maybe"}, "one of two classes"),
        ({"choices": {"intercept": "none"}}, "'penalised' or 'free'"),
        ({"choices": {"c-grid": "0,1"}}, "c_grid cannot be '0,1'.*greater than 0"),
        ({"choices": {"cap": 0.5}}, "less than 0.5"),
        ({"choices": {"cap": 0.3}}, "average 0.3. Give a cap above every rate"),
        ({"choices": {"forest_folds": 1}}, "0, or 2 to 20"),
        ({"choices": {"colour": "red"}}, "no choice named"),
        ({"paper": True}, "cannot take DATA, label=, budget="),
        ({"paper": True, "ignore": pd.Index(["a", "b"])}, "cannot take DATA, label=, ignore="),
        ({"data_dir": "."}, "or paper=True"),
    ],
)
def test_bad_designs_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        study(table(), **SMALL | options)


@pytest.mark.slow
def test_another_cap_reruns_only_the_difficulty_trials_and_their_control(tmp_path, monkeypatch):
    monkeypatch.setattr("labelproof.experiments.report.study.write_study_report", lambda *_: None)
    options = SMALL | {"strategies": "margin", "rates": "0.3", "seeds": 6, "out": tmp_path}
    usual = study(table(), **options).curves
    before = cell_files(tmp_path)
    capped = study(table(), **options | {"choices": {"trees": 20, "cap": "0.31"}})
    assert capped.summary["design"]["choices"]["cap"] == 0.31
    assert before.items() < cell_files(tmp_path).items()
    assert len(cell_files(tmp_path)) - len(before) <= 6 * 3  # Random, margin and the control.
    moved = usual.balanced_accuracy != capped.curves.balanced_accuracy
    assert set(usual.noise[moved]) - {"matched"} == {"difficulty"}


def test_the_papers_design_has_the_published_size():
    conditions = 1 + 2 * len(paper.RATES)
    trials = 3 * paper.SEEDS * (2 * conditions + len(paper.RATES))
    assert trials + 2 * paper.SEEDS == 12_800
    assert trials * len(paper.BUDGETS) + 2 * paper.SEEDS * len(paper.LONG_BUDGETS) == 271_600


@pytest.mark.slow
def test_the_paper_runs_on_files_in_the_published_layout(cli, tmp_path, monkeypatch):
    rng, out = np.random.default_rng(0), tmp_path / "out"
    for name, columns, labels in [("banknote", 4, ["0", "1"]), ("magic", 10, ["g", "h"])]:
        x = rng.normal(size=(200, columns)) + np.repeat([[0], [1]], 100, axis=0)
        path = tmp_path / paper.DOWNLOADS[name].name
        pd.DataFrame(x).assign(y=np.repeat(labels, 100)).to_csv(path, header=False, index=False)
    arguments = "study", "--paper", "--data-dir", tmp_path, "--out", out, "--seeds", 2
    assert "is not the published file" in cli(*arguments).refusal
    for name, download in list(paper.DOWNLOADS.items()):
        md5 = hashlib.md5((tmp_path / download.name).read_bytes()).hexdigest()
        monkeypatch.setitem(paper.DOWNLOADS, name, Download(download.url, md5))
    monkeypatch.setattr(paper, "BUDGETS", (20, 120))
    monkeypatch.setattr(paper, "RATES", (0.1, 0.15))
    monkeypatch.setattr("labelproof.experiments.report.study.line_plot", lambda *_: "")

    done = cli(*arguments, "--workers", 1, "--choice", "trees=20")
    assert done.status == 0, done.err
    curves, summary = pd.read_csv(out / "curves.csv"), json.loads((out / "study.json").read_text())
    assert curves.part.value_counts().to_dict() == {"main": 120, "matched": 24, "extended": 140}
    assert [len(summary[h]) for h in ("h1", "h2", "h3", "h4")] == [3, 6, 6, 6]
    assert [about["positive"] for about in summary["data"]] == ["malignant", "1", "g"]
    free, gentler, capped = summary["sensitivity"]
    assert gentler["h1"] == summary["h1"] != free["h1"]
    assert gentler["h2"] != summary["h2"] != capped["h2"]
    assert capped["choice"] == "cap=0.35, steepness=8"
    assert "+1.77" in (out / "report.html").read_text()
