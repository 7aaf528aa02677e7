"""The largest few values in each row of a wide matrix."""

import math

import numpy as np


def largest(values: np.ndarray, k: int) -> np.ndarray:
    """The columns (b, k) of each row's k largest values, largest first."""
    if k == 1:
        return values.argmax(axis=1)[:, None]
    rows, width = values.shape
    fold = min(16, math.isqrt(width // k))
    groups = width // fold
    if fold < 4:
        columns = np.argpartition(values, width - k, axis=1)[:, width - k :]
    else:
        # The k largest values lie in the k groups with the largest maxima, or in the remainder.
        folded = values[:, : groups * fold].reshape(rows, fold, groups).max(axis=1)
        members = largest(folded, k)[:, :, None] + groups * np.arange(fold)
        remainder = np.tile(np.arange(groups * fold, width), (rows, 1))
        candidates = np.hstack([members.reshape(rows, -1), remainder])
        best = np.argpartition(pick(values, candidates), -k, axis=1)[:, -k:]
        columns = pick(candidates, best)
    return pick(columns, np.argsort(-pick(values, columns), axis=1))


def pick(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`take_along_axis` on rows, by flat positions, which is several times faster."""
    return values.take(columns + values.shape[1] * np.arange(len(values))[:, None])
