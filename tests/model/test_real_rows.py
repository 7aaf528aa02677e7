"""Copies, groups, leaks, rare classes and spot checks, through `train`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_tables import blobs, rare_class

import labelproof
from labelproof.model.settings import Settings
from labelproof.model.split import split_rows
from labelproof.report.run.page import run_text

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::labelproof.InputWarning")]


def train(x, y, **more):
    return labelproof.train(x, y, **{"epochs": 5, "rehearsal": False} | more)


@given(st.integers(0, 999), st.booleans(), st.integers(0, 150), st.booleans())
def test_a_split_keeps_groups_whole_and_calibrates_on_independent_rows(
    seed, validate, checks, cross_fit
):
    random = np.random.default_rng(seed)
    y, groups = random.integers(-1, 3, 400), random.integers(random.integers(30, 900), size=400)
    spot_checks = random.permutation(np.flatnonzero(y >= 0))[:checks]
    split = split_rows(y, groups, spot_checks, y[:0], Settings(seed=seed), validate, cross_fit)
    *uses, crossed = vars(split).values()
    assert set(crossed) <= set(split.train) & set(spot_checks) and len(set(groups[crossed])) == len(
        crossed
    )
    assert sorted(np.concatenate(uses)) == np.flatnonzero(y >= 0).tolist()
    used = [set(groups[rows]) for rows in (split.train, split.calibration, split.validation)]
    assert sum(map(len, used)) == len(set.union(*used))
    assert len(used[1]) == len(split.calibration) and bool(used[2]) == validate
    assert len(split.train) > 0.4 * np.sum(y >= 0)


def test_copies_do_not_change_which_rows_are_held_out():
    random, none = np.random.default_rng(0), np.empty(0, int)
    y, groups = random.integers(3, size=400), np.r_[np.arange(400), random.integers(400, size=800)]
    plain = split_rows(y, groups[:400], none, none, Settings(), True, False)
    copied = split_rows(y[groups], groups, none, none, Settings(), True, False)
    assert set(groups[copied.validation]) == set(plain.validation)
    assert set(groups[copied.calibration]) == set(plain.calibration)


def test_copies_do_not_make_random_labels_look_learnt():
    x, y, _ = blobs(300, classes=2, gap=0, width=10)
    run = train(np.tile(x, (3, 1)), np.tile(y, 3), epochs=30)
    assert run.audit.summary["accuracy"] < 0.7
    assert run.summary["row_checks"]["copies"] == 600
    labels = run.labels.sort_values("row")
    assert labels["copy_of"].fillna(-1).tolist() == [-1] * 300 + [*range(300)] * 2


def test_a_group_column_is_no_feature_and_reveals_the_noise():
    x, y, true = blobs(300, classes=2, width=8, gap=5)
    patients = np.repeat(np.arange(300), 4)
    visits = x[patients] + 0.4 * np.random.default_rng(0).normal(size=(1200, 8))
    table = pd.DataFrame(visits).assign(patient=patients, dx=y[patients])
    run = labelproof.train(table, label="dx", group="patient", epochs=5, rehearsal=False)
    assert run.summary["labels"]["visible_rate"] == pytest.approx(np.mean(y != true), abs=0.04)
    assert run.model.thresholds.rows == 30
    assert len(run.predict(table.drop(columns=["dx", "patient"]))) == 1200


def test_test_rows_that_repeat_training_rows_are_counted(tmp_path):
    x, y, _ = blobs(400, flipped=0, gap=2, width=8)
    run = train(x[:300], y[:300], test=(x[240:], y[240:]), out=tmp_path)
    leak, right = run.summary["test_leak"], run.predict(x[300:])["label"] == y[300:]
    assert (leak["rows"], leak["of"], leak["accuracy_without"]) == (60, 160, right.mean())
    assert "60 of the 160 test rows repeat" in run_text(run, tmp_path)


def test_a_rare_class_is_not_rejected_for_being_rare():
    (x, y), (test, true) = rare_class(2000, gap=3), rare_class(8000, gap=3, seed=1)
    predicted = train(x, y).predict(test)
    found = predicted[(predicted["label"] == 1) & (true == 1)]
    assert np.mean(found["decision"] == "reject") < 0.15
    assert np.mean(predicted["decision"] == "reject") < 0.08


def test_a_rare_class_that_spreads_wider_is_not_rejected_but_a_far_row_is(tmp_path):
    def rows(count, seed):
        x, y = rare_class(count, gap=3, seed=seed)
        return x * (1 + 1.5 * y[:, None]), y

    (x, y), (test, true) = rows(2000, 0), rows(8000, 1)
    train(x, y, out=tmp_path)
    model = labelproof.load(tmp_path)
    predicted = model.predict(test)
    found = predicted[(predicted["label"] == 1) & (true == 1)]
    assert len(found) > 200 and np.mean(found["decision"] == "reject") < 0.15
    assert np.mean(predicted["decision"] == "reject") < 0.08
    assert np.mean(model.predict(4 * test[true == 1])["decision"] == "reject") > 0.9


def test_a_balanced_net_does_not_learn_a_rare_class_by_heart():
    def rows(count, seed):
        x, y = rare_class(count, share=0.03, gap=2, seed=seed)
        return np.hstack([x, np.random.default_rng(seed + 2).normal(size=(count, 25))]), y

    (x, y), (test, true) = rows(2000, 0), rows(10_000, 1)
    predicted = train(pd.DataFrame(x), y, balance=True, epochs=30).predict(pd.DataFrame(test))
    recalls = (predicted["label"] == true).groupby(true).mean()
    assert recalls.mean() > 0.8  # the best possible is 0.84


def test_dropped_rows_are_left_out_of_training():
    x, y, _ = blobs(300)
    run = train(x, y, corrections=pd.DataFrame({"row": range(50), "drop": True}))
    assert sum(run.model.record["rows"].values()) == 250
    assert run.labels["drop"].tail(50).all() and run.labels["p_wrong"].tail(50).isna().all()


@pytest.fixture(scope="module")
def patterned():
    """The labels put the boundary in the wrong place, and nothing in them shows it."""
    x = np.random.default_rng(0).normal(size=(5000, 3)).astype(np.float32)
    return x, (x[:, 0] > 0.7).astype(int), (x[:, 0] > 0).astype(int)


def test_a_missed_limit_is_said_first(patterned, tmp_path):
    x, y, true = patterned
    run = train(x[:400], y[:400], test=(x[2000:], true[2000:]), trust_labels=True, out=tmp_path)
    assert run.summary["decisions"]["measured"] and run.summary["decisions"]["error"] > 0.15
    assert run_text(run, tmp_path).startswith("Warning")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.split("<h3>")[1].startswith("Too many accepted predictions are wrong")
