"""Metrics against worked cases and scikit-learn, and intervals against their promised coverage."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_outputs import made_outputs
from scipy import special, stats
from sklearn import metrics

from labelproof._util.stats.intervals import Estimate, Z, wilson
from labelproof.auditing.compare.differences import DeLong
from labelproof.auditing.metrics import collapse
from labelproof.auditing.metrics.detection import (
    auroc,
    detection_figures,
    fpr95,
    fpr95_ood_positive,
)
from labelproof.auditing.metrics.predictions import (
    Predictions,
    calibration_error,
    confidence_bins,
    prediction_metrics,
    risk_areas,
)

tied_scores = st.lists(st.integers(0, 12), min_size=1, max_size=60)


def figures(inside, *outside):
    ordered = [np.sort(np.array(one, float)) for one in (inside, *outside)]
    return detection_figures(ordered[0], ordered[1:], seed=0)


def predictions_of(confidence, correct):
    c, zeros = np.array(confidence), np.zeros(len(correct), int)
    return Predictions(zeros, 1 - np.array(correct, int), c, np.log((1 - c) / c), zeros, zeros)


def test_ties():
    found = figures([1, 2, 2, 3], [2, 3, 4])
    assert found["auroc"] == pytest.approx(19 / 24)
    assert ((found["auroc"] - found["auroc_interval"][0]) / Z) ** 2 == pytest.approx(29 / 864)
    assert found["auroc_interval"][1] == 1
    assert found["aupr_out"] == pytest.approx(13 / 18)
    aurc, augrc = risk_areas(np.array([1.0, 2, 2, 3, 2, 3, 4]), np.arange(7) > 3)
    assert (aurc.value, augrc.value) == pytest.approx((75 / 392, 1 / 7))


def test_both_conventions_of_fpr95():
    found = figures(range(1, 21), [2, 10, 18, 19, 19.5, 21, 22, 23, 24, 25])
    assert (found["fpr95"], found["fpr95_ood_positive"], found["auroc"]) == (0.4, 0.95, 0.83)
    found = figures(range(1, 101), [50.5] * 10 + [200] * 90)
    assert (found["fpr95"], found["fpr95_ood_positive"]) == (0.1, 0.5)


def test_equal_scores_are_chance():
    found = figures([7] * 90, [7] * 10)
    assert (found["auroc"], found["aupr_in"], found["aupr_out"]) == pytest.approx((0.5, 0.9, 0.1))
    assert (found["aupr_in_chance"], found["aupr_out_chance"]) == (0.9, 0.1)


def test_a_reversed_score_is_not_flipped_and_perfect_separation_is_flagged():
    assert figures([3, 4], [1, 2])["auroc"] == 0
    perfect = figures(range(40), range(100, 140))
    assert "understates" in perfect["auroc_reason"]
    assert perfect["fpr95"] == 0 < perfect["fpr95_interval"][1]
    assert figures([1], [2])["auroc_interval"] is None


@given(tied_scores, tied_scores)
def test_detection_agrees_with_scikit_learn(inside, outside):
    truth, values = np.arange(len(inside + outside)) >= len(inside), np.array(inside + outside)

    def fpr(positive, score):
        false, true, _ = metrics.roc_curve(positive, score, drop_intermediate=False)
        return false[np.argmax(true >= 0.95)]

    expected = {
        "auroc": metrics.roc_auc_score(truth, values),
        "aupr_out": metrics.average_precision_score(truth, values),
        "aupr_in": metrics.average_precision_score(~truth, -values),
        "fpr95": fpr(~truth, -values),
        "fpr95_ood_positive": fpr(truth, values),
    }
    found = figures(inside, outside)
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-12)


@given(tied_scores, tied_scores, tied_scores)
def test_several_sets_count_equally_whatever_their_size(inside, first, second):
    both, each = figures(inside, first, second), [figures(inside, one) for one in (first, second)]
    for key in ("auroc", "fpr95", "fpr95_ood_positive", "aupr_in", "aupr_out"):
        assert both[key] == pytest.approx((each[0][key] + each[1][key]) / 2)


@given(tied_scores, tied_scores)
def test_augrc_follows_from_accuracy_and_auroc(right, wrong):
    accuracy = len(right) / len(right + wrong)
    _, augrc = risk_areas(
        np.array(right + wrong, float), np.arange(len(right + wrong)) >= len(right)
    )
    missed = 1 - figures(right, wrong)["auroc"]
    assert augrc.value == pytest.approx(
        missed * accuracy * (1 - accuracy) + (1 - accuracy) ** 2 / 2
    )


def test_predictions_agree_with_scikit_learn():
    test = made_outputs(500)
    probs = special.softmax(test.logits, axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(test.y, probs.argmax(axis=1)),
        "nll": metrics.log_loss(test.y, probs),
        "brier": np.mean(np.sum((probs - np.eye(4)[test.y]) ** 2, axis=1)),
    }
    found = prediction_metrics(Predictions.of(test), seed=0)
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-12)


def test_ece_bins_are_closed_on_the_right():
    confidence = np.array([1, 1, 0.95, 0.6, 0.62, 0.4])
    assert confidence_bins(confidence).tolist() == [14, 14, 14, 8, 9, 5]
    assert confidence_bins(np.zeros(1)).tolist() == [0]
    found = calibration_error(confidence, np.array([1, 0, 1, 1, 0, 0], bool), 0)
    assert found.value == pytest.approx(0.395)


@pytest.mark.parametrize("count", [0, 3, 20])
def test_wilsons_ends_are_two_standard_errors_from_the_share(count):
    ends = np.array(wilson(count, 20).interval)
    assert np.abs(ends - count / 20) == pytest.approx(Z * np.sqrt(ends * (1 - ends) / 20))


def test_taxonomy():
    predictions = predictions_of(
        [0.99, 0.95, 0.9, 0.8, 0.8, 0.6, 0.5, 0.4], [1, 1, 0, 1, 1, 1, 0, 0]
    )
    inside, ood = np.array([1.0, 2, 3, 4, 5, 6, 7, 9]), np.array([5.0, 7, 8, 10])
    found = collapse.diagnose(predictions, inside, ood, 0)
    groups = [found["groups"][name] for name in collapse.GROUPS]
    assert [group["rows"] for group in groups] == [4, 1, 1, 2]
    assert [group["share"] for group in groups] == [0.5, 0.125, 0.125, 0.25]
    assert [group["auroc"] for group in groups] == [0.96875, 0.75, 1, 0.4375]
    names = "correct_auroc wrong_auroc r_collapse c_score m_collapse low_share_of_wrong"
    assert [found[key] for key in names.split()] == pytest.approx(
        [0.925, 0.625, 12 / 17, 2 / 3, 0.25, 2 / 3]
    )
    assert collapse.diagnose(predictions, np.exp(inside), np.exp(ood), 0) == found


@given(tied_scores, tied_scores)
def test_overlap_is_one_less_the_one_sided_kolmogorov_distance(wrong, ood):
    gaps = [np.mean(np.array(wrong) <= t) - np.mean(np.array(ood) <= t) for t in range(13)]
    assert collapse.c_score(np.sort(wrong), np.sort(ood)).value == pytest.approx(1 - max(gaps))


def test_no_separation_is_lost_where_there_was_none():
    same = np.arange(50.0)
    assert collapse.r_collapse(same, same, same).value is None


def normals(rng, n, *means):
    return [np.sort(rng.normal(mean, size=n)) for mean in means]


def risks(rng, n):
    uncertainty = rng.random(n)
    return risk_areas(uncertainty, rng.random(n) < 0.1 + 0.4 * uncertainty)


def ece(rng, n, excess):
    confidence = rng.uniform(0.4, 1, n)
    return calibration_error(confidence, rng.random(n) < confidence - excess, 0)


def gain(rng, n):
    inside, ood = rng.normal(size=(2, 2, n))
    old = DeLong.of(inside[0], [ood[0] + 1])
    change = DeLong.of(inside.T @ [0.8, 0.6], [ood.T @ [0.8, 0.6] + 1.2]).change_from(old)
    return Estimate(change["difference"], change["difference_interval"])


def area(shift):
    return stats.norm.cdf(np.divide(shift, np.sqrt(2)))


MISSED = stats.norm.cdf(stats.norm.ppf(0.95) - np.array([1, 2])).mean()
ESTIMATES = {
    "auroc": (lambda rng: auroc(*normals(rng, 300, 0, 1, 2)), area([1, 2]).mean()),
    "fpr95": (lambda rng: fpr95(*normals(rng, 300, 0, 1, 2), seed=0), MISSED),
    "fpr95 of OOD": (lambda rng: fpr95_ood_positive(*normals(rng, 300, 0, 1, 2), seed=0), MISSED),
    "aurc": (lambda rng: risks(rng, 500)[0], 0.2),
    "augrc": (lambda rng: risks(rng, 500)[1], 0.05 + 0.2 / 3),
    "ece of a calibrated model": (lambda rng: ece(rng, 500, 0), 0),
    "ece of an overconfident one": (lambda rng: ece(rng, 2000, 0.2), 0.2),
    "r_collapse": (
        lambda rng: collapse.r_collapse(*normals(rng, 300, 0, 1.5, 2)),
        1 - (area(0.5) - 0.5) / (area(2) - 0.5),
    ),
    "c_score": (lambda rng: collapse.c_score(*normals(rng, 500, 0, 1)), 2 * stats.norm.cdf(-0.5)),
    "m_collapse": (
        lambda rng: collapse.m_collapse(
            *normals(rng, rng.binomial(1000, 0.2), 0), *normals(rng, 300, 0.5), 1000, 0
        ),
        0.2 * stats.norm.sf(0.5),
    ),
    "paired auroc": (lambda rng: gain(rng, 300), area(1.2) - area(1)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ESTIMATES)
def test_intervals_hold_the_truth_about_95_times_in_100(name):
    estimate, truth = ESTIMATES[name]
    rng = np.random.default_rng(0)
    low, high = np.array([estimate(rng).interval for _ in range(300)]).T
    assert 0.91 <= np.mean((low <= truth) & (truth <= high)) <= 0.995
