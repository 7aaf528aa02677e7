"""DuckDB, which reads every format but workbooks."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from pathlib import Path

import duckdb
import pandas as pd

from labelproof._util.errors import InputError
from labelproof._util.options import option
from labelproof.io.limits import MOST_LINE_BYTES, MOST_RECORD_BYTES

CELLS_PER_CHUNK = 1_000_000
VECTOR_ROWS = 2048
ONE_RECORD_A_LINE = 'Write a record for each row, one on each line, as {"age": 39, "label": "a"}.'


def new_database() -> duckdb.DuckDBPyConnection:
    """Rows are read in order, so more threads would only wait."""
    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


@contextmanager
def connected(
    path: Path, shared: duckdb.DuckDBPyConnection | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection, to `shared` or a new database, whose errors become messages about `path`."""
    try:
        with new_database() if shared is None else shared.cursor() as database:
            database.execute("SET enable_progress_bar = false")  # it would go to stdout
            yield database
    except duckdb.Error as error:
        raise InputError(_explain(error, path)) from error


def pattern(path: Path) -> str:
    """What matches this file alone."""
    return glob.escape(str(path.absolute()))


def chunks(
    result: duckdb.DuckDBPyConnection, *, first_small: bool = False
) -> Iterator[pd.DataFrame]:
    vectors = max(1, CELLS_PER_CHUNK // (len(result.description) * VECTOR_ROWS))
    for count in chain([1] * first_small, repeat(vectors)):
        if not len(chunk := result.fetch_df_chunk(count)):
            return
        yield chunk


def _explain(error: duckdb.Error, path: Path) -> str:
    message = str(error)
    line = re.search(r"on Line: (\d+)", message)
    place = f"{path}, line {line[1]}," if line else str(path)
    if "Expected Number of Columns" in message:
        return (
            f"{place} has more cells than the lines above it. Mend or remove it, put quotes around "
            f"any cell that holds the separator, or state that with {option('separator')}."
        )
    if "unterminated quote" in message:
        return (
            f"{place} has a cell that starts with a quote and does not end with one. Put quotes "
            'around the whole cell, and write each quote inside it twice, as "".'
        )
    if "Maximum line size" in message:
        return (
            f"{place} is longer than the limit of {MOST_LINE_BYTES / 1e6:g} MB. Shorten it, or "
            "close the quote that was left open."
        )
    if "maximum_object_size" in message:
        return (
            f"{place} has a record longer than the limit of {MOST_RECORD_BYTES / 2**20:g} MiB. "
            f"{ONE_RECORD_A_LINE}"
        )
    if "compression type is not supported" in message:
        return f"{place} is compressed, and not with gzip. Unpack it first."
    if "unicode" in message.lower() or "UTF-8" in message:
        return (
            f"{place} is not UTF-8 text. If it is a table, give its encoding, as in "
            f"{option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}, or save it as 'CSV "
            "UTF-8'. Give arrays as an .npz file, and images as a folder."
        )
    if fault := re.search(r"Malformed JSON .* in (?:line|record/value) (\d+): ([^.\n]*)", message):
        # DuckDB's count can be one too high.
        return (
            f"{place} is not valid JSON in record {fault[1]} or the one before it ({fault[2]}). "
            f"{ONE_RECORD_A_LINE}"
        )
    causes = [text for text in message.splitlines() if not re.search("Line: |^$", text)]
    cause = causes[0].rpartition("Error: ")[2].strip(" .") if causes else message
    return f"{place} cannot be read as a table ({cause[:300]}). Mend it, or save it again."
