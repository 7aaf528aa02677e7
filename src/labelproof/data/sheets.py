"""Table files as a stream of raw cells."""

import csv
import glob
import gzip
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import duckdb
import pandas as pd

from labelproof.core.errors import InputError

CELLS_PER_CHUNK = 1_000_000
_DUCKDB_VECTOR_ROWS = 2048

_SEPARATORS = "\t;,|"
_SAMPLE_CHARACTERS = 2**21
_SAMPLE_LINES = 200

# Every line arrives, as text: a cell that a short line lacks is NULL, and an empty one is ''.
_CSV = """
    FROM read_csv(?, sep = ?, columns = ?, auto_detect = false, header = false, quote = '"',
        escape = '"', nullstr = chr(1), null_padding = true, parallel = false, strict_mode = false,
        hive_partitioning = false)
"""
_PARQUET = "FROM read_parquet(?, hive_partitioning = false)"
_JSON = "FROM read_json(?, sample_size = -1, hive_partitioning = false)"


def file_format(path: Path) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return "excel"
    if suffix in (".jsonl", ".ndjson", ".json"):
        return "json"
    return "parquet" if suffix in (".parquet", ".pq") else "csv"


def read_cells(path: Path) -> Iterator[pd.DataFrame]:
    """A file's rows, in chunks. In CSV and Excel files, titles and the header are rows too."""
    kind = file_format(path)
    if kind == "excel":
        yield _read_excel(path)
        return
    query = {"csv": _CSV, "parquet": _PARQUET, "json": _JSON}[kind]
    options = _csv_options(path) if kind == "csv" else ()
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            result = database.execute(query, [glob.escape(str(path.absolute())), *options])
            vectors = max(1, CELLS_PER_CHUNK // (len(result.description) * _DUCKDB_VECTOR_ROWS))
            while len(chunk := result.fetch_df_chunk(vectors)):
                yield chunk
    except duckdb.Error as error:
        raise InputError(_explain(error, path)) from error


def _csv_options(path: Path) -> tuple[str, dict[str, str]]:
    """The separator that splits most lines alike, and enough columns to show a line too long.

    DuckDB's own guess takes decimal commas for separators, and hides uneven lines.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8", errors="replace") as file:
            sample = file.read(_SAMPLE_CHARACTERS)
    except (OSError, EOFError) as error:
        raise InputError(f"{path} cannot be read ({error}). Check the file.") from error
    lines = sample.split("\n")
    widths = {
        separator: Counter(
            len(cells) for cells in islice(csv.reader(lines, delimiter=separator), _SAMPLE_LINES)
        )
        for separator in _SEPARATORS
    }

    def agreeing(separator: str) -> int:
        return max((count for width, count in widths[separator].items() if width > 1), default=0)

    separator = max(_SEPARATORS, key=agreeing)
    return separator, {f"c{at}": "VARCHAR" for at in range(max(widths[separator]) + 1)}


def _read_excel(path: Path) -> pd.DataFrame:
    try:
        return pd.read_excel(path, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except (zipfile.BadZipFile, KeyError, ValueError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as an .xlsx workbook ({error}). Save it as .xlsx or CSV."
        ) from error


def _explain(error: duckdb.Error, path: Path) -> str:
    return f"{path} cannot be read as a table: {str(error).splitlines()[0]}"
