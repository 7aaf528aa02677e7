import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.utils.class_weight import compute_sample_weight

from labelproof.active.solver.ridge import BalancedRidge, Covariance

tall_and_wide = pytest.mark.parametrize("columns", [4, 40])


@tall_and_wide
def test_the_covariance_is_the_inverse_of_the_precision(columns):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(15, columns)), rng.random(15)
    x[:, 0] = 0
    expected = np.linalg.inv(np.eye(columns) + (x.T * weights) @ x)
    np.testing.assert_allclose(Covariance(x, weights).times(np.eye(columns)), expected, atol=1e-10)


@tall_and_wide
def test_scores_and_held_out_scores_agree_with_scikit_learns_refits(columns):
    x, y = np.random.default_rng(0).normal(2, size=(15, columns)), np.repeat([0, 1, 2], [9, 5, 1])
    ours, weights = BalancedRidge(x, y, 3.0), compute_sample_weight("balanced", y)

    def refit(rows):
        return Ridge(3.0).fit(x[rows], np.eye(3)[y[rows]], weights[rows])

    np.testing.assert_allclose(ours.scores(x), refit(np.arange(15)).predict(x), atol=1e-10)
    left_out = [refit(np.arange(15) != row).predict(x)[row] for row in range(15)]
    np.testing.assert_allclose(ours.held_out, left_out, atol=1e-10)
