"""Spot checks, and what answers do to a diagnosis."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from labelproof.labels.annotations import Annotations, spot_order
from labelproof.labels.issues import find_issues
from labelproof.labels.spot_checks import measured_rate


def misjudged(n=3000, shift=0.0, seed=0):
    """A posterior whose log odds are `shift` too low, the labels, and the truth."""
    random = np.random.default_rng(seed)
    z, y = random.normal(-2.2, 2, n), random.integers(2, size=n)
    true, p = y ^ (random.random(n) < expit(z)), expit(z - shift)
    posterior = np.where(y[:, None] == [0, 1], 1 - p[:, None], p[:, None]).astype(np.float32)
    order = spot_order(np.arange(n), y >= 0)
    return posterior, replace(Annotations.unchecked(y), spot_order=order), true


def answered(annotations, true, rows):
    answers = annotations.answers.copy()
    answers[rows] = true[rows]
    return replace(annotations, answers=answers)


def test_scores_that_say_nothing_give_clopper_and_pearsons_interval():
    rate, *interval = measured_rate(np.full(10**6, 0.1), np.arange(100), np.arange(100) < 17)
    assert rate == pytest.approx(0.17)
    assert interval == pytest.approx(binomtest(17, 100).proportion_ci(), abs=1e-4)


@pytest.mark.parametrize("shift", [0, 3])
def test_the_interval_covers_the_truth_and_good_scores_narrow_it(shift):
    posterior, annotations, true = misjudged(shift=shift)
    wrong, p_wrong = annotations.given != true, posterior[np.arange(3000), 1 - annotations.given].astype(float)
    samples = [np.random.default_rng(seed).choice(3000, 100, replace=False) for seed in range(300)]
    _, low, high = np.transpose([measured_rate(p_wrong, one, wrong[one]) for one in samples])
    assert np.mean((low <= wrong.mean()) & (wrong.mean() <= high)) >= 0.93
    exact = binomtest(round(100 * wrong.mean()), 100).proportion_ci()
    assert np.mean(high - low) < 0.95 * (exact.high - exact.low)


def test_spot_checks_mend_a_rate_that_reads_far_too_low():
    posterior, annotations, true = misjudged(shift=3)
    checked = answered(annotations, true, annotations.spot_order <= 200)
    before, after = find_issues(posterior, annotations), find_issues(posterior, checked)
    truth = np.mean(checked.labels != true)
    assert before.noise_interval is None and before.noise_rate < truth / 3
    assert after.noise_interval[0] < truth < after.noise_interval[1]
    assert after.noise_rate == pytest.approx(truth, abs=0.04)
    assert after.suspect.sum() > 2 * before.suspect.sum()


def test_suspects_are_never_taken_for_a_sample():
    posterior, annotations, true = misjudged()
    before = find_issues(posterior, annotations)
    checked = answered(annotations, true, before.order[:200])
    after = find_issues(posterior, checked)
    assert len(checked.spot_checks) == 0 and after.noise_interval is None
    assert before.errors_left - after.errors_left == pytest.approx(checked.corrected.sum(), rel=0.2)
    wrong, rest = annotations.given != true, checked.open
    first, then = (roc_auc_score(wrong[rest], one.p_wrong[rest]) for one in (before, after))
    assert then > first - 0.005


def test_a_list_of_known_errors_does_not_make_every_label_look_wrong():
    posterior, annotations, true = misjudged()
    checked = answered(annotations, true, np.flatnonzero(annotations.given != true)[:60])
    left = np.sum(checked.labels != true)
    assert find_issues(posterior, checked).errors_left == pytest.approx(left, rel=0.15)


def test_the_sample_ends_at_the_first_row_that_is_not_checked():
    _, annotations, true = misjudged()
    places = annotations.spot_order
    checked = answered(annotations, true, (places <= 80) & (places != 51))
    assert places[checked.spot_checks].tolist() == list(range(1, 51))
    assert len(replace(checked, dropped=places == 51).spot_checks) == 79


def test_the_order_outlasts_sorting_and_new_rows():
    ids = np.array([f"case {number}" for number in range(50)], object)
    order = spot_order(ids[:40], np.ones(40, bool))
    later = spot_order(ids[::-1], np.ones(50, bool))[::-1]
    assert sorted(order) == list(range(1, 41))
    assert np.array_equal(np.argsort(order), np.argsort(later[:40]))


def test_the_cut_is_where_the_expected_f1_peaks():
    posterior, annotations, _ = misjudged(300, shift=1)
    found = find_issues(posterior, annotations)
    p = np.sort(found.p_wrong)[::-1]
    best = max(range(1, 301), key=lambda k: 2 * p[:k].sum() / (k + p.sum()))
    assert found.suspect.sum() == best and p[best - 1] < 0.5


@given(st.integers(2, 40), st.integers(2, 4), st.integers(0, 99))
def test_any_answers_leave_distributions_that_keep_them(n, classes, seed):
    random = np.random.default_rng(seed)
    y, true = random.integers(-1, classes, n), random.integers(classes, size=n)
    annotations = replace(
        Annotations.unchecked(y),
        spot_order=spot_order(np.arange(n), y >= 0),
        dropped=random.random(n) < 0.1,
    )
    annotations = answered(annotations, true, random.random(n) < 1.2 * random.random())
    found = find_issues(random.dirichlet(np.full(classes, 0.3), n).astype(np.float32), annotations)
    assert found.posterior.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert (found.p_wrong[annotations.checked] == 0).all() and not found.suspect[~annotations.unreviewed].any()
    low, high = found.noise_interval or (0, 1)
    assert 0 <= low <= found.noise_rate <= high <= 1
