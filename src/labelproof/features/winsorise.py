"""Outlying cells, such as 9999 among weights in kilograms: finding and winsorising them."""

from typing import Any

import numpy as np
import pandas as pd

from labelproof._util.errors import warn
from labelproof.io.dataset import Dataset
from labelproof.io.layout import Layout

UNBOUNDED = -np.inf, np.inf

# The natural tails of Adult, MAGIC, WDBC, LabelMe and the PMLB tables have gaps of under 3, and
# reach under 30 times as far as their 98th percentile.
GAP, _REACH = 5, 30
_MIN_VALUES = 20
# In widths of the usual range: how far beyond it a cell is outlying, and where it is then put.
_FENCE, _REPLACEMENT = 2, 0.1
_CELLS_NAMED = 5


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """Lowest and highest of a column's values, but for a few that lie far from all others.

    Values at the median do not count, so that a column of mostly zeros is judged by the rest.
    """
    if len(values) < _MIN_VALUES:
        return UNBOUNDED
    with np.errstate(over="ignore"):
        distance = np.abs(values - np.median(values))
        nonzero = distance[distance > 0]
        if len(nonzero) < _MIN_VALUES:
            return UNBOUNDED
        most = min(len(values) // 100 + 3, len(nonzero) // 10)
        tail = np.sort(np.partition(nonzero, -most - 1)[-most - 1 :])
        outlying = (tail[1:] > GAP * tail[:-1]) | (tail[1:] > _REACH * tail[0])
    usual = values[distance <= tail[outlying.argmax()]] if outlying.any() else values
    return float(usual.min()), float(usual.max())


def winsorise(x: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Move outlying cells to just outside their column's `usual` range, shape (2, d).

    There they cannot dominate a gradient or a distance, and a tree still tells them apart, in case
    they mean something. With no such cell, the result is `x` itself.
    """
    outward = np.maximum(usual[1] - usual[0], 1) * np.array([[-1], [1]])
    low, high = (usual + _FENCE * outward).astype(np.float32)
    if not (outlying := (x < low) | (x > high)).any():
        return x
    return np.where(outlying, x.clip(*(usual + _REPLACEMENT * outward).astype(np.float32)), x)


def warn_of_outlying_cells(data: Dataset, layout: Layout, outlying: np.ndarray) -> None:
    """Name the first cells that are marked in `outlying`, which has the encoded rows' shape."""
    rows, dimensions = np.nonzero(outlying)
    named = []
    for at in np.argsort(data.rows[rows], kind="stable")[:_CELLS_NAMED]:
        column, value = source_cells(data, layout, rows[at], dimensions[at])
        named.append(f"row {data.rows[rows[at]]} has {value:.7g} in column {column!r}")
    rest = f", and {len(rows) - len(named):,} more cells are alike" * (len(rows) > len(named))
    warn(
        f"{data.name}: {', '.join(named)}{rest}. Such a value lies far from the rest of its "
        "column, so it counts as just beyond them. If it is a slip, or stands for a missing "
        "value, correct the cell or leave it empty."
    )


def source_cells(data: Dataset, layout: Layout, rows: Any, dimension: int) -> tuple[str, Any]:
    """Name of the column that an encoded dimension came from, and its values in `rows`."""
    if not isinstance(data.x, pd.DataFrame):
        return str(dimension + 1), np.asarray(data.x)[rows, dimension]
    position = 0 if layout.source is None else layout.source[dimension]
    return data.x.columns[position], data.x.iloc[:, position].to_numpy()[rows]
