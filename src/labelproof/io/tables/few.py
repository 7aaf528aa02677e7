"""A few rows in memory, read for a model without the cost of pandas on each column.

A web service reads one row a request. Anything that needs a note or a judgement is left to
`TableReader`, which gives the same result for the rest.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelproof.io.dataset import UNLABELLED, Columns, Dataset
from labelproof.io.schema import Schema
from labelproof.io.tables.cells import category, spelt
from labelproof.io.tables.dates import days
from labelproof.io.tables.lines import clean_name
from labelproof.io.tables.roles import match

_MOST_ROWS = 32
_PLAIN = (str, int, float, np.number, np.bool_)


def read_few(source: Any, columns: Columns, like: Schema, name: str) -> Dataset | None:
    """The rows without labels, or None if they are not few and plain."""
    if like.kind != "table" or not (cells := _by_column(source)):
        return None
    numeric = set(like.numeric)
    values: dict[str, list[Any]] = {}
    try:
        for feature in like.features:
            if feature in like.dates:
                values[feature] = [_date(cell, like.dates[feature]) for cell in cells[feature]]
            elif feature in numeric:
                values[feature] = [_number(cell) for cell in cells[feature]]
            else:
                read = _text if feature in like.columns.text else _category
                values[feature] = [read(cell) for cell in cells[feature]]
        header, roles = match(tuple(cells), True, columns, like, name)
        by_name = dict(zip(header, cells.values(), strict=True))
        ids, groups = (
            None if role is None else np.array([_text(cell) for cell in by_name[role]], object)
            for role in (roles.id, roles.group)
        )
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    rows = np.arange(len(next(iter(cells.values()))))
    x, y = _as_frame(values, numeric), np.full(len(rows), UNLABELLED)
    return Dataset(name, x, y, (), rows, None, ids, roles, header, groups, like.dates)


def _as_frame(values: Mapping[str, list[Any]], numeric: Collection[str]) -> pd.DataFrame:
    """From a block of numbers and one of strings, which is twice as quick as column by column."""
    blocks, names = [], []
    for kind in float, object:
        if part := [name for name in values if (name in numeric) == (kind is float)]:
            cells = np.array([values[name] for name in part], kind).T
            blocks.append(pd.DataFrame(cells, dtype=kind, copy=False))
            names += part
    table = blocks[0] if len(blocks) == 1 else pd.concat(blocks, axis=1, ignore_index=True)
    if names != list(values):
        place = {name: at for at, name in enumerate(names)}
        table = table.take([place[name] for name in values], axis=1)
    table.columns = pd.Index(list(values))
    return table


def _by_column(source: Any) -> dict[str, Sequence[Any]] | None:
    if isinstance(source, pd.DataFrame) and 0 < len(source) <= _MOST_ROWS:
        names, cells = source.columns.tolist(), source.to_numpy(object).T.tolist()
    else:
        rows = [source] if isinstance(source, dict) else source
        if not isinstance(rows, list) or len(rows) > _MOST_ROWS:
            return None
        if not all(isinstance(row, dict) for row in rows):
            return None
        names = list({name: None for row in rows for name in row})
        cells = [[row.get(name) for row in rows] for name in names]
    plain = all(isinstance(name, str) and name and name == clean_name(name) for name in names)
    found = dict(zip(names, cells, strict=True))
    return found if plain and len(found) == len(names) else None


def _is_missing(cell: Any) -> bool:
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return True
    if not isinstance(cell, _PLAIN):
        raise TypeError
    return bool(cell != cell)


def _number(cell: Any) -> float:
    value = math.nan if _is_missing(cell) else float(cell)
    if math.isinf(value) or (isinstance(cell, str) and "_" in cell):
        raise ValueError
    return value


def _date(cell: Any, order: str) -> float:
    if (text := _category(str(cell) if isinstance(cell, pd.Timestamp) else cell)) is None:
        return math.nan
    if math.isnan(value := days(text, order)):
        raise ValueError
    return value


def _category(cell: Any) -> str | None:
    return None if _is_missing(cell) else category(cell)


def _text(cell: Any) -> str:
    return "" if _is_missing(cell) else spelt(cell)
