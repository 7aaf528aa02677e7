"""Exact nearest neighbours by cosine, a block of rows at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import ThreadpoolController

from labelproof.auditing.blocks import row_blocks, unit
from labelproof.core.progress import progress

CELLS = 1 << 24  # similarities that a thread holds at once: 64 MB
_FOLD = 16


def unit_bank(features: np.ndarray) -> np.ndarray:
    """Rows of length 1 in float32, which halves a bank's memory and search time."""
    bank = np.empty(features.shape, np.float32)
    for rows in row_blocks(features):
        bank[rows] = unit(features[rows])
    return bank


def scan(
    bank: np.ndarray,
    features: np.ndarray,
    reduce: Callable[[slice, np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Join `reduce(rows, queries, cosines)` over blocks of `features`.

    `queries` (b, d) are those rows at length 1. `cosines` (b, len(bank)) may be overwritten.
    """
    step = min(max(CELLS // len(bank), 32), 1024)
    blocks = [slice(start, start + step) for start in range(0, len(features), step)]

    def search(rows: slice) -> np.ndarray:
        queries = unit(features[rows])
        return reduce(rows, queries, queries.astype(np.float32) @ bank.T)

    if len(blocks) == 1:
        return search(blocks[0])
    # A block for each thread, so that picking the neighbours is as parallel as the product.
    blas = ThreadpoolController().select(user_api="blas")
    threads = min((library["num_threads"] for library in blas.info()), default=1)
    found = []
    with (
        blas.limit(limits=1),
        ThreadPoolExecutor(min(threads, 8)) as pool,
        progress("Finding neighbours", len(blocks)) as advance,
    ):
        for block in pool.map(search, blocks):
            found.append(block)
            advance(1)
    return np.concatenate(found)


def largest(values: np.ndarray, k: int) -> np.ndarray:
    """The columns (b, k) of each row's k largest values, largest first."""
    rows, width = values.shape
    groups = width // _FOLD
    if groups < 4 * k:
        columns = np.argpartition(values, width - k, axis=1)[:, width - k :]
    else:
        # The k largest values lie in the k groups with the largest maxima, or in the remainder.
        folded = values[:, : groups * _FOLD].reshape(rows, _FOLD, groups).max(axis=1)
        members = largest(folded, k)[:, :, None] + groups * np.arange(_FOLD)
        remainder = np.tile(np.arange(groups * _FOLD, width), (rows, 1))
        candidates = np.hstack([members.reshape(rows, -1), remainder])
        best = np.argpartition(pick(values, candidates), -k, axis=1)[:, -k:]
        columns = pick(candidates, best)
    return pick(columns, np.argsort(-pick(values, columns), axis=1))


def pick(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`take_along_axis` on rows, by flat positions, which is several times faster."""
    return values.take(columns + values.shape[1] * np.arange(len(values))[:, None])


def nearest_others(features: np.ndarray, k: int) -> np.ndarray:
    """Positions (n, k) of each row's nearest other rows."""

    def reduce(rows: slice, _: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        np.fill_diagonal(cosines[:, rows], -np.inf)
        return largest(cosines, k)

    return scan(unit_bank(features), features, reduce)
