import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from labelproof._util.stats.paired import holm, mean_interval, wilcoxon_p


@pytest.mark.parametrize("n", [20, 100])
def test_intervals_agree_with_scipy(n):
    values = np.random.default_rng(n).exponential(size=(n, 2))
    theirs = stats.bootstrap((values,), np.mean, method="percentile", rng=1).confidence_interval
    mean, low, high = mean_interval(values)
    np.testing.assert_allclose(mean, values.mean(axis=0))
    np.testing.assert_allclose([low, high], theirs, atol=0.03 * (high - low).max())


def test_the_interval_is_seeded():
    values = np.arange(12.0) ** 2
    assert mean_interval(values, 3) == mean_interval(values, 3) != mean_interval(values, 4)


def test_wilcoxon_is_the_share_of_sign_patterns_as_extreme():
    differences = np.array([1.5, 2.0, -0.5, 3.0, 4.0, 0.0, 2.5, -1.0])
    ranks = np.arange(1, 8)
    sums = np.array([ranks @ [(mask >> i) & 1 for i in range(7)] for mask in range(128)])
    assert wilcoxon_p(differences) == pytest.approx(2 * np.mean(sums <= 1 + 2))


def test_differences_that_are_zero_but_for_rounding_give_one():
    assert wilcoxon_p(np.zeros(30)) == wilcoxon_p(np.full(30, 0.1 + 0.2 - 0.3)) == 1


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])
    assert holm([]) == []


@given(st.lists(st.floats(0, 1), min_size=1, max_size=9), st.floats(0.001, 0.999))
def test_holm_rejects_what_the_step_down_procedure_does(p_values, alpha):
    rejected = 0
    for rank, p in enumerate(sorted(p_values)):
        if p * (len(p_values) - rank) > alpha:
            break
        rejected += 1
    assert sum(p <= alpha for p in holm(p_values)) == rejected


@pytest.mark.slow
def test_with_no_effect_a_corrected_family_rejects_at_its_stated_rate():
    families = np.random.default_rng(0).standard_t(4, size=(300, 2, 60))
    rejected = [min(holm([wilcoxon_p(row) for row in family])) < 0.05 for family in families]
    assert stats.binomtest(sum(rejected), len(rejected), 0.05).pvalue > 0.01
