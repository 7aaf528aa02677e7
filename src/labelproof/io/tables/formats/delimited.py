"""CSV files, with any separator."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd

from labelproof._util.options import option
from labelproof.io.limits import MOST_LINE_BYTES, check_width
from labelproof.io.tables.dialect import Dialect
from labelproof.io.tables.formats import query
from labelproof.io.tables.formats.text import as_utf8, open_text
from labelproof.io.tables.header import TOP_LINES, find_table
from labelproof.io.tables.table import Chunk, Table

# Every line arrives, as text: a cell that a short line lacks is NULL, and an empty one is ''.
_OPTIONS = {
    "header": False,
    "nullstr": "\1",
    "null_padding": True,
    "quote": '"',
    "escape": '"',
    "comment": "",
    "parallel": False,
    "max_line_size": MOST_LINE_BYTES,
    "buffer_size": 2 * MOST_LINE_BYTES,
    "hive_partitioning": False,
}
_MOST_CASTS = 2_000  # DuckDB takes seconds to plan more


def open_delimited(
    path: Path, name: str, expected: Collection[str] | None, dialect: Dialect
) -> Table:
    with open_text(path, dialect.encoding) as file:
        list(islice(file, skipped_lines(dialect)))
        top = file.read(MOST_LINE_BYTES)
        # DuckDB takes mixed line ends only when it also overlooks stray quotes.
        strict = not isinstance(file.newlines, tuple)  # type: ignore[attr-defined]
    separator, width = _sniff(path, dialect, top)
    columns = {f"c{at}": "VARCHAR" for at in range(width + 1)}  # one more shows a line too long
    options = {"sep": separator, "columns": columns, "auto_detect": False, "strict_mode": strict}

    def lines(decimals: Mapping[int, str]) -> Iterator[Chunk]:
        if not (cast := dict(islice(decimals.items(), _MOST_CASTS))):
            return _run("FROM read_csv({})", path, dialect, options)
        chunks = _run(_cast_query(len(columns), cast), path, dialect, options)
        return (_with_unparsed(chunk, list(cast)) for chunk in chunks)

    return replace(find_table(lines, name, expected, dialect.header_row), separator=separator)


def _sniff(path: Path, dialect: Dialect, top: str) -> tuple[str, int]:
    """The separator and the most cells on a line, by DuckDB's sniffer, given the file's `top`."""
    lines = list(filter(str.strip, "_".join(top.split('"')[::2]).splitlines()))[:TOP_LINES]
    counts = {sep: [line.count(sep) for line in lines] for sep in dialect.separator or "\t;,|"}
    # Before sniffing too, since DuckDB sets memory aside for each column.
    check_width(1 + max(median_high(found or [0]) for found in counts.values()), path)
    # The sniffer lets commas win a tie, though beside semicolons or tabs they are decimal.
    even = (sep for sep, found in counts.items() if len(set(found)) == 1 and found[0])
    options = {"sep": dialect.separator or next(even, None), "strict_mode": False, "sample_size": 1}
    sql = "SELECT Delimiter, len(Columns) FROM sniff_csv({}, all_varchar = true)"
    (separator,), (width,) = next(_run(sql, path, dialect, options))
    if not dialect.separator and 2 * np.count_nonzero(counts[separator]) <= len(lines):
        separator = ","  # one column, whose texts hold another separator here and there
    check_width(width, path)
    return separator, width


def _run(sql: str, path: Path, dialect: Dialect, options: Mapping[str, Any]) -> Iterator[Chunk]:
    """Run SQL in which {} stands for the file and its options."""
    options = _OPTIONS | {key: value for key, value in options.items() if value is not None}
    arguments = ", ".join(["?", *(f"{key} = ?" for key in options)])
    fix = (
        'Put quotes around a cell that holds the separator or a quote, and write a quote as "". '
        f"A line may have {MOST_LINE_BYTES / 1e6:g} MB. Or give {option('separator')}, "
        f"{option('header_row')} or {option('encoding')}."
    )
    with (
        as_utf8(path, dialect.encoding, skipped_lines(dialect)) as text,
        query.connect(path, fix) as cursor,
    ):
        cursor.execute("PRAGMA disable_optimizer")  # it can turn TRY_CAST into CAST
        cursor.execute(sql.format(arguments), [query.pattern(text), *options.values()])
        yield from query.chunks(cursor)


def skipped_lines(dialect: Dialect) -> int:
    """The lines above a stated header, which are not read at all."""
    return max(0, (dialect.header_row or 0) - 1)


def _cast_query(width: int, decimals: Mapping[int, str]) -> str:
    """SQL that casts these columns to numbers, which is several times as fast as Python.

    A last column lists their text on rows where one holds other text, or none holds a number.
    """
    # With decimal commas a point must fail, since it may separate thousands.
    plain = {".": "c{}", ",": "replace(replace(c{}, '.', '!'), ',', '.')"}
    casts = ", ".join(
        f"TRY_CAST({plain[d].format(at)} AS DOUBLE) v{at}" for at, d in decimals.items()
    )
    cells = ", ".join(f"v{at}" if at in decimals else f"c{at}" for at in range(width))
    failed = " OR ".join(f"(v{at} IS NULL AND c{at} NOT IN ('', 'NA', '?'))" for at in decimals)
    values = ", ".join(f"v{at}" for at in decimals)
    texts = ", ".join(f"coalesce(c{at}, '')" for at in decimals)
    return (
        f"SELECT {cells}, CASE WHEN {failed} OR isnan(coalesce({values}, 'nan')) THEN [{texts}] "
        f"END FROM (SELECT *, {casts} FROM read_csv({{}}))"
    )


def _with_unparsed(chunk: Chunk, cast: list[int]) -> Chunk:
    """The result of `_cast_query`, with the text put back in cells that are not plain numbers."""
    *columns, listed = chunk
    rows = np.flatnonzero(pd.notna(listed))
    for at, texts in zip(cast, np.array(listed[rows].tolist(), object).T, strict=False):
        if (unparsed := np.isnan(columns[at][rows]) & (texts != "")).any():
            columns[at] = columns[at].astype(object)
            columns[at][rows[unparsed]] = texts[unparsed]
    return columns
