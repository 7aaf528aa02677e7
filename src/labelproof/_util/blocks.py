"""Float64 arithmetic on arrays of any size and type, a block of rows at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

BLOCK_SIZE = 1 << 16  # half a megabyte of float64, which stays in a core's cache
PRODUCT_ROWS = 1024  # enough for a matrix product to run at full speed
TINY_NORM = 1e-12
_MOST_THREADS = 8


def row_blocks(values: np.ndarray, at_least: int = 64) -> list[slice]:
    step = max(at_least, BLOCK_SIZE // max(1, values.shape[1]))
    return [slice(start, start + step) for start in range(0, len(values), step)]


def in_threads(work: Callable[[slice], T], blocks: list[slice], fewest: int = 16) -> Iterator[T]:
    """`work` on each block, in order, on as many threads as BLAS may use.

    BLAS alone would run only the products in parallel, and not the steps between them.
    """
    limits = [one["num_threads"] for one in _blas().info()] if len(blocks) >= fewest else []
    if (threads := min(limits, default=1)) == 1:
        yield from map(work, blocks)
        return
    with _blas().limit(limits=1), ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
        yield from pool.map(work, blocks)


def per_row(
    kernel: Callable[[np.ndarray], np.ndarray], values: np.ndarray, at_least: int = 256
) -> np.ndarray:
    """One figure for each row. `kernel` gets a float64 copy of a block, and may overwrite it."""
    blocks = row_blocks(values, at_least)
    parts = in_threads(lambda rows: kernel(values[rows].astype(np.float64)), blocks)
    return np.concatenate([np.empty(0), *parts])


def scatter(rows_of: Callable[[slice], np.ndarray], values: np.ndarray) -> np.ndarray:
    """The sum (d, d) of the outer products of `rows_of(block)`, over the blocks of `values`."""

    def product(block: slice) -> np.ndarray:
        rows = rows_of(block)
        return rows.T @ rows

    return sum(in_threads(product, row_blocks(values, 2 * PRODUCT_ROWS)), np.zeros(1))


def squared_norms(h: np.ndarray) -> np.ndarray:
    return np.vecdot(h, h)


def unit(h: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1, in float64. A row of zeros stays so."""
    h = np.asarray(h, np.float64)
    return h / np.maximum(np.sqrt(squared_norms(h)), TINY_NORM)[..., None]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
