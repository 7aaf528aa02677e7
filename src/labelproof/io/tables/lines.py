"""Telling titles, a header and a row of units from data, by the look of a file's first lines."""

import re
from collections.abc import Collection
from unicodedata import normalize

import numpy as np
import pandas as pd

from labelproof.io.tables.cells import holds_numbers, number

_DASHES = re.compile(r"[(\[]?[-–—]+[)\]]?")
_NO_UNITS = frozenset({"unknown", "missing", "error", "invalid", "pending", "tbd", "other"})


def clean_name(name: object) -> str:
    return " ".join(normalize("NFC", str(name)).split())


def _is_number(cell: str) -> bool:
    """True for a missing value too, which says as little about a header as a number does."""
    return number(cell, ".") is not None or number(cell, ",") is not None


def line_that_names(top: np.ndarray, expected: Collection[str]) -> int | None:
    """The first line with the most expected names, if it has enough to rule out chance."""
    wanted = {clean_name(name).casefold() for name in expected}
    words = {name for name in wanted if not _is_number(name)}
    lines = []
    for cells in top:
        lines.append({clean_name(cell).casefold() for cell in cells if cell})
        if words <= lines[-1]:
            break
    if len(lines[0]) > 1 and lines[0] <= wanted and wanted != words:
        return 0
    best = int(np.argmax([len(cells & words) for cells in lines]))
    found = len(lines[best] & words)
    return best if found and 2 * found >= min(len(words), len(lines[best])) else None


def count_titles(top: np.ndarray, widths: np.ndarray) -> int:
    """Titles are leading lines that start with text, and are short or fill few of the columns.

    A line of the table's width with a word that is common in its column is a sparse row.
    """
    filled = (top != "").sum(axis=1)
    usual = np.quantile(filled, 0.75, method="higher")
    for line, cells in enumerate(top):
        common = ((top[line + 1 :] == cells).sum(axis=0) > 1) & (cells != "")
        like_the_table = widths[line] >= usual and (filled[line] > usual / 2 or common.any())
        if like_the_table or _is_number(next(cell for cell in cells if cell)):
            return line
    return 0


def is_header(cells: np.ndarray, below: np.ndarray, in_doubt: bool) -> bool:
    """Words above numbers are names. A word that comes again in its column is a value."""
    words = [at for at, cell in enumerate(cells) if not _is_number(cell)]
    again = sum(cells[at] in below[:, at] for at in words)
    above_numbers = sum(
        any(below[:, at]) and holds_numbers(pd.Series(below[:, at])) for at in words
    )
    if again or above_numbers:
        return above_numbers >= again
    numbers = [cell for cell in np.delete(cells, words) if cell]
    if not numbers:
        return in_doubt
    # pandas calls unnamed columns 0, 1, 2 and so on. A few small counts could do that by chance.
    telling = len(numbers) > 4 or (len(numbers) > 1 and any("." in cell for cell in below.flat))
    return telling and numbers == [str(position) for position in range(len(numbers))]


def is_units(cells: np.ndarray, below: np.ndarray) -> bool:
    """Whether the line under a header has only words above numbers, and no value of any column.

    Dashes alone stand for no unit, or rule the header off.
    """
    if len(cells) > 1 and all(map(_DASHES.fullmatch, filter(None, cells))):
        return True
    filled = [at for at, cell in enumerate(cells) if not _is_blank(cell)]
    if any(_is_number(cells[at]) or cells[at] in below[:, at] for at in filled):
        return False
    columns = {
        at: pd.Series(below[:, at]) for at in filled if not all(map(_is_blank, below[:, at]))
    }
    units = [at for at, column in columns.items() if holds_numbers(column)]
    words = {cells[at].lower() for at in units}
    if any(word in _NO_UNITS or word[0] in "#<>" for word in words):
        return False
    bracketed = all(cells[at][0] in "([" for at in filled)
    return len(words) > 1 or (bool(words) and (bracketed or len(units) == len(filled) < len(cells)))


def _is_blank(cell: str) -> bool:
    value = number(cell, ".")
    return value is not None and bool(np.isnan(value))
