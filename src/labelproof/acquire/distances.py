"""Squared Euclidean distances, by matrix products."""

import numpy as np

_DISTANCES_AT_ONCE = 1 << 22


def squared_lengths(x: np.ndarray) -> np.ndarray:
    return np.einsum("nd,nd->n", x, x)


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Shape (len(a), len(b))."""
    squares = (-2 * a) @ b.T
    squares += squared_lengths(a)[:, None]
    squares += squared_lengths(b)
    return np.maximum(squares, 0, out=squares)


def squared_distance_to_nearest(points: np.ndarray, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From each of `points` to the nearest of `x[rows]`, in bounded memory. Infinite if none."""
    nearest = np.full(len(points), np.inf, points.dtype)
    step = max(1, _DISTANCES_AT_ONCE // len(points))
    for start in range(0, len(rows), step):
        block = squared_distances(x[rows[start : start + step]], points)
        np.minimum(nearest, block.min(axis=0), out=nearest)
    return nearest
