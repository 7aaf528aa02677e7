"""DuckDB, which reads every format but workbooks."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path

import duckdb

from labelproof._util.errors import InputError

CELLS_PER_CHUNK = 500_000
VECTOR_ROWS = 2048


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Rows are read in order, so more threads would only wait."""
    off = dict.fromkeys(["autoinstall_known_extensions", "enable_external_file_cache"], False)
    return duckdb.connect(config={"threads": 1, **off})


@contextmanager
def connect(path: Path, fix: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection whose errors name `path` and the `fix`, around DuckDB's own account."""
    try:
        with _database().cursor() as cursor:
            cursor.execute("SET enable_progress_bar = false")  # it would go to stdout
            yield cursor
    except (duckdb.Error, OSError) as error:  # Arrow passes DuckDB's errors on as the second
        lines = filter(None, str(error).splitlines())  # later ones are on DuckDB's own options
        cause = "; ".join(line[:200].strip(" .") for line in islice(lines, 3))
        raise InputError(f"{path} cannot be read ({cause}). {fix}") from error


def pattern(path: Path) -> str:
    """The glob that matches this file alone."""
    return glob.escape(str(path.absolute()))


def rows_per_chunk(width: int) -> int:
    """A multiple of `VECTOR_ROWS`, and no more than ten, since a row's texts may be long."""
    return VECTOR_ROWS * min(10, max(1, CELLS_PER_CHUNK // (width * VECTOR_ROWS)))
