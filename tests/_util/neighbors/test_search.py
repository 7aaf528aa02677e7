import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from labelproof._util.neighbors import search
from labelproof._util.neighbors.search import largest


@given(st.integers(1, 3000), st.integers(1, 12), st.integers(2, 10**6))
def test_largest_finds_the_largest_values_with_any_ties(width, k, levels):
    values = np.random.default_rng(width).integers(levels, size=(3, width)).astype(np.float32)
    columns = largest(values, min(k, width))
    assert np.array_equal(np.take_along_axis(values, columns, 1), -np.sort(-values)[:, :k])
    assert all(len(set(row)) == len(row) for row in columns)


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neighbours_are_those_of_the_whole_distance_matrix(dtype, offset):
    x = (np.random.default_rng(0).normal(size=(330, 7)) + offset).astype(dtype)
    x[5] = 1e6
    apart = cdist(x, x, "sqeuclidean")
    np.fill_diagonal(apart, np.inf)
    found = search.nearest_others(x, 6)
    ordinary = np.arange(len(x)) != 5
    assert np.array_equal(found.positions[ordinary], apart.argsort()[ordinary, :6])
    assert found.squared_distances == pytest.approx(np.sort(apart)[:, :6], rel=1e-4, abs=1e-4)
    across = search.nearest(x[200:], x[:200], 3)
    assert np.array_equal(across.positions, apart[200:, :200].argsort()[:, :3])


def test_the_closest_row_and_its_distance(monkeypatch):
    monkeypatch.setattr(search, "BLOCK_SIZE", 4000)
    points, x = np.split(np.random.default_rng(1).normal(size=(400, 5)), [90])
    rows, apart = np.arange(0, 310, 2), cdist(points, x, "sqeuclidean")
    assert np.array_equal(search.closest(points, x), apart.argmin(axis=1))
    assert search.squared_distances(points, x) == pytest.approx(apart)
    found = search.squared_distance_to_nearest(points, x, rows)
    assert found == pytest.approx(apart[:, rows].min(axis=1))
    assert np.isinf(search.squared_distance_to_nearest(points, x, rows[:0])).all()
