"""Each class's figures, and what the findings make of them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import labelproof
from labelproof.auditing.metrics.predictions import Predictions, class_metrics
from labelproof.auditing.outputs import Outputs
from labelproof.report.audit.page import findings

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def outputs(counts):
    """`counts[i][j]` rows of class i are predicted as j."""
    y, predicted = (
        np.repeat(one.ravel(), np.ravel(counts)) for one in np.indices(np.shape(counts))
    )
    return 3 * np.eye(len(counts))[predicted], y


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 3)), max_size=40))
def test_the_figures_are_scikit_learns(pairs):
    y, predicted = np.array([(0, 1), *pairs]).T
    found = class_metrics(Predictions.of(Outputs(np.eye(4)[predicted], y)), list("abcd"))
    y, predicted = y[y >= 0], predicted[y >= 0]
    precision, recall, _, rows = metrics.precision_recall_fscore_support(
        y, predicted, labels=range(4), zero_division=np.nan
    )
    for name, expected in {"precision": precision, "recall": recall, "rows": rows}.items():
        ours = np.array([one[name] for one in found["per_class"].values()], float)
        np.testing.assert_allclose(ours, expected)
    assert found["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(y, predicted)
    )
    assert found["majority_accuracy"] == max(np.mean(y == label) for label in y)


@pytest.mark.slow
def test_the_interval_of_balanced_accuracy_covers_the_truth():
    rng, y, recalls = np.random.default_rng(0), np.repeat([0, 1], [200, 8]), np.array([0.97, 0.8])
    covered = []
    for _ in range(300):
        predicted = np.where(rng.random(len(y)) < recalls[y], y, 1 - y)
        found = class_metrics(Predictions.of(Outputs(np.eye(2)[predicted], y)), [0, 1])
        low, high = found["balanced_accuracy_interval"]
        covered.append(low <= recalls.mean() <= high)
    assert 0.92 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([[1150, 2], [29, 19]], ["barely beats", "'1' (40% of 48 rows)"]),
        ([[96, 0], [4, 0]], ["no better than", "'1' (0% of 4 rows)"]),
        ([[960, 0], [3, 37]], []),
        ([[45, 5], [6, 44]], []),
    ],
)
def test_the_findings_say_when_accuracy_misleads(counts, expected):
    text = " ".join(findings(labelproof.audit(outputs(counts)).summary))
    assert "the largest class" in text and "Balanced accuracy" in text
    assert all(words in text for words in expected)
    assert ("guessing" in text) == ("Recall is poor" in text) == bool(expected)


@pytest.mark.slow
def test_an_audit_stored_without_them_gains_them_and_keeps_its_list_of_classes(tmp_path):
    names = ["common", "<b>rare"]
    result = labelproof.audit(outputs([[90, 2], [5, 3]]), classes=names, out=tmp_path)
    assert result.classes.loc["<b>rare"].to_dict() == {"rows": 8, "precision": 0.6, "recall": 0.375}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<b>37.5%</b>" in page and "<b>rare" not in page

    stored = json.loads((tmp_path / "audit.json").read_bytes())
    assert stored["classes"] == names
    released = {key: stored[key] for key in list(stored)[: list(stored).index("notes") + 1]}
    assert "per_class" not in released
    (tmp_path / "audit.json").write_text(json.dumps(released))
    assert labelproof.Audit.load(tmp_path).summary == stored
