from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from labelproof._util.stats.ranks import rank_correlations


@pytest.mark.parametrize(
    ("name", "measure"), [("spearman", stats.spearmanr), ("kendall", stats.kendalltau)]
)
def test_p_values_count_every_permutation_even_with_ties(name, measure):
    first, second = np.array([1, 2, 2, 4, 5.0]), np.array([3, 1, 4, 4, 9.0])
    seen = measure(first, second).statistic
    null = np.abs([measure(first, order).statistic for order in permutations(second)])
    found = rank_correlations(first, second)
    assert (found[name], found[f"{name}_p"]) == pytest.approx((seen, np.mean(null >= seen - 1e-9)))


def test_ten_models_or_more_get_the_large_sample_p_value():
    first, second = np.random.default_rng(0).normal(size=(2, 12))
    assert rank_correlations(first, second)["spearman_p"] == stats.spearmanr(first, second).pvalue


@pytest.mark.parametrize(
    ("first", "cause"), [([1, 2], "three"), ([1, 1, 1], "same"), ([1, np.nan, 2], "undefined")]
)
def test_undefined_correlations_say_why(first, cause):
    found = rank_correlations(np.array(first, float), np.arange(len(first)))
    assert found["spearman"] is found["kendall"] is None
    assert cause in found["reason"]
