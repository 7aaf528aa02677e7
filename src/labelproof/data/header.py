"""Finding the table among a file's lines: titles, the header, empty rows and empty columns."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from labelproof.core.errors import InputError, quoted
from labelproof.data.cells import holds_numbers, number
from labelproof.data.limits import MOST_COLUMNS

_ROWS_TO_LOOK_AT = 200


@dataclass(frozen=True)
class Sheet:
    """A table's data rows. Without a header, the columns are named by position from 1.

    The chunks are indexed by row number, and their columns are in the order of `names`.
    """

    names: tuple[str, ...]
    has_header: bool
    first: pd.DataFrame
    rest: Iterator[pd.DataFrame]


def named_sheet(chunks: Iterator[pd.DataFrame], name: str) -> Sheet:
    """From a source that knows its column names: a DataFrame, Parquet or JSON."""
    first = _first(chunks, name)
    has_header = not isinstance(first.columns, pd.RangeIndex)
    rows = _numbered(chain([first], chunks))
    return Sheet(_names(first.columns, name), has_header, next(rows), rows)


def find_sheet(chunks: Iterator[pd.DataFrame], name: str, expected: Collection[str]) -> Sheet:
    """From lines of text cells. `expected` are column names that the user or a model gave."""
    chunks = (kept for chunk in chunks if len(kept := _without_empty_rows(chunk)))
    first = _first(chunks, name)
    top = first.head(_ROWS_TO_LOOK_AT).fillna("").map(str.strip)
    start = _count_titles(top, expected)
    top, first = top.iloc[start:], first.iloc[start:]
    has_header = _starts_with_header(top, expected)
    width = int(first.head(_ROWS_TO_LOOK_AT).count(axis=1).mode().max())
    used = _used_columns(first.iloc[:, :width], top.iloc[0], has_header)
    names = [top.iat[0, at] if has_header else "" for at in used]
    first = first.iloc[int(has_header) :]
    if first.empty:
        raise InputError(f"{name} has a header, but no rows. Add the data below it.")
    rows = (_even(c, width, name).iloc[:, used] for c in _numbered(chain([first], chunks)))
    return Sheet(_names(names, name), has_header, next(rows), rows)


def _first(chunks: Iterator[pd.DataFrame], name: str) -> pd.DataFrame:
    first = next(chunks, None)
    if first is None or first.empty:
        raise InputError(f"{name} is empty. Give a table with at least one row and one column.")
    if first.shape[1] > MOST_COLUMNS:
        raise InputError(
            f"{name} has {first.shape[1]:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Keep fewer columns, or check that each row is on its own line."
        )
    return first


def _names(given: Iterable[object], name: str) -> tuple[str, ...]:
    names = tuple(" ".join(str(cell).split()) or str(at) for at, cell in enumerate(given, 1))
    if repeated := [column for column, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{name} has more than one column named {quoted(repeated)}. Give each its own name."
        )
    return names


def _numbered(chunks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    start = 0
    for chunk in chunks:
        yield chunk.set_axis(pd.RangeIndex(start, start + len(chunk)))
        start += len(chunk)


def _blank(cells: pd.Series) -> np.ndarray:
    return np.array([not (isinstance(cell, str) and cell.strip()) for cell in cells.to_numpy()])


def _without_empty_rows(chunk: pd.DataFrame) -> pd.DataFrame:
    empty = np.arange(len(chunk))
    for column in chunk:
        empty = empty[_blank(chunk[column].iloc[empty])]
        if not len(empty):
            return chunk
    return chunk.drop(chunk.index[empty])


def _is_number(cell: str) -> bool:
    """True for a missing value too, which says as little about a header as a number does."""
    return number(cell, ".") is not None or number(cell, ",") is not None


def _count_titles(top: pd.DataFrame, expected: Collection[str]) -> int:
    """Titles are leading lines that start with text and fill few of the table's columns."""
    filled = (top != "").sum(axis=1).to_numpy()
    usual = np.quantile(filled, 0.75, method="higher")
    for line, cells in enumerate(top.to_numpy()):
        texts = [cell for cell in cells if cell]
        if filled[line] > usual / 2 or _is_number(texts[0]) or set(texts) & set(expected):
            return line
    return 0


def _starts_with_header(top: pd.DataFrame, expected: Collection[str]) -> bool:
    cells, below = top.iloc[0], top.iloc[1:]
    words = [column for column, cell in cells.items() if not _is_number(cell)]
    if any(cells[column] in expected for column in words):
        return True
    if any((below[column] != "").any() and holds_numbers(below[column]) for column in words):
        return True
    if below.empty or any((below[column] == cells[column]).any() for column in words):
        return False
    numbers = [cell for cell in cells.drop(words) if cell]
    # pandas names unnamed columns 0, 1, 2 and so on.
    return not numbers or (len(numbers) > 2 and numbers == [str(n) for n in range(len(numbers))])


def _used_columns(first: pd.DataFrame, header: pd.Series, has_header: bool) -> list[int]:
    """All but a spreadsheet's empty margins."""
    used = [
        at for at in range(first.shape[1]) if header.iat[at] or not _blank(first.iloc[:, at]).all()
    ]
    return list(range(used[0] if has_header else 0, used[-1] + 1))


def _even(chunk: pd.DataFrame, width: int, name: str) -> pd.DataFrame:
    uneven = chunk.iloc[:, width - 1].isna().to_numpy()
    for at in range(width, chunk.shape[1]):
        uneven = uneven | ~_blank(chunk.iloc[:, at])
    if uneven.any():
        cells = chunk[uneven].iloc[0].dropna()
        raise InputError(
            f"{name}, row {cells.name} (it starts with {cells.iat[0][:40]!r}): {len(cells)} cells, "
            f"where the other rows have {width}. Mend or remove the row, and put quotes around "
            "any cell that holds the separator."
        )
    return chunk
