"""Wild cells, such as 9999 among weights in kilograms: finding them, and limiting their harm."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labelproof._util.errors import warn
from labelproof._util.state import State
from labelproof.features.contract import Encoder
from labelproof.io.dataset import Dataset
from labelproof.io.layout import Layout

ANYTHING = -np.inf, np.inf

# The honest tails of Adult, MAGIC, WDBC, LabelMe and the PMLB tables have gaps of under 3, and
# reach under 30 times as far as their 98th percentile.
GAP, _REACH = 5, 30
_FEWEST_VALUES = 20
# In widths of the usual range: how far beyond it a cell is wild, and where it is then put.
_FENCE, _STAND_IN = 2, 0.1
_CELLS_NAMED = 5


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """The lowest and highest of a column's values, but for a few that lie far from all others.

    Values at the median do not count, so that a column of mostly zeros is judged by the rest.
    """
    if len(values) < _FEWEST_VALUES:
        return ANYTHING
    with np.errstate(over="ignore"):
        away = np.abs(values - np.median(values))
        apart = away[away > 0]
        if len(apart) < _FEWEST_VALUES:
            return ANYTHING
        most = min(len(values) // 100 + 3, len(apart) // 10)
        tail = np.sort(np.partition(apart, -most - 1)[-most - 1 :])
        wild = (tail[1:] > GAP * tail[:-1]) | (tail[1:] > _REACH * tail[0])
    usual = values[away <= tail[wild.argmax()]] if wild.any() else values
    return float(usual.min()), float(usual.max())


@dataclass(frozen=True, eq=False)
class Winsorised:
    """An encoder whose wild cells land just outside the usual range, and are named in a note.

    There they cannot dominate a gradient or a distance, and a tree still tells them apart, in case
    they mean something. `usual` (2, d) holds the ranges of the encoded dimensions.
    """

    as_given: Encoder
    usual: np.ndarray

    @property
    def layout(self) -> Layout:
        return self.as_given.layout

    def __call__(self, data: Dataset) -> np.ndarray:
        x = self.as_given(data)
        if (wild := self._wild(x)).any():
            rows, dimensions = np.nonzero(wild)
            self._name(data, rows, dimensions)
            x[rows, dimensions] = x[rows, dimensions].clip(*self._stand_ins[:, dimensions])
        return x

    def winsorise(self, x: np.ndarray) -> np.ndarray:
        """From the output of `as_given`, which is left as it is."""
        wild = self._wild(x)
        return np.where(wild, x.clip(*self._stand_ins), x) if wild.any() else x

    def state(self) -> State:
        return {**self.as_given.state(), "usual": self.usual}

    def _wild(self, x: np.ndarray) -> np.ndarray:
        return (x < self._fences[0]) | (x > self._fences[1])

    @cached_property
    def _fences(self) -> np.ndarray:
        return self._widened(_FENCE)

    @cached_property
    def _stand_ins(self) -> np.ndarray:
        return self._widened(_STAND_IN)

    def _widened(self, widths: float) -> np.ndarray:
        margin = widths * np.maximum(self.usual[1] - self.usual[0], 1)
        return (self.usual + np.stack([-margin, margin])).astype(np.float32)

    def _name(self, data: Dataset, rows: np.ndarray, dimensions: np.ndarray) -> None:
        named = []
        for at in np.argsort(data.rows[rows], kind="stable")[:_CELLS_NAMED]:
            column, value = cell_behind(data, self.layout, rows[at], dimensions[at])
            named.append(f"row {data.rows[rows[at]]} has {value:.7g} in column {column!r}")
        rest = f", and {len(rows) - len(named):,} more cells are alike" * (len(rows) > len(named))
        warn(
            f"{data.name}: {', '.join(named)}{rest}. Such a value lies far from the rest of its "
            "column, so it counts as just beyond them. If it is a slip, or stands for a missing "
            "value, correct the cell or leave it empty."
        )


def cell_behind(data: Dataset, layout: Layout, rows: Any, dimension: int) -> tuple[str, Any]:
    """The name of the column that an encoded dimension came from, and its value in `rows`."""
    if not isinstance(data.x, pd.DataFrame):
        return str(dimension + 1), np.asarray(data.x)[rows, dimension]
    position = 0 if layout.source is None else layout.source[dimension]
    return data.x.columns[position], data.x.iloc[:, position].to_numpy()[rows]
