"""CSV files and their kin."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError
from labelproof.io.limits import MOST_LINE_BYTES, check_width
from labelproof.io.tables.cells import USUAL_BLANKS, plain_numbers
from labelproof.io.tables.dialect import Dialect
from labelproof.io.tables.formats import query
from labelproof.io.tables.formats.text import as_utf8, open_file, reading
from labelproof.io.tables.header import Sheet, find_sheet, without_empty_rows

_SEPARATORS = "\t;,|"
_SAMPLE_CHARACTERS = 2**21
_SAMPLE_LINES = 200

# Every line arrives, as text: a cell that a short line lacks is NULL, and an empty one is ''.
_AS_TEXT = {"nullstr": "\1", "null_padding": True}
_ALWAYS = {
    "auto_detect": False,
    "header": False,
    "quote": '"',
    "escape": '"',
    "parallel": False,
    "max_line_size": MOST_LINE_BYTES,
    "buffer_size": 2 * MOST_LINE_BYTES,
    "hive_partitioning": False,
}


def open_delimited(
    path: Path, name: str, expected: Collection[str] | None, dialect: Dialect
) -> Sheet:
    separator, widest, strict = _survey(path, dialect)
    shared = query.new_database()

    def read(options: dict[str, Any], first_small: bool = False) -> Iterator[pd.DataFrame]:
        options = _ALWAYS | options | {"sep": separator, "strict_mode": strict}
        call = f"FROM read_csv(?, {', '.join(f'{key} = ?' for key in options)})"
        with (
            as_utf8(path, dialect.encoding, lines_above(dialect)) as text,
            query.connected(path, shared) as database,
        ):
            result = database.execute(call, [query.pattern(text), *options.values()])
            yield from query.chunks(result, first_small=first_small)

    # One column more than the widest line shows a later line that is too long.
    columns = {f"c{at}": "VARCHAR" for at in range(widest + 1)}
    lines = read(_AS_TEXT | {"columns": columns}, first_small=True)
    sheet = replace(find_sheet(lines, name, expected, dialect.header_row), separator=separator)
    if not strict or 2 * len(sheet.first) < query.VECTOR_ROWS:
        return sheet
    skip = lines_above(dialect) + sheet.lines_above
    return replace(sheet, quicker=partial(_typed_chunks, sheet, read, skip))


def _typed_chunks(
    sheet: Sheet,
    read: Callable[[dict[str, Any]], Iterator[pd.DataFrame]],
    skip: int,
    marks: dict[int, str],
) -> Iterator[pd.DataFrame]:
    """DuckDB parses plain numbers, and from the first irregular line on, text is read as usual."""
    mark = mode(marks.values() or ".")
    plain = {at: plain_numbers(sheet.first.iloc[:, at], mark) for at in marks if marks[at] == mark}
    known = {at: values for at, values in plain.items() if values is not None}
    types = {f"c{at}": "DOUBLE" if at in known else "VARCHAR" for at in range(len(sheet.names))}
    gaps = (sheet.first.iloc[np.isnan(values), at] for at, values in known.items())
    blanks = sorted({"", *chain.from_iterable(gaps)}.intersection(USUAL_BLANKS))
    options = {"columns": types, "skip": skip, "nullstr": blanks, "decimal_separator": mark}
    # DuckDB blanks these words in every column, and NA may be a label.
    at_risk = [column for column in types if types[column] == "VARCHAR" and blanks != [""]]
    done = 0
    with suppress(InputError), closing(read(options)) as chunks:  # type: ignore[type-var]
        for chunk in chunks if known else ():
            # An empty line above the header, or one in the table, would put the rows out of step.
            if len(without_empty_rows(chunk)) < len(chunk) or not (done or _agrees(chunk, known)):
                break
            if any(chunk[column].hasnans for column in at_risk):
                break
            chunk.index, done = pd.RangeIndex(done, done + len(chunk)), done + len(chunk)
            yield chunk
        else:
            if done:
                return
    as_text = chain([sheet.first], sheet.rest)
    yield from (chunk.loc[done:] for chunk in as_text if chunk.index[-1] >= done)


def _agrees(chunk: pd.DataFrame, known: dict[int, Any]) -> bool:
    return all(
        np.array_equal(chunk.iloc[: len(values), at], values[: len(chunk)], equal_nan=True)
        for at, values in known.items()
    )


def lines_above(dialect: Dialect) -> int:
    """Lines above a stated header, which are not read at all."""
    return max(0, (dialect.header_row or 0) - 1)


def _survey(path: Path, dialect: Dialect) -> tuple[str, int, bool]:
    """The separator that splits most lines alike, their most cells, and whether they end alike.

    DuckDB's own guess takes decimal commas for separators, and hides uneven lines.
    """
    with (
        reading(path, dialect.encoding),
        open_file(path, "rt", encoding=dialect.encoding or "utf-8", errors="replace") as file,
    ):
        for _ in islice(file, lines_above(dialect)):
            pass
        sample = file.read(_SAMPLE_CHARACTERS)
        # DuckDB takes mixed line ends only when it also overlooks stray quotes.
        strict = not isinstance(file.newlines, tuple)  # type: ignore[attr-defined]
    marks = dialect.separator or _SEPARATORS
    if '"' in sample:
        sample = re.sub(rf'(?<![^\n{re.escape(marks)} \ufeff])"[^"]*(?:""[^"]*)*"', "\0", sample)
    lines = [line for line in sample.split("\n") if line.strip()][:_SAMPLE_LINES]
    widths = {mark: Counter(line.count(mark) + 1 for line in lines) for mark in marks}

    def agreeing(separator: str) -> int:
        """Next to none in a file of one column, whatever its text holds."""
        most = max((n for width, n in widths[separator].items() if width > 1), default=0)
        return most if 3 * most > len(lines) else int(separator == ",")

    separator = max(marks, key=agreeing)
    widest = max(widths[separator], default=0)
    check_width(widest, path)
    return separator, widest, strict
