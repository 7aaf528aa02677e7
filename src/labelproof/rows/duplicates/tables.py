"""Duplicates in a table: by distance, and by the surprisal of two rows' agreement."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from labelproof._util.blocks import row_blocks
from labelproof._util.neighbors.forest import close_rows
from labelproof.rows.duplicates import sets
from labelproof.rows.duplicates.vectors import FARTHEST, vector_sets
from labelproof.rows.groups import distinct

MOST_COLUMNS = 64  # a wider table is compared by distance alone, as vectors are
_LEAST_SURPRISAL = 10.0
_CATEGORY_WIDTH = 16
_DENSITY_ROWS = 4
_HEAD_ROWS, _ROWS_TO_A_VALUE = 1_000, 4


def table_sets(table: pd.DataFrame) -> np.ndarray:
    """A number (n,) that duplicates and near-duplicates share."""
    if table.shape[1] > MOST_COLUMNS:
        return vector_sets(_points(table))
    codes, firsts = distinct(table)
    if len(firsts) < 2:
        return np.arange(len(table))
    table = table.drop(columns=_dependent_columns(table.take(firsts)))
    points = _points(table.take(firsts))
    places, shares = (cells[firsts] for cells in _cell_quantiles(table))
    counts = np.bincount(codes)
    own_repeats = ((counts[:, None] - 1) / len(table)).astype(np.float32)
    shares = np.maximum(shares - own_repeats, 1 / len(table))
    others = close_rows(points, sets.CANDIDATES)
    surprisal = _surprisal(places, shares, others)
    # Distance finds rows that are a little off in many cells; surprisal, far off in a few.
    links = [
        sets.distance_links(points, others, (places != places[others[:, 0]]).sum(axis=1)),
        sets.gap_links(others, surprisal, _LEAST_SURPRISAL),
    ]
    copied = _copied(counts, -np.log(shares).sum(axis=1), surprisal)
    return sets.sets_of_rows(codes, copied, np.vstack(links))


def _dependent_columns(table: pd.DataFrame) -> list[Hashable]:
    """Columns that another column determines, as a code does its name. They add no evidence."""
    start = table.head(_HEAD_ROWS)
    sizes = start.nunique(dropna=False).sort_values(ascending=False, kind="stable")
    names = sizes.index[sizes * _ROWS_TO_A_VALUE <= len(start)]
    codes = {name: distinct(table[name]) for name in names}

    def determines(name: Hashable, other: Hashable, rows: slice) -> bool:
        (own, firsts), others = codes[name], codes[other][0]
        return np.array_equal(others[firsts[own[rows]]], others[rows])

    head, whole = slice(_HEAD_ROWS), slice(None)  # the head rules out most pairs cheaply
    return [
        other
        for at, other in enumerate(names)
        if any(determines(one, other, head) and determines(one, other, whole) for one in names[:at])
    ]


def _copied(counts: np.ndarray, own: np.ndarray, surprisal: np.ndarray) -> np.ndarray:
    """Whether each distinct row's repeats are copies. `own` is the surprisal of an equal row."""
    independent = np.exp(np.log(counts.sum()) - own.astype(np.float64))
    # Far fewer repeats than chance gives: the rows were listed once each, and not drawn.
    rate = np.maximum(independent, 1e-9)
    expected = np.sum(1 - rate * np.exp(-rate) / -np.expm1(-rate))
    if (counts > 1).sum() < expected / 2 - np.sqrt(abs(expected)):
        return np.ones(len(counts), bool)
    # Where columns depend on each other, close rows tell the density better.
    nearby = min(_DENSITY_ROWS, surprisal.shape[1])
    local = nearby * np.exp(np.sort(surprisal, axis=1)[:, -nearby] - own.astype(np.float64))
    return sets.repeats_are_copies(counts, np.maximum(independent, local))


def _points(table: pd.DataFrame) -> np.ndarray:
    """Standardised numbers, and the sum of a random step of length 1 for each category."""
    rng = np.random.default_rng(0)
    numbers = [_standardised(column) for _, column in table.items() if _is_numeric(column)]
    steps = np.zeros((len(table), _CATEGORY_WIDTH * (len(numbers) < table.shape[1])), np.float32)
    for _, column in table.items():
        if not _is_numeric(column):
            codes, known = pd.factorize(column, use_na_sentinel=False)
            steps += rng.standard_normal((len(known), _CATEGORY_WIDTH), np.float32)[codes]
    return np.ascontiguousarray(np.vstack([*numbers, steps.T / _CATEGORY_WIDTH**0.5]).T)


def _standardised(column: pd.Series) -> np.ndarray:
    """Scaled by the winsorised deviation. A missing value lies below the rest."""
    values = column.to_numpy(np.float64).clip(-1e150, 1e150)
    known = values[~np.isnan(values)]
    if not len(known):
        return np.zeros(len(values), np.float32)
    low, middle, high = np.quantile(known, [0.01, 0.5, 0.99])
    unit = known.clip(low, high).std() if high > low else known.std() or 1
    values = np.where(np.isnan(values), low - unit, values)
    return ((values - middle) / unit).clip(-FARTHEST, FARTHEST).astype(np.float32)


def _cell_quantiles(table: pd.DataFrame) -> np.ndarray:
    """Each cell's place in its column, and the share of the column that equals it: (2, n, d).

    A number's place is its quantile. Categories and missing values lie at least 1 from all else.
    """
    placed = np.empty((2, *table.shape[::-1]), np.float32)
    for at, (_, column) in enumerate(table.items()):
        codes = distinct(column)[0]
        place = ((column.rank() - 0.5) / len(table)).fillna(-1) if _is_numeric(column) else codes
        placed[:, at] = place, np.bincount(codes)[codes] / len(table)
    return placed.mT


def _surprisal(places: np.ndarray, shares: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Minus the log of the chance that a row of independent cells is as close in every column."""
    surprisal = np.empty(others.shape, np.float32)
    for rows in row_blocks(places, 256):
        probs = 2 * np.abs(places[others[rows]] - places[rows, None])
        surprisal[rows] = -np.log(probs.clip(shares[rows, None], 1)).sum(axis=2)
    return surprisal


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"
