import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from labelproof.auditing.decisions.thresholds import (
    Calibration,
    Thresholds,
    certified_thresholds,
    conformal_threshold,
    error_bound,
    estimated_thresholds,
    rows_needed,
)


@pytest.mark.parametrize(
    ("n", "rate", "expected"), [(39, 0.05, 38), (19, 0.05, 19), (18, 0.05, None), (9, 0.7, 3)]
)
def test_conformal_rank_is_exact(n, rate, expected):
    assert conformal_threshold(np.arange(1.0, n + 1), rate) == expected


def test_rows_needed():
    assert (rows_needed(0.05), rows_needed(0.01)) == (19, 99)


def test_a_score_at_the_threshold_is_kept_and_novelty_outranks_uncertainty():
    rule = Thresholds(38.0, 0.0, 0.05, 0.05, False, None, 39, True)
    decided = rule.decide(np.array([38, 38, 38.5, 38.5]), np.array([0, 0.1, -9, 9]))
    assert decided.tolist() == ["accept", "review", "reject", "reject"]


def test_new_rows_are_rejected_at_the_stated_rate():
    scores = np.random.default_rng(0).exponential(size=(4000, 100))
    rejected = np.mean([row[0] > conformal_threshold(row[1:], 0.05) for row in scores])
    assert rejected == pytest.approx(0.05, abs=0.01)


def test_error_bound_agrees_with_scipy():
    bounds = error_bound(np.array([2, 5, 0]), np.array([200, 5, 0]), 0.05 / 20)
    exact = stats.binomtest(2, 200, alternative="less").proportion_ci(1 - 0.05 / 20).high
    assert bounds == pytest.approx([exact, 1, 1])
    assert exact == pytest.approx(0.049607, abs=1e-6)


def calibrated_rows(random, n, flipped=0.0, checked=True):
    p_error = random.uniform(0, 0.45, n) ** 2
    wrong = (random.random(n) < p_error) | (random.random(n) < flipped)
    return Calibration(random.normal(size=n), logit(p_error), wrong, np.full(n, checked))


def true_error(rule, rows):
    return expit(rows.uncertainty)[rule.decide(rows.novelty, rows.uncertainty) == "accept"].mean()


def test_the_certified_error_holds():
    random = np.random.default_rng(0)
    future = calibrated_rows(random, 20_000)
    rules = [certified_thresholds(calibrated_rows(random, 3000), 0.05, 0.05) for _ in range(60)]
    assert all(rule.doubt is not None for rule in rules)
    assert np.mean([true_error(rule, future) > 0.05 for rule in rules]) <= 0.05


def test_the_estimate_meets_the_limit():
    random = np.random.default_rng(0)
    estimated = estimated_thresholds(calibrated_rows(random, 30_000), 0.05, 0.05)
    assert true_error(estimated, calibrated_rows(random, 20_000)) == pytest.approx(0.05, abs=0.005)


def test_too_many_errors_certify_nothing():
    rows = calibrated_rows(np.random.default_rng(0), 3000, flipped=0.3)
    refused = certified_thresholds(rows, 0.05, 0.05)
    assert refused.doubt is None and refused.error > 0.3
    assert "accept" not in refused.decide(rows.novelty, rows.uncertainty)


@pytest.mark.parametrize("rule", [estimated_thresholds, certified_thresholds])
def test_unchecked_rows_set_only_the_reject_threshold(rule):
    rows = calibrated_rows(np.random.default_rng(0), 3000, checked=False)
    found = rule(rows, 0.05, 0.05)
    assert not found.measured and found.novelty == pytest.approx(1.645, abs=0.1)
    assert set(found.decide(rows.novelty, np.full(3000, -np.inf))) == {"review", "reject"}


def test_a_toss_up_is_reviewed_however_rare_errors_are():
    rows = Calibration(np.zeros(50), np.full(50, -9.0), np.zeros(50, bool), np.ones(50, bool))
    rule = estimated_thresholds(rows, 0.05, 0.05)
    assert rule.decide(np.zeros(2), np.array([-2.0, -0.1])).tolist() == ["accept", "review"]
