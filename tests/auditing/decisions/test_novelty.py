import numpy as np
import pytest
from scipy.spatial.distance import cdist

from labelproof.auditing.decisions.novelty import NearestPrototype, Novelty
from labelproof.auditing.outputs import Outputs

CENTRES = 6 * np.eye(3, 5, dtype=np.float32)


def draw(n, seed):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n)
    return (CENTRES[y] + random.normal(size=(n, 5))).astype(np.float32), y


def outputs(x, y=None):
    """A linear model that ignores the last two columns, and grows surer with distance."""
    return Outputs(x[:, :3], y=y, features=x[:, :3])


@pytest.fixture(scope="module")
def novelty():
    x, y = draw(600, 0)
    return Novelty.fit(x, outputs(x, y))


def test_ordinary_rows_score_near_zero(novelty):
    x, _ = draw(500, 1)
    assert abs(novelty(x, outputs(x)).mean()) < 0.3


def test_a_shift_that_the_model_ignores_is_still_novel(novelty):
    x, _ = draw(500, 1)
    shifted = x + np.float32([0, 0, 0, 5, 5])
    assert np.median(novelty(shifted, outputs(shifted))) > np.quantile(novelty(x, outputs(x)), 0.99)


@pytest.mark.parametrize("value", [40, -40, 1e12])
def test_a_row_far_out_of_range_beats_every_threshold_however_confident(novelty, value):
    x = np.float32([[value, 0, 0, 0, 0]])
    assert Novelty.MAX_IN_RANGE < novelty(x, outputs(x))[0] < np.inf


def test_prototype_distance_agrees_with_scipy():
    x, y = draw(300, 0)
    score = NearestPrototype.fit(Outputs(x, y=y, features=x))
    new, _ = draw(50, 1)
    expected = cdist(new, score.centres, "sqeuclidean").min(axis=1)
    assert score(Outputs(new, features=new)) == pytest.approx(expected)


def test_identical_rows_give_a_finite_score():
    x, y = np.ones((20, 5), np.float32), np.arange(20) % 2
    assert np.isfinite(Novelty.fit(x, outputs(x, y))(x, outputs(x))).all()
