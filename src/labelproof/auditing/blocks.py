"""Float64 arithmetic on arrays of any size and type, a block of rows at a time."""

from collections.abc import Callable, Iterator

import numpy as np

CELLS = 1 << 16  # half a megabyte of float64, which stays in a core's cache
TINY_NORM = 1e-12


def row_blocks(values: np.ndarray, at_least: int = 64) -> Iterator[slice]:
    step = max(at_least, CELLS // max(1, values.shape[1]))
    return (slice(start, start + step) for start in range(0, len(values), step))


def per_row(
    kernel: Callable[[np.ndarray], np.ndarray], values: np.ndarray, at_least: int = 64
) -> np.ndarray:
    """One figure for each row. `kernel` gets a float64 copy of a block, and may overwrite it."""
    result = np.empty(len(values))
    for rows in row_blocks(values, at_least):
        result[rows] = kernel(values[rows].astype(np.float64))
    return result


def squared_norms(h: np.ndarray) -> np.ndarray:
    return np.vecdot(h, h)


def unit(h: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1, in float64. A row of zeros stays so."""
    h = np.asarray(h, np.float64)
    return h / np.maximum(np.sqrt(squared_norms(h)), TINY_NORM)[..., None]
