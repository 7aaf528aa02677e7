"""Exact nearest neighbours, by matrix products on a block of rows at a time."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from labelproof._util.blocks import in_threads, row_blocks, squared_norms, unit
from labelproof._util.neighbors.select import largest, pick
from labelproof._util.progress import progress

CELLS = 1 << 25  # products that a thread holds at once: 128 MB in float32
_PICKED_ROWS = 64  # whose products stay in the cache while neighbours are picked from them

Reduce = Callable[[slice, np.ndarray, np.ndarray], np.ndarray]


class Neighbours(NamedTuple):
    """Each query's k nearest rows, nearest first. Both have shape (n, k)."""

    positions: np.ndarray
    squared_distances: np.ndarray


def nearest(queries: np.ndarray, bank: np.ndarray, k: int) -> Neighbours:
    """The `k` rows of `bank` that are nearest to each query, at the bank's precision."""
    return _search(queries, bank, k)


def nearest_others(x: np.ndarray, k: int) -> Neighbours:
    """The `k` other rows of `x` that are nearest to each of its rows."""
    return _search(x, x, k, skip_self=True)


def nearest_apart(
    queries: np.ndarray, bank: np.ndarray, k: int, query_units: np.ndarray, bank_units: np.ndarray
) -> Neighbours:
    """As `nearest`, among the rows of other units. Places left over hold -1 and infinity."""
    found = _search(queries, bank, min(k, len(bank)), units=(query_units, bank_units))
    found.positions[np.isinf(found.squared_distances)] = -1
    spare = (0, 0), (0, max(0, k - len(bank)))
    return Neighbours(
        np.pad(found.positions, spare, constant_values=-1),
        np.pad(found.squared_distances, spare, constant_values=np.inf),
    )


def closest(queries: np.ndarray, bank: np.ndarray) -> np.ndarray:
    """The position (n,) of each query's nearest row. It is light enough to call in a loop."""
    half_norms, found = squared_norms(bank) / 2, np.empty(len(queries), np.intp)
    step = max(1, CELLS // 8 // len(bank))
    for start in range(0, len(queries), step):
        closeness = queries[start : start + step] @ bank.T
        closeness -= half_norms
        found[start : start + step] = closeness.argmax(axis=1)
    return found


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between all pairs, shape (len(a), len(b)), for sets so small that it fits in memory."""
    squares = (-2 * a) @ b.T
    squares += squared_norms(a)[:, None]
    squares += squared_norms(b)
    return np.maximum(squares, 0, out=squares)


def squared_distance_to_nearest(points: np.ndarray, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From each of `points` to the nearest of `x[rows]`, which is never copied whole."""
    squares = np.full(len(points), np.inf, points.dtype)
    step = max(1, CELLS // 8 // max(x.shape[1], len(points)))
    for start in range(0, len(rows), step):
        bank = x[rows[start : start + step]]
        np.minimum(squares, squared_norms(points - bank[closest(points, bank)]), out=squares)
    return squares


def unit_bank(features: np.ndarray) -> np.ndarray:
    """Rows of length 1 in float32, which halves a bank's memory and search time."""
    bank = np.empty(features.shape, np.float32)
    for rows in row_blocks(features):
        bank[rows] = unit(features[rows])
    return bank


def scan(
    bank: np.ndarray,
    features: np.ndarray,
    reduce: Reduce,
    prepare: Callable[[np.ndarray], np.ndarray] = unit,
) -> np.ndarray:
    """Join `reduce(rows, queries, products)` over blocks of `features`.

    `queries` (b, d) are those rows after `prepare`. `products` (b, len(bank)) may be overwritten.
    """
    step = min(max(CELLS // len(bank), 32), 1024, len(features))
    blocks = [slice(start, start + step) for start in range(0, len(features), step)]
    own = threading.local()

    def search(rows: slice) -> np.ndarray:
        if not hasattr(own, "products"):  # fresh pages for each block cost a sixth of the time
            own.products = np.empty((step, len(bank)), bank.dtype)
        queries = prepare(features[rows])
        products = np.matmul(queries.astype(bank.dtype), bank.T, out=own.products[: len(queries)])
        parts = []
        for part in row_blocks(products, _PICKED_ROWS):
            first = rows.start + part.start
            parts.append(
                reduce(slice(first, first + len(queries[part])), queries[part], products[part])
            )
        return np.concatenate(parts)

    found = []
    with progress("Finding neighbours", len(blocks)) as advance:
        for block in in_threads(search, blocks, fewest=2):
            found.append(block)
            advance(1)
    return np.concatenate(found)


def _search(
    queries: np.ndarray,
    bank: np.ndarray,
    k: int,
    skip_self: bool = False,
    units: tuple[np.ndarray, np.ndarray] | None = None,
) -> Neighbours:
    # About the median, so that an offset or one wild row does not cost the others their digits.
    centre = np.median(bank[:: 1 + len(bank) // 256], axis=0)
    # With one more column, the product itself ranks by distance.
    extended = np.empty((len(bank), bank.shape[1] + 1), bank.dtype)
    centred = np.subtract(bank, centre, out=extended[:, :-1])
    extended[:, -1] = -squared_norms(centred) / 2
    squares = np.empty((len(queries), k), bank.dtype)
    if units is not None:
        by_unit = np.argsort(units[1])
        sorted_units = units[1][by_unit]

    def prepare(block: np.ndarray) -> np.ndarray:
        return np.column_stack([block - centre, np.ones(len(block), bank.dtype)])

    def reduce(rows: slice, block: np.ndarray, closeness: np.ndarray) -> np.ndarray:
        if skip_self:
            np.fill_diagonal(closeness[:, rows], -np.inf)
        if units is not None:
            closeness[_same_unit(units[0][rows], sorted_units, by_unit)] = -np.inf
        columns = largest(closeness, k)
        squares[rows] = squared_norms(block[:, :-1])[:, None] - 2 * pick(closeness, columns)
        return columns

    positions = scan(extended, queries, reduce, prepare)
    return Neighbours(positions, np.maximum(squares, 0, out=squares))


def _same_unit(
    units: np.ndarray, sorted_units: np.ndarray, by_unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of a query and a row of the bank that share a unit, without comparing all pairs."""
    first = np.searchsorted(sorted_units, units)
    counts = np.searchsorted(sorted_units, units, side="right") - first
    places = np.arange(counts.sum()) + np.repeat(first + counts - counts.cumsum(), counts)
    return np.repeat(np.arange(len(units)), counts), by_unit[places]
