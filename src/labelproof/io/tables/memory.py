"""Rows that a Python caller holds as dicts or strings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError
from labelproof.io.tables.cells import holds_numbers
from labelproof.io.tables.features import image_paths

_SEVERAL = (list, tuple, np.ndarray, pd.Series)


def from_records(source: Any, name: str) -> pd.DataFrame | None:
    """A dict is one row, or if it holds only lists, a table's columns. None for other things."""
    if isinstance(source, Mapping):
        if not source or not all(isinstance(value, _SEVERAL) for value in source.values()):
            return from_records([source], name)
        if len({len(value) for value in source.values()}) > 1:
            raise InputError(f"{name}: the lists differ in length. Give one value for each row.")
        return pd.DataFrame({key: list(value) for key, value in source.items()}, dtype=object)
    if not isinstance(source, list) or not any(isinstance(row, Mapping) for row in source[:1]):
        return None
    for position, row in enumerate(source):
        if not isinstance(row, Mapping):
            raise InputError(f"{name}, row {position} is no dict. Give a dict for each row.")
    # As objects, so that a row without an id does not round the others' ids to floats.
    return pd.DataFrame([dict(row) for row in source], dtype=object)


def from_strings(source: Any) -> pd.DataFrame | None:
    """A list, Series or array of strings as one column with no name. None for other things."""
    if not isinstance(source, list | pd.Series | np.ndarray) or getattr(source, "ndim", 1) != 1:
        return None
    if not any(isinstance(cell, str) for cell in source):
        return None
    return pd.Series(list(source), dtype=object).to_frame().set_axis(pd.RangeIndex(1, 2), axis=1)


def holds_text(cells: pd.Series) -> bool:
    """Strings on their own are texts, however short, unless they are numbers or name images."""
    first = cells.head(2_000).map(str, na_action="ignore")
    return not image_paths(first) and not holds_numbers(first)
