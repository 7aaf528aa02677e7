"""Approximate nearest neighbours from random projection trees, in time n log n.

A row far closer than all others is nearly always found. The other places are filled by rows that
are near, but seldom the nearest. An index such as HNSW spends ten times as long on those places,
which near-duplicates do not need.
"""

import math

import numpy as np

from labelproof._util.blocks import row_blocks, squared_norms
from labelproof._util.neighbors.search import nearest_others

EXACT_ROWS = 6_000
_TREES = 4
_LEAF_BITS = 7  # a leaf holds between half of 2 ** this and all of it
_LEAVES_AT_ONCE = 8
_NONE = np.iinfo(np.int64).max


def close_rows(x: np.ndarray, k: int) -> np.ndarray:
    """Up to `k` (at most 32) other rows for each row of the narrow float32 `x`, nearest first."""
    k = min(k, len(x) - 1)
    if k < 1:
        return np.empty((len(x), 0), np.intp)
    if len(x) <= EXACT_ROWS:
        return nearest_others(x, k).positions
    rng = np.random.default_rng(0)
    found = [_in_leaves(len(x), *_leaves(x, rng), k) for _ in range(_TREES)]
    positions = np.empty((len(x), k), np.intp)
    for rows in row_blocks(found[0]):
        positions[rows] = _best(np.hstack([tree[rows] for tree in found]), rows.start, k)
    return positions


def _leaves(x: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers (leaves, size), where a few rows repeat to fill the leaves, and those rows."""
    depth = math.ceil(math.log2(len(x))) - _LEAF_BITS
    order = np.resize(rng.permutation(len(x)), math.ceil(len(x) / 2**depth) * 2**depth)
    points = x.take(order, axis=0)
    for level in range(depth):
        nodes = points.reshape(2**level, -1, x.shape[1])
        count, size = nodes.shape[:2]
        ends = nodes[np.arange(count), rng.integers(size, size=(2, count))]
        along = (nodes @ (ends[0] - ends[1])[:, :, None])[..., 0]
        halves = np.argpartition(along, size // 2, axis=1) + size * np.arange(count)[:, None]
        order, points = order.take(halves.ravel()), points.take(halves.ravel(), axis=0)
    return order.reshape(2**depth, -1), points.reshape(2**depth, -1, x.shape[1])


def _in_leaves(count: int, leaves: np.ndarray, points: np.ndarray, k: int) -> np.ndarray:
    """Each row's nearest in its leaf: the position in the high bits, and the distance below."""
    found = np.empty((count, k), np.int64)
    size, low = leaves.shape[1], (1 << _LEAF_BITS) - 1
    for start in range(0, len(leaves), _LEAVES_AT_ONCE):
        rows, block = (part[start : start + _LEAVES_AT_ONCE] for part in (leaves, points))
        block = block - block[:, :1]
        norms = squared_norms(block)
        squares = block @ (-2 * block).mT
        squares += norms[:, None]
        squares += norms[:, :, None]
        squares[:, np.arange(size), np.arange(size)] = np.inf
        # Positive floats sort as their bits do, and a sort is far quicker than an argsort.
        keys = squares.view(np.int32)
        keys &= 0x7FFFFFFF & ~low
        keys |= np.arange(size, dtype=np.int32)
        keys.sort()
        keys = keys[..., :k]
        others = rows.take((keys & low) + size * np.arange(len(rows))[:, None, None])
        found[rows] = others.astype(np.int64) << 32 | keys
    return found


def _best(found: np.ndarray, first: int, k: int) -> np.ndarray:
    """The trees' finds for the rows from `first` on, without repeats or the rows themselves."""
    found.sort()
    positions = found >> 32
    keys = found << 32 | positions
    keys[:, 1:][positions[:, 1:] == positions[:, :-1]] = _NONE
    keys[positions == first + np.arange(len(found))[:, None]] = _NONE
    keys.sort()
    # In the rare case that the trees found too few, the last one found is repeated.
    return np.maximum.accumulate(np.where(keys == _NONE, 0, keys)[:, :k], axis=1) & 0xFFFFFFFF
