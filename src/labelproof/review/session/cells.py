"""A table's row for the eye: each cell beside what is typical of a class, and marked if unusual."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.review.saved.kept_rows import READABLE_WIDTH

MOST_COLUMNS, SAMPLE, FEWEST = 100, 2000, 20
RARE = 0.02


class Cells:
    """The columns of `data` other than free text. The class `UNLABELLED` stands for all rows."""

    def __init__(self, data: Dataset) -> None:
        x, self._y, self._dates = data.x, data.y, data.dates
        self._columns: dict[str, np.ndarray] = {}
        if isinstance(x, pd.DataFrame):
            self._columns = {n: x[n].to_numpy() for n in x.columns if n not in data.columns.text}
        elif isinstance(x, np.ndarray) and x.ndim == 2 and x.shape[1] <= READABLE_WIDTH:
            self._columns = {f"x[{at}]": x[:, at] for at in range(x.shape[1])}
        self.hidden = max(0, len(self._columns) - MOST_COLUMNS)
        self._columns = dict(list(self._columns.items())[:MOST_COLUMNS])
        self._profile = lru_cache(256)(self._make_profile)

    def of(self, position: int, given: int, compared: list[int]) -> list[dict[str, Any]]:
        """Cells are unusual or not for the class `given`. `compared` are classes to show beside."""
        usual, others = self._profile(given), [self._profile(one) for one in compared]
        return [
            {
                "name": name,
                "value": self._text(name, values[position]),
                "unusual": usual[name].remark(values[position]),
                "typical": [self._text(name, other[name].typical) for other in others],
            }
            for name, values in self._columns.items()
        ]

    def _make_profile(self, label: int) -> dict[str, "_Spread"]:
        rows = np.flatnonzero((self._y == label) | (label == UNLABELLED))
        rows = rows[:: len(rows) // SAMPLE + 1]
        return {name: _Spread(values[rows]) for name, values in self._columns.items()}

    def _text(self, name: str, value: Any) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, str):
            return value[:200]
        if name in self._dates:
            return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
        return np.format_float_positional(np.float32(value), trim="-")


class _Spread:
    """A column's values in one class."""

    def __init__(self, values: np.ndarray) -> None:
        present = values[pd.notna(values)]
        self._count, self._blank = len(values), len(values) - len(present)
        self._numbers = np.sort(present) if values.dtype.kind in "fiu" else None
        self._counts = (
            {} if self._numbers is not None else pd.Series(present).value_counts().to_dict()
        )
        self.typical = next(iter(self._counts), None)
        if self._numbers is not None and len(present):
            self.typical = self._numbers[len(present) // 2]

    def remark(self, value: Any) -> str | None:
        if self._count < FEWEST:
            return None
        few = max(1, RARE * self._count)  # the row itself may be among them
        if pd.isna(value):
            return "blank" if self._blank <= few else None
        if self._numbers is None:
            spread_thin = len(self._counts) > self._count / 4  # as names are, each of which is rare
            return "rare" if self._counts.get(value, 0) <= few and not spread_thin else None
        if np.searchsorted(self._numbers, value, "right") <= few:
            return "low"
        return "high" if len(self._numbers) - np.searchsorted(self._numbers, value) <= few else None
