"""Tables to vectors: standardised numbers, missing indicators, one-hot categories, and text."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, warn
from labelproof._util.options import option
from labelproof._util.state import State
from labelproof.features.scaling import scaled, unit_for, usual_ranges, within
from labelproof.features.winsorise import ANYTHING
from labelproof.io.dataset import Dataset
from labelproof.io.layout import Layout
from labelproof.io.limits import MOST_COLUMNS

MOST_CATEGORIES = 128
"""Indicators for one column. Rarer categories share one more."""

_FEWEST_CATEGORIES = 16
_RARE = 0.05  # with more rows than this outside the known categories, one more is no surprise
_INDICATOR_CELLS = 200_000_000  # a very long table gets fewer indicators, so that it fits in memory


class ColumnEncoder(Protocol):
    @property
    def width(self) -> int: ...

    def __call__(self, column: pd.Series) -> np.ndarray: ...

    def state(self) -> State: ...


@dataclass(frozen=True)
class Numbers:
    """A missing value is the mean, and sets an indicator if training had missing values too.

    Values outside the `usual` range count for neither `mean` nor `unit`.
    """

    mean: float
    unit: float
    indicator: bool
    usual: tuple[float, float] = ANYTHING

    @classmethod
    def fit(cls, column: pd.Series) -> "Numbers":
        given = column.to_numpy(np.float64)
        given = given[~np.isnan(given)]
        if not len(given):
            return cls(0.0, 1.0, indicator=True)
        low, high = usual_ranges(given[:, None])[:, 0].tolist()
        values = within(given, low, high)
        size = np.abs(values).max() or 1.0  # keeps the squares of huge values finite
        values /= size
        mean, spread = values.mean() * size, values.std() * size
        indicator = len(given) < len(column)
        return cls(float(mean), float(unit_for(mean, spread)), indicator, (low, high))

    @property
    def width(self) -> int:
        return 1 + self.indicator

    def __call__(self, column: pd.Series) -> np.ndarray:
        values = column.to_numpy(np.float64)
        missing = np.isnan(values)
        standard = np.where(missing, 0, scaled(values, self.mean, self.unit))
        return np.column_stack([standard, missing]) if self.indicator else standard[:, None]

    def state(self) -> State:
        return {
            "type": "numbers",
            "mean": self.mean,
            "unit": self.unit,
            "indicator": self.indicator,
        }


@dataclass(frozen=True)
class Categories:
    """An indicator for each known category (missing is ''), and a last one for all others.

    `others` is the share of training rows that had the last.
    """

    known: list[str]
    others: float = 0.0

    @classmethod
    def fit(cls, column: pd.Series, most: int, source: str) -> "Categories":
        codes, distinct = pd.factorize(column.to_numpy(object))  # a missing one has the code -1
        counts = pd.Series(np.bincount(codes + 1), pd.Index(["", *distinct], object))
        counts = counts[counts > 0].groupby(level=0).sum()
        # An indicator for a single row could only serve to memorise its label.
        common = counts[counts > 1].sort_values(ascending=False, kind="stable")
        if len(common) > most:
            warn(
                f"{source}: column {column.name!r} has {len(counts):,} categories. The commonest "
                f"{most} are told apart. If it is free text, name it with {option('text')}."
            )
        return cls(sorted(common.index[:most]), float(1 - common.iloc[:most].sum() / len(column)))

    @property
    def width(self) -> int:
        return len(self.known) + 1

    def __call__(self, column: pd.Series) -> np.ndarray:
        codes, distinct = pd.factorize(column.to_numpy(object))  # a missing one has the code -1
        positions = np.array([self._position(name) for name in [*distinct, ""]])
        return positions[codes, None] == np.arange(self.width)

    def state(self) -> State:
        return {"type": "categories", "known": self.known, "others": self.others}

    def _position(self, name: str) -> int:
        exact, caseless = self._positions
        return exact[name] if name in exact else caseless.get(str(name).casefold(), len(exact))

    @cached_property
    def _positions(self) -> tuple[dict[str, int], dict[str, int]]:
        """By name, and by name in any case where that leaves no doubt."""
        exact = {name: at for at, name in enumerate(self.known)}
        spellings = Counter(name.casefold() for name in self.known)
        return exact, {n.casefold(): at for n, at in exact.items() if spellings[n.casefold()] == 1}


@dataclass(frozen=True)
class TableEncoder:
    columns: dict[str, ColumnEncoder]

    @classmethod
    def fit(cls, data: Dataset, fit_text: Callable[[pd.Series], ColumnEncoder]) -> "TableEncoder":
        table = pd.DataFrame(data.x)
        cells = max(1, table.select_dtypes(exclude="number").size)
        most = int(np.clip(_INDICATOR_CELLS // cells, _FEWEST_CATEGORIES, MOST_CATEGORIES))
        columns: dict[str, ColumnEncoder] = {}
        for name, column in table.items():
            if name in data.columns.text:
                columns[name] = fit_text(column)
            elif column.dtype.kind in "fiu":
                columns[name] = Numbers.fit(column)
            else:
                columns[name] = Categories.fit(column, most, data.name)
        width = sum(encoder.width for encoder in columns.values())
        if width > 2 * MOST_COLUMNS:
            raise InputError(
                f"{data.name} would be encoded as {width:,} numbers a row, and the limit is "
                f"{2 * MOST_COLUMNS:,}. Leave out columns of many categories with "
                f"{option('ignore')}."
            )
        return cls(columns)

    @cached_property
    def layout(self) -> Layout:
        encoders = list(self.columns.values())
        if len(encoders) == 1 and not isinstance(encoders[0], Numbers | Categories):
            return Layout("embeddings")
        source = np.repeat(np.arange(len(encoders)), [encoder.width for encoder in encoders])
        numeric = [isinstance(e, Numbers) and at == 0 for e in encoders for at in range(e.width)]
        return Layout("table", source, np.array(numeric))

    def __call__(self, data: Dataset) -> np.ndarray:
        assert isinstance(data.x, pd.DataFrame)
        out = np.empty((len(data), self._starts[-1]), np.float32)
        for start, (name, encoder) in zip(self._starts, self.columns.items(), strict=False):
            out[:, start : start + encoder.width] = encoder(data.x[name])
        return out

    def usual(self) -> np.ndarray:
        """The usual range (2, d) of each encoded dimension, after `fit`. Only numbers have one."""
        ranges = np.repeat(np.array(ANYTHING)[:, None], self._starts[-1], axis=1)
        for start, encoder in zip(self._starts, self.columns.values(), strict=False):
            if isinstance(encoder, Numbers):
                ranges[:, start] = scaled(np.array(encoder.usual), encoder.mean, encoder.unit)
        return ranges

    @cached_property
    def surprises(self) -> list[int]:
        """The dimensions that mark a category which training seldom or never had."""
        ends = zip(self._starts[1:], self.columns.values(), strict=True)
        return [end - 1 for end, one in ends if isinstance(one, Categories) and one.others < _RARE]

    @cached_property
    def _starts(self) -> list[int]:
        return np.cumsum([0, *(encoder.width for encoder in self.columns.values())]).tolist()

    def state(self) -> State:
        columns = [{"name": name, **encoder.state()} for name, encoder in self.columns.items()]
        return {"type": "table", "columns": columns}

    @classmethod
    def from_state(
        cls, state: State, load_text: Callable[[State], ColumnEncoder]
    ) -> "TableEncoder":
        def load(column: State) -> ColumnEncoder:
            if column["type"] == "numbers":
                return Numbers(column["mean"], column["unit"], column["indicator"])
            if column["type"] == "categories":
                return Categories(column["known"], column.get("others", 0.0))
            return load_text(column)

        return cls({column["name"]: load(column) for column in state["columns"]})
