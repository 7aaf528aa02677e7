"""The largest few values in each row of a matrix."""

import numpy as np


def largest(values: np.ndarray, k: int) -> np.ndarray:
    """The columns (b, k) of each row's k largest values, largest first."""
    columns = np.argpartition(values, -k, axis=1)[:, -k:]
    return pick(columns, np.argsort(-pick(values, columns), axis=1))


def pick(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, columns, axis=1)
