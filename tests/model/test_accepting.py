"""Only right labels turn accepting on, and they teach the model too."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_tables import blobs
from sklearn.linear_model import LogisticRegression

import labelproof
from labelproof import InputError, RobustClassifier
from labelproof.model import fit
from labelproof.report.run.page import run_text

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::labelproof.InputWarning")]

# The labels put the boundary in the wrong place, and nothing in them shows it.
X = np.random.default_rng(0).normal(size=(5000, 3)).astype(np.float32)
GIVEN, TRUE = (X[:, 0] > 0.7).astype(int), (X[:, 0] > 0).astype(int)
NEW, QUICK = slice(2500, None), {"epochs": 4, "rehearsal": False}


def train(rows=1500, y=GIVEN, **more):
    return labelproof.train(X[:rows], y[:rows], **QUICK | more)


def spot_checks(rows=1500, count=300):
    labels = labelproof.check(X[:rows], GIVEN[:rows]).labels.query(f"spot_check <= {count}")
    return labels.assign(corrected=TRUE[labels["row"]])


def assert_taught_and_within_the_limit(run):
    predicted = run.predict(X[NEW])
    wrong, accepted = predicted["label"] != TRUE[NEW], predicted["decision"] == "accept"
    assert wrong.mean() < 0.08  # the labels get 26% wrong
    assert accepted.mean() > 0.5 and wrong[accepted].mean() < 0.06


@pytest.mark.parametrize("more", [{}, {"test": (X[NEW], GIVEN[NEW])}, {"certify": True}])
@pytest.mark.usefixtures("small_forest")
def test_with_no_checks_nothing_is_accepted(more, tmp_path):
    run = train(400, out=tmp_path, epochs=10, **more)
    predicted = labelproof.load(tmp_path).predict(X[NEW])
    assert set(predicted["decision"]) == {"review", "reject"}
    confident = predicted.query("decision == 'review' and confidence > 0.76")
    assert len(confident) > 1500 and confident["reason"].str.contains("not measured").all()
    assert run_text(run, tmp_path).startswith("Next       No prediction is accepted")


def test_spot_checks_teach_and_hold_the_limit():
    run = train(corrections=spot_checks())
    assert run.summary["decisions"]["measured_on"] == "spot checks"
    assert run.summary["checked_accuracy"]["accuracy"] > 0.9 > run.audit.summary["accuracy"]
    assert "on 300 checked rows" in run_text(run, Path("run"))
    assert_taught_and_within_the_limit(run)


def test_a_clean_set_teaches_and_holds_the_limit():
    run = train(checked=(X[2000:2300], TRUE[2000:2300]))
    assert run.summary["decisions"]["measured_on"] == "checked rows" and len(run.labels) == 1500
    assert_taught_and_within_the_limit(run)


def test_trusted_labels_hold_the_limit(cli, tmp_path):
    np.savez(tmp_path / "rows.npz", x=X[:1500], y=TRUE[:1500])
    flags = "--trust-labels", "--epochs", 4, "--no-rehearsal", "--out", tmp_path / "run"
    assert cli("train", tmp_path / "rows.npz", *flags).status == 0
    assert_taught_and_within_the_limit(labelproof.load(tmp_path / "run"))


@pytest.mark.parametrize("more", [{}, {"certify": True}, {"learner": "ce"}])
@pytest.mark.usefixtures("small_forest")
def test_no_label_that_sets_the_threshold_reaches_the_model_that_scores_it(monkeypatch, more):
    """The rows that a model is measured on get other answers, and the model stays the same."""
    learn, calls = fit.learn, []
    monkeypatch.setattr(fit, "learn", lambda *given: calls.append(given) or learn(*given))
    corrections = spot_checks(600, 120)
    train(600, corrections=corrections, epochs=1, **more)
    measured = 0
    for inputs, layout, rows, *rest in calls[-3:]:
        held = np.setdiff1d(corrections["row"], rows)
        given, answers = inputs.annotations.given.copy(), inputs.annotations.answers.copy()
        given[held], answers[held] = 1 - given[held], 1 - answers[held]
        other = replace(
            inputs, annotations=replace(inputs.annotations, given=given, answers=answers)
        )
        first, second = (learn(one, layout, rows, *rest[:3]).predictor for one in (inputs, other))
        assert np.array_equal(first(X[:50], "cpu").logits, second(X[:50], "cpu").logits)
        measured += len(held)
    assert measured >= 100


def test_a_clean_set_may_bring_a_class_and_may_not_repeat_the_data():
    x, _, true = blobs(1200, classes=3, flipped=0, gap=5)
    run = labelproof.train(x[:800], true[:800] % 2, checked=(x[780:1000], true[780:1000]), **QUICK)
    assert any("repeat a row of The checked data" in note for note in run.summary["notes"])
    assert np.mean(run.predict(x[1000:])["label"] == true[1000:]) > 0.9
    with pytest.raises(InputError, match="trust_labels"):
        labelproof.train(x, true, checked=(x, true))


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize("further", [False, True])
def test_the_estimator_learns_from_checked_labels(estimator, further):
    each_row = pd.Series(TRUE[:1500]).where(np.arange(1500) < 200)
    checked = (X[2000:2200], TRUE[2000:2200]) if further else each_row
    model = RobustClassifier(estimator, epochs=4).fit(X[:1500], GIVEN[:1500], checked=checked)
    assert model.score(X[NEW], TRUE[NEW]) > 0.9 and model.p_wrong_.shape == (1500,)


@pytest.mark.parametrize("checked", [np.arange(300) < 50, [0, 1], ["cat"] * 300])
def test_checked_labels_that_cannot_be_meant_are_refused(checked):
    with pytest.raises(InputError, match="checked has"):
        RobustClassifier().fit(X[:300], GIVEN[:300], checked=checked)


@pytest.mark.parametrize(("rows", "clean"), [(40, 30), (30, 5), (20, 20), (100, 900)])
@pytest.mark.usefixtures("small_forest")
def test_a_clean_set_may_be_of_any_size(rows, clean):
    run = train(rows, checked=(X[2000 : 2000 + clean], TRUE[2000 : 2000 + clean]), epochs=2)
    assert len(run.labels) == rows and run.model.thresholds.measured == (clean >= 38)


@pytest.mark.usefixtures("small_forest")
def test_a_clean_set_is_no_test_set():
    clean = X[2000:2100], TRUE[2000:2100]
    with pytest.raises(InputError, match="also in checked"):
        train(300, checked=clean, test=clean)
    run = train(300, checked=clean, test=(X[2090:2200], TRUE[2090:2200]), epochs=2)
    assert run.summary["test_leak"]["rows"] >= 10


@pytest.mark.usefixtures("small_forest")
def test_a_clean_set_serves_votes_too():
    table = pd.DataFrame(X[:400]).add_prefix("f")
    votes = pd.DataFrame({"row": range(300), "annotator": "rule", "label": GIVEN[:300]})
    clean = table[300:].assign(label=TRUE[300:400])
    run = labelproof.train(table[:300], votes=votes, checked=clean, epochs=2, rehearsal=False)
    assert run.model.thresholds.measured


@pytest.mark.usefixtures("small_forest")
def test_rows_are_held_out_at_random_when_all_are_checked():
    x, _, true = blobs(400, flipped=0)
    x, true = x[np.argsort(true)], np.sort(true)
    corrections = pd.DataFrame({"row": range(400), "corrected": true})
    run = labelproof.train(x, true, corrections=corrections, **QUICK)
    assert np.mean(run.predict(blobs(1000, seed=1)[0])["decision"] == "reject") < 0.15
