"""Tables that a Python caller holds: a DataFrame, dicts or strings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError
from labelproof.io.tables.table import Table, frame_chunk, named_table, record_chunk


def is_table(source: Any) -> bool:
    first = source[0] if isinstance(source, list) and source else None
    return isinstance(source, pd.DataFrame | Mapping) or isinstance(first, Mapping)


def open_in_memory(source: Any, name: str) -> Table:
    """A dict is one row, or a table's columns if it holds only lists."""
    if isinstance(source, pd.DataFrame):
        chunk, columns = frame_chunk(source), source.columns
        return replace(
            named_table(columns.tolist(), lambda: iter([chunk]), name),
            has_header=not (isinstance(columns, pd.RangeIndex) and columns.step == 1),
            categorical=tuple(at for at, t in enumerate(source.dtypes) if t.name == "category"),
        )
    rows = [source] if isinstance(source, Mapping) else source
    for position, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise InputError(f"{name}, row {position} is not a dict. Give a dict for each row.")
    keys = list({key: None for row in rows for key in row})
    several = (list, tuple, np.ndarray, pd.Series)
    if isinstance(source, Mapping) and all(isinstance(source[key], several) for key in keys):
        chunk = [np.fromiter(source[key], object) for key in keys]
        if len(set(map(len, chunk))) > 1:
            raise InputError(f"{name}: the lists differ in length. Give one value for each row.")
    else:
        chunk = record_chunk(rows, keys)
    return named_table(keys, lambda: iter([chunk]), name)


def from_strings(source: Any) -> pd.DataFrame | None:
    """A list, Series or array of strings as one column with no name. None for other things."""
    if not isinstance(source, list | pd.Series | np.ndarray) or getattr(source, "ndim", 1) != 1:
        return None
    if not any(isinstance(cell, str) for cell in source):
        return None
    return pd.Series(list(source), dtype=object).to_frame().set_axis(pd.RangeIndex(1, 2), axis=1)
