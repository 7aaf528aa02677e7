"""Errors that a scorer would learn, or that nothing can show."""

import numpy as np
import pandas as pd
import pytest
from made_tables import blobs, pets
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

import labelproof

pytestmark = pytest.mark.slow

pytestmark = pytest.mark.filterwarnings("ignore::labelproof.InputWarning")

ROWS = np.arange(900)


def suspects(found):
    return found.labels.sort_values("row")["suspect"].to_numpy()


def follows_the_label(random, x, true):
    y = true ^ (random.random(900) < 0.15)
    queues = [f"q{one}{random.integers(5)}" if random.random() > 0.06 else "other" for one in y]
    return x, queues, y, true


def a_bad_period(random, x, true):
    days = pd.date_range("2022-01-01", periods=900).strftime("%Y-%m-%d")
    return x, days, true ^ ((ROWS >= 600) & (ROWS < 750)), true


def a_bad_annotator(random, x, true):
    who = random.choice(list("abcdef"), 900)
    return x, who, true ^ (who == "c"), true


def wrong_patients(random, x, true):
    who = ROWS // 15
    visits = 2 * x[who] * [1, 1, *[0.4] * 6] + random.normal(size=x.shape)
    return visits, [f"P{one}" for one in who], true[who] ^ (who < 10), true[who]


@pytest.mark.parametrize(
    ("make", "where"),
    [
        (follows_the_label, ""),
        (a_bad_period, "from 2023-"),
        (a_bad_annotator, "for 'c'"),
        (wrong_patients, "for 'P"),
    ],
)
def test_a_column_that_hides_errors_is_named_and_the_errors_are_found(make, where):
    x, _, true = blobs(900, classes=2, flipped=0, gap=4.5, width=8)
    x, column, y, true = make(np.random.default_rng(1), x, true)
    found = labelproof.check(pd.DataFrame(x).add_prefix("f").assign(hider=column), y)
    named = found.summary["row_checks"]["confounding_columns"]
    assert list(named) == ["hider"] and named["hider"].startswith(where)
    assert f1_score(y != true, suspects(found)) > 0.8


@pytest.mark.parametrize("kind", ["overrules", "is best"])
def test_an_honest_column_is_kept(kind):
    x, _, true = blobs(900, classes=2, flipped=0, gap=4.5 if kind == "overrules" else 1, width=8)
    random = np.random.default_rng(1)
    shop = random.integers(30, size=900)
    y = true | (shop < 5) if kind == "overrules" else true
    column = shop if kind == "overrules" else true ^ (random.random(900) < 0.05)
    table = pd.DataFrame(x).add_prefix("f").assign(shop=[f"s{one}" for one in column])
    assert labelproof.check(table, y).summary["row_checks"]["confounding_columns"] == {}


def test_a_column_that_alone_parts_two_classes_is_kept():
    table = pets(400)[0].drop(columns="id").round({"weight": 0})
    found = labelproof.check(table, label="species")
    assert found.summary["row_checks"]["confounding_columns"] == {}


def test_a_code_that_settles_the_class_is_kept_beside_a_rougher_one():
    x, team, true = blobs(1200, flipped=0.1, gap=0)
    product = true * 10 + np.random.default_rng(1).integers(10, size=1200)
    table = pd.DataFrame(x).add_prefix("f").assign(product=product.astype(str), team=team)
    assert (
        not labelproof.check(table.assign(product="p" + table["product"]), true)
        .labels["suspect"]
        .any()
    )


def test_probabilities_that_were_fitted_in_sample_are_set_aside():
    x, y, true = blobs(900)
    probs = RandomForestClassifier(7, random_state=0).fit(x, y).predict_proba(x)
    assert 0.95 < np.mean(probs.argmax(axis=1) == y) < 0.995
    found = labelproof.check(x, y, probs=probs)
    assert any("judged without them" in note for note in found.summary["notes"])
    assert f1_score(y != true, suspects(found)) > 0.9


def test_without_features_such_probabilities_get_a_note():
    y = np.arange(500) % 2
    probs = 0.8 * np.eye(2)[y ^ (np.arange(500) < 10)] + 0.1
    assert "look in-sample" in labelproof.check(y=y, probs=probs).summary["notes"][0]


@pytest.mark.parametrize(("annotators", "twice"), [(1, 0), (3, 0), (3, 2)])
def test_single_votes_with_no_features_are_not_suspect(annotators, twice):
    rows = np.r_[np.arange(100), np.arange(twice)]
    who = np.r_[np.arange(100) % annotators, [9] * twice]
    found = labelproof.check(votes=pd.DataFrame({"id": rows, "annotator": who, "label": rows % 2}))
    assert not found.labels["suspect"][found.labels["votes"] == 1].any()
    assert any("no label can be judged" in note for note in found.summary["notes"]) == (not twice)
