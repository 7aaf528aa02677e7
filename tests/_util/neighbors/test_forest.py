import numpy as np

from labelproof._util.neighbors.forest import EXACT_ROWS, close_rows


def test_the_forest_finds_each_rows_twin_and_never_the_row_itself():
    rng = np.random.default_rng(0)
    half = EXACT_ROWS // 2 + 37
    x = np.tile(rng.standard_normal((half, 20), np.float32), (2, 1))
    x += 0.02 * rng.standard_normal(x.shape, np.float32)
    found, rows = close_rows(x, 8), np.arange(2 * half)
    assert (found[:, 0] == (rows + half) % len(x)).mean() > 0.99
    assert (np.diff(np.sort(np.column_stack([rows, found])), axis=1) > 0).all()
