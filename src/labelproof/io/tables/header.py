"""Finding the table among a file's lines: titles, the header, empty rows and empty columns."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from statistics import mode

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.options import option
from labelproof.io.limits import check_width
from labelproof.io.tables.lines import (
    clean_name,
    count_titles,
    is_header,
    is_units,
    line_that_names,
)

LINES_TO_LOOK_AT = 200


@dataclass(frozen=True)
class Sheet:
    """A table's data rows. Without a header, the columns are named by position from 1.

    The chunks are indexed by row number, and their columns are in the order of `names`.
    `lines_above` and `header_line` count the file's filled lines, and `margin` its empty columns.
    `index` names the columns that hold a pandas index. `faults` says, by position, why a column
    cannot be used. `quicker` gives the rows of `first` and `rest`, given the decimal mark of each
    position that holds numbers, and may give those as floats.
    """

    names: tuple[str, ...]
    has_header: bool
    first: pd.DataFrame
    rest: Iterator[pd.DataFrame]
    lines_above: int = 0
    header_line: int | None = None
    margin: int = 0
    separator: str | None = None
    index: tuple[str, ...] = ()
    faults: dict[int, str] = field(default_factory=dict)
    quicker: Callable[[dict[int, str]], Iterator[pd.DataFrame]] | None = None


def named_sheet(chunks: Iterator[pd.DataFrame], name: str) -> Sheet:
    """From a source that knows its column names: a DataFrame, Parquet or JSON."""
    first = _first(chunks, name)
    check_width(first.shape[1], name)
    numbered = isinstance(first.columns, pd.RangeIndex) and first.columns.step == 1
    rows = _numbered(chain([first], chunks))
    return Sheet(_names(first.columns, name), not numbered, next(rows), rows)


def find_sheet(
    chunks: Iterator[pd.DataFrame],
    name: str,
    expected: Collection[str] | None,
    header_row: int | None,
) -> Sheet:
    """From lines of cells, which start at the header if `header_row` states it.

    `expected` are column names that the user or a model gave, or None if a header is unlikely.
    """
    chunks = (kept for chunk in chunks if len(kept := without_empty_rows(chunk)))
    first = _first(chunks, f"{name}, from line {header_row} on," if header_row else name)
    lines = first.head(LINES_TO_LOOK_AT).to_numpy(object, na_value=None)
    top = np.vectorize(lambda c: "" if c is None else str(c).strip(), otypes=[object])(lines)
    widths = pd.notna(lines).sum(axis=1)
    start, has_header = (
        (0, header_row > 0) if header_row is not None else _guess(top, widths, expected, name)
    )
    above = start + has_header
    if has_header and len(top) > above + 1 and is_units(top[above], top[above + 1 :]):
        units = quoted(filter(None, top[above]), 4)
        warn(f"{name}: skipped the line under the header, which looks like units: {units}.")
        above += 1
    first = first.iloc[above:]
    if first.empty:
        raise InputError(
            f"{name} has a header, but no rows. Add the data below it, or give "
            f"{option('header_row', 0)} if that line is data."
        )
    header = top[start] if has_header else None
    usual = mode(widths[start:][::-1].tolist())
    used = _used_columns(first, header, usual)
    if len(used) < usual:  # what looks like a margin may fill further down
        first = pd.concat([first, *islice(chunks, 1)])
        used = _used_columns(first, header, usual)
    if has_header and widths[start] < used.stop:
        raise InputError(
            f"{name}: the header names {widths[start]} columns, but the rows have {used.stop}. "
            "Name every column, and put quotes around any cell that holds the separator. Or state "
            f"how it is written, with {option('header_row')} or {option('separator')}."
        )
    check_width(len(used), name)
    rows = (_even(chunk, used, name) for chunk in _numbered(chain([first], chunks)))
    names = _names(range(1, len(used) + 1) if header is None else header[used], name)
    return Sheet(
        names, has_header, next(rows), rows, above, start if has_header else None, used.start
    )


def _guess(
    top: np.ndarray, widths: np.ndarray, expected: Collection[str] | None, name: str
) -> tuple[int, bool]:
    """The table's first line, and whether that is a header."""
    if (named := line_that_names(top, expected or ())) is not None:
        return named, True
    start = count_titles(top, widths)
    has_header = is_header(top[start], top[start + 1 :], expected is not None)
    if start and not has_header:
        title = " ".join(filter(None, top[0]))
        warn(
            f"{name}: skipped the text above the table, from {title[:40]!r} on. If that is wrong, "
            f"give the header's line with {option('header_row')}, or 0 for none."
        )
    return start, has_header


def _first(chunks: Iterator[pd.DataFrame], name: str) -> pd.DataFrame:
    first = next(chunks, None)
    if first is None or first.empty:
        raise InputError(f"{name} is empty. Give a table with at least one row and one column.")
    return first


def _names(given: Iterable[object], name: str) -> tuple[str, ...]:
    names = tuple(clean_name(cell) or f"unnamed {at}" for at, cell in enumerate(given, 1))
    if repeated := [column for column, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{name} has more than one column named {quoted(repeated)}. Give each its own name. If "
            f"that line is no header, give the right one with {option('header_row')}, or 0 for "
            "none."
        )
    return names


def _numbered(chunks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    start = 0
    for chunk in chunks:
        yield chunk.set_axis(pd.RangeIndex(start, start + len(chunk)))
        start += len(chunk)


def _blank(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind == "f":
        return cells.isna().to_numpy()
    texts = np.asarray(cells, object)
    return pd.isna(texts) | np.array([isinstance(t, str) and not t.strip() for t in texts], bool)


def without_empty_rows(chunk: pd.DataFrame) -> pd.DataFrame:
    empty = np.arange(len(chunk))
    for column in chunk:
        empty = empty[_blank(chunk[column].iloc[empty])]
        if not len(empty):
            return chunk
    return chunk.drop(chunk.index[empty])


def _used_columns(rows: pd.DataFrame, header: np.ndarray | None, usual_width: int) -> range:
    """All but the empty margins that spreadsheets leave."""

    def used(at: int) -> bool:
        named = header is not None and header[at]
        return bool(named) or (at < usual_width and not _blank(rows.iloc[:, at]).all())

    columns = range(rows.shape[1])
    start = 0 if header is None else next(filter(used, columns))
    return range(start, next(filter(used, reversed(columns))) + 1)


def _even(chunk: pd.DataFrame, used: range, name: str) -> pd.DataFrame:
    """The used columns, once no line is found to stop short of them or run past them."""
    uneven = chunk.iloc[:, used[-1]].isna().to_numpy()
    for at in range(used.stop, chunk.shape[1]):
        if chunk.iloc[:, at].notna().any():
            uneven = uneven | ~_blank(chunk.iloc[:, at])
    if uneven.any():
        cells = chunk[uneven].iloc[0].dropna()
        raise InputError(
            f"{name}, row {cells.name} (it starts with {str(cells.iat[0])[:40]!r}) has "
            f"{'fewer' if len(cells) < used.stop else 'more'} cells than the table's {used.stop} "
            "columns. Mend or remove it, put quotes around any cell that holds the separator, or "
            f"state that with {option('separator')}."
        )
    return chunk.iloc[:, used.start : used.stop]
