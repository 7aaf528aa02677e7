"""Exact nearest neighbours by Euclidean distance, and blockwise cosine similarities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from labelproof._util.blocks import in_threads, row_blocks, squared_norms, unit
from labelproof._util.progress import track

BLOCK_SIZE = 1 << 23  # products that a thread holds at once


class Neighbours(NamedTuple):
    """Each query's k nearest rows, nearest first. Both have shape (n, k)."""

    positions: np.ndarray
    squared_distances: np.ndarray


def nearest(queries: np.ndarray | None, bank: np.ndarray, k: int) -> Neighbours:
    """The `k` rows of `bank` nearest to each query, or with None to each other row of `bank`."""
    from sklearn.neighbors import NearestNeighbors  # `predict` uses this module without it

    search = NearestNeighbors(n_neighbors=k, algorithm="brute", metric="sqeuclidean")
    squares, positions = search.fit(bank).kneighbors(queries)
    return Neighbours(positions, squares.astype(bank.dtype))


def nearest_others(x: np.ndarray, k: int) -> Neighbours:
    return nearest(None, x, k)


def closest(queries: np.ndarray, bank: np.ndarray) -> np.ndarray:
    """The position (n,) of each query's nearest row. It is light enough to call in a loop."""
    half_norms, found = squared_norms(bank) / 2, np.empty(len(queries), np.intp)
    step = max(1, BLOCK_SIZE // len(bank))
    for start in range(0, len(queries), step):
        closeness = queries[start : start + step] @ bank.T
        closeness -= half_norms
        found[start : start + step] = closeness.argmax(axis=1)
    return found


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between all pairs, shape (len(a), len(b)), at the inputs' own precision."""
    squares = (-2 * a) @ b.T
    squares += squared_norms(a)[:, None]
    squares += squared_norms(b)
    return np.maximum(squares, 0, out=squares)


def squared_distance_to_nearest(points: np.ndarray, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From each of `points` to the nearest of `x[rows]`, which is never copied whole."""
    squares = np.full(len(points), np.inf, points.dtype)
    step = max(1, BLOCK_SIZE // max(x.shape[1], len(points)))
    for start in range(0, len(rows), step):
        bank = x[rows[start : start + step]]
        np.minimum(squares, squared_norms(points - bank[closest(points, bank)]), out=squares)
    return squares


def largest(values: np.ndarray, k: int) -> np.ndarray:
    """The columns (b, k) of each row's k largest values, largest first."""
    columns = np.argpartition(values, -k, axis=1)[:, -k:]
    order = np.argsort(-np.take_along_axis(values, columns, axis=1), axis=1)
    return np.take_along_axis(columns, order, axis=1)


def unit_bank(features: np.ndarray) -> np.ndarray:
    """Rows of length 1 in float32, which halves a bank's memory and search time."""
    bank = np.empty(features.shape, np.float32)
    for rows in row_blocks(features):
        bank[rows] = unit(features[rows])
    return bank


def scan(bank: np.ndarray, features: np.ndarray, reduce: Callable[..., np.ndarray]) -> np.ndarray:
    """Join `reduce(rows, unit_queries, cosines)` over blocks of `features`, for a `unit_bank`."""
    step = int(np.clip(BLOCK_SIZE // len(bank), 128, 1024))
    blocks = [slice(start, start + step) for start in range(0, len(features), step)]

    def search(rows: slice) -> np.ndarray:
        queries = unit(features[rows])
        return reduce(rows, queries, queries.astype(bank.dtype) @ bank.T)

    found = zip(track(blocks, "Finding neighbours"), in_threads(search, blocks, 2), strict=True)
    return np.concatenate([block for _, block in found])
