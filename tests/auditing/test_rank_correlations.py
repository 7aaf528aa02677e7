from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from labelproof.auditing.compare.differences import rank_correlations


@pytest.mark.parametrize(
    ("name", "measure"), [("spearman", stats.spearmanr), ("kendall", stats.kendalltau)]
)
def test_p_values_count_every_permutation_even_with_ties(name, measure):
    first, second = np.array([1, 2, 2, 4, 5.0]), np.array([3, 1, 4, 4, 9.0])
    seen = measure(first, second).statistic
    null = np.abs([measure(first, order).statistic for order in permutations(second)])
    found = rank_correlations(first, second)
    assert (found[name], found[f"{name}_p"]) == pytest.approx((seen, np.mean(null >= seen - 1e-9)))


def test_many_models_get_a_sampled_p_value_near_the_exact_one():
    first, second = np.random.default_rng(0).normal(size=(2, 12))
    exact = stats.kendalltau(first, second, method="exact").pvalue
    assert rank_correlations(first, second)["kendall_p"] == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize("first", [[1, 2], [1, 1, 1], [1, np.nan, 2]])
def test_undefined_correlations_say_why(first):
    found = rank_correlations(np.array(first, float), np.arange(len(first)))
    assert found["spearman"] is found["kendall"] is None
    assert "three or more models" in found["reason"]
