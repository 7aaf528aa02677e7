"""A table's cells as numbers, categories or free text."""

import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"})
# Among categories these may mean something. Among numbers they cannot.
_NO_NUMBER = MISSING | {"none", "-", "--", "–", "—", ".", "\\n"}
USUAL_BLANKS = ["", " ", "?", " ?", "NA", " NA", "N/A", "null", "NULL"]

_DRESSING = str.maketrans({"−": "-"} | dict.fromkeys("$€£¥%"))
_SPACED = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_OWED = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")  # how accounts write a negative amount
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


class Percentage(float):
    """A workbook's 0.12 that is shown as 12%."""


def number(cell: Any, mark: str) -> float | None:
    """A cell's value with `mark` as the decimal mark: NaN if missing, None if it is other text."""
    text = normalize("NFKC", str(cell)).strip()
    if text.lower() in _NO_NUMBER:
        return np.nan
    text = _OWED.sub(r"-\1\2", _SPACED.sub("", text.translate(_DRESSING)).strip())
    thousands = "," if mark == "." else "."
    if "_" in text or (thousands in text and not _GROUPED[mark].fullmatch(text)):
        return None
    try:
        return float(text.replace(thousands, "").replace(mark, "."))
    except ValueError:
        return None


def as_numbers(cells: pd.Series, mark: str) -> tuple[np.ndarray, pd.Series]:
    """Float64 values, NaN where there is none, and the cells that hold other text."""
    if (plain := plain_numbers(cells, mark)) is not None:
        return plain, cells.iloc[:0]
    codes, distinct = _distinct(cells)
    values = [_value(cell, mark) for cell in distinct]
    stray = np.array([*(value is None for value in values), False])
    return np.array([*values, None], np.float64)[codes], cells[stray[codes]]


def as_text(cells: pd.Series) -> np.ndarray:
    """Trimmed strings, empty where the cell is."""
    codes, distinct = _distinct(cells)
    return np.array([*map(spelt, distinct), ""], object)[codes]


def as_categories(cells: pd.Series) -> np.ndarray:
    """Strings that are the same whichever program saved them, and None where missing."""
    codes, distinct = _distinct(cells)
    return np.array([*map(category, distinct), None], object)[codes]


def holds_numbers(cells: pd.Series, marks: str = ".,") -> bool:
    """Whether a column is numeric. One with no filled cell is."""
    if cells.dtype.kind in "fiu":
        return True
    if pd.api.types.infer_dtype(cells) in ("boolean", "categorical") or cells.dtype.kind in "mM":
        return False
    return any(mostly_numbers(*as_numbers(cells, mark)) for mark in marks)


def whole_of(cells: pd.Series) -> int | None:
    """What 100% is read as, if a numeric column holds percentages: 100 as text, 1 in a workbook."""
    if cells.dtype.kind in "fiub":
        return None
    first = np.asarray(cells, object)[:200]
    if any(isinstance(cell, Percentage) for cell in first):
        return 1
    return 100 if any(isinstance(cell, str) and "%" in cell for cell in first) else None


def mostly_numbers(values: np.ndarray, strays: pd.Series) -> bool:
    """Whether other text is rare, or is a few words, such as 'unknown', among many numbers."""
    numbers = values[~np.isnan(values)]
    return len(numbers) >= 9 * len(strays) or len(np.unique(numbers)) >= 5 * strays.nunique()


def nested(cells: pd.Series) -> np.ndarray | None:
    """Which cells hold lists or records, or None if none does."""
    if cells.dtype != object or all(map(_is_single, set(map(type, cells.to_numpy())))):
        return None
    return np.array([not _is_single(type(cell)) for cell in cells])


def _distinct(cells: pd.Series) -> tuple[np.ndarray, Any]:
    """As `pd.factorize`, which takes thrice as long over pandas' own type for strings."""
    is_text = isinstance(cells.dtype, pd.StringDtype)
    return pd.factorize(np.asarray(cells, object) if is_text else cells)


def _is_single(kind: type) -> bool:
    return issubclass(kind, Hashable)


def _value(cell: Any, mark: str) -> float | None:
    if isinstance(cell, bool):
        return float(cell)
    return number(cell, mark if isinstance(cell, str) else ".")


def plain_numbers(cells: pd.Series, mark: str) -> np.ndarray | None:
    """The fast path, for a column that holds nothing but numbers as programs write them."""
    if cells.dtype.kind in "fiub":
        return cells.to_numpy(np.float64, na_value=np.nan)
    texts = np.asarray(cells, object)
    if any("_" in str(text) for text in texts[:20]):  # Python reads 2020_01 as a number
        return None
    if mark == ".":
        with suppress(ValueError, TypeError, OverflowError):
            return texts.astype(np.float64)
    with suppress(ValueError, TypeError, AttributeError, OverflowError):
        texts = np.where(cells.isin(USUAL_BLANKS), "nan", texts)
        if mark == ",":  # a point must fail here, since it may separate thousands
            texts = np.array([text.replace(".", "!").replace(",", ".") for text in texts], object)
        return texts.astype(np.float64)
    return None


def spelt(cell: Any) -> str:
    whole = isinstance(cell, float | np.floating) and cell.is_integer()
    return str(int(cell) if whole else cell).strip()


def category(cell: Any) -> str | None:
    text = normalize("NFC", spelt(cell)).removesuffix(" 00:00:00")
    lower = text.lower()
    if lower in MISSING:
        return None
    return lower if lower in ("true", "false") else text
