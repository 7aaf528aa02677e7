"""A table's cells as numbers, categories or free text."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from labelproof.core.errors import InputError

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"})
# Among categories these may mean something. Among numbers they cannot.
NO_NUMBER = MISSING | {"none", "-", "--", "–", "—", ".", "\\n"}

NUMERIC_SHARE = 0.9
"""A column is numeric if at least this share of its filled cells are numbers."""

_DRESSING = str.maketrans({"−": "-"} | dict.fromkeys("$€£¥%"))
_SPACED = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3}(?!\d))")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


def number(cell: Any, mark: str) -> float | None:
    """A cell's value with `mark` as the decimal mark: NaN if missing, None if it is other text."""
    text = str(cell).strip()
    if text.lower() in NO_NUMBER:
        return np.nan
    text = _SPACED.sub("", text.translate(_DRESSING)).strip()
    thousands = "," if mark == "." else "."
    if thousands in text and not _GROUPED[mark].fullmatch(text):
        return None
    try:
        return None if "_" in text else float(text.replace(thousands, "").replace(mark, "."))
    except ValueError:
        return None


def as_numbers(cells: pd.Series, mark: str) -> tuple[np.ndarray, np.ndarray]:
    """Float64 values, NaN where there is none, and the positions of cells that hold other text."""
    if (plain := _plain_numbers(cells) if mark == "." else None) is not None:
        return plain, np.empty(0, int)
    codes, distinct = pd.factorize(cells)
    values = [*(number(cell, mark) for cell in distinct), np.nan]
    stray = np.array([value is None for value in values])
    return np.array(values, np.float64)[codes], np.flatnonzero(stray[codes])


def as_text(cells: pd.Series, *, category: bool = False) -> np.ndarray:
    """Trimmed strings. A missing category is None, and any other blank is an empty string."""
    codes, distinct = pd.factorize(cells)
    texts: list[Any] = [*(_spelt(cell) for cell in distinct), ""]
    if category:
        texts = [_category(text) for text in texts]
    return np.array(texts, object)[codes]


def holds_numbers(cells: pd.Series) -> bool:
    """Whether a column is numeric. One with no filled cell is."""
    if cells.dtype.kind in "bmM" or isinstance(cells.dtype, pd.CategoricalDtype):
        return False
    if _plain_numbers(cells) is not None:
        return not isinstance(next(iter(cells.dropna()), None), bool)
    return any(mostly_numbers(*as_numbers(cells, mark)) for mark in ".,")


def mostly_numbers(values: np.ndarray, strays: np.ndarray) -> bool:
    found = np.count_nonzero(~np.isnan(values))
    return bool(found >= NUMERIC_SHARE * (found + len(strays)))


def decimal_marks(columns: Mapping[str, pd.Series], name: str) -> dict[str, str]:
    """Each numeric column's decimal mark. Where 1,234 could be either, the other columns decide."""
    shown = {column: _marks_shown(cells) for column, cells in columns.items()}
    in_table = set().union(*shown.values())
    marks = {}
    for column, cells in columns.items():
        if len(shown[column]) > 1:
            raise InputError(
                f"{name}: column {column!r} mixes decimal points and decimal commas, as in "
                f"{shown[column]['.']!r} and {shown[column][',']!r}. Use one of them throughout."
            )
        evidence = set(shown[column]) or in_table
        marks[column] = "," if evidence == {","} and cells.dtype.kind not in "fiu" else "."
        if len(evidence) != 1 and cells.dtype.kind not in "fiu":
            _refuse_doubtful_commas(cells, column, name)
    return marks


def _marks_shown(cells: pd.Series) -> dict[str, str]:
    """For each mark, a cell that is a number only with that mark."""
    shown: dict[str, str] = {}
    if cells.dtype.kind in "fiu":
        return shown
    plain = _plain_numbers(cells) is not None
    for cell in map(str, cells.dropna().unique()):
        if "." in cell or "," in cell:
            fits = [mark for mark in ".," if number(cell, mark) is not None]
            if len(fits) == 1:
                shown.setdefault(fits[0], cell.strip())
                if plain:
                    break
    return shown


def _refuse_doubtful_commas(cells: pd.Series, column: str, name: str) -> None:
    for row, cell in cells.items():
        if "," in str(cell):
            as_point, as_comma = number(cell, "."), number(cell, ",")
            if as_point is None or as_comma is None:
                continue
            raise InputError(
                f"{name}, row {row}: {cell.strip()!r} in column {column!r} could be {as_point:g} "
                f"or {as_comma:g}. Save the numbers with decimal points and no thousands separator."
            )


def _plain_numbers(cells: pd.Series) -> np.ndarray | None:
    """The fast path, for columns that hold nothing but numbers as programs write them."""
    if cells.dtype.kind in "fiub":
        return cells.to_numpy(np.float64, na_value=np.nan)
    with suppress(ValueError, TypeError):
        values = cells.to_numpy(object)
        if not any("_" in str(cell) for cell in values[:20]):  # Python reads 2020_01 as a number
            return np.where(values == "", None, values).astype(np.float64)
    return None


def _spelt(cell: Any) -> str:
    whole = isinstance(cell, float | np.floating) and cell.is_integer()
    return str(int(cell) if whole else cell).strip()


def _category(text: str) -> str | None:
    lower = text.lower()
    if lower in MISSING:
        return None
    # Python, R and spreadsheets each spell these in their own case.
    return lower if lower in ("true", "false") else text
