"""Text files, which may be compressed and in any encoding that the user states."""

import gzip
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from labelproof._util.errors import InputError
from labelproof._util.options import option


def open_file(path: Path, mode: str, **options: Any) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **options)


@contextmanager
def reading(path: Path, encoding: str | None) -> Iterator[None]:
    """Name the file if it cannot be unpacked or decoded."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Give its encoding with "
            f"{option('encoding')}."
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Check the file.") from error


@contextmanager
def as_utf8(path: Path, encoding: str | None, blanked: int = 0) -> Iterator[Path]:
    """The file or a copy of it for DuckDB, which knows few encodings.

    The first `blanked` lines are emptied, so that the others keep their numbers.
    """
    if encoding is None and not blanked:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name[:-3] if path.suffix.lower() == ".gz" else path.name)
        with (
            reading(path, encoding),
            open_file(path, "rt", encoding=encoding or "utf-8", newline="") as source,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            target.writelines(line[len(line.rstrip("\r\n")) :] for line in islice(source, blanked))
            shutil.copyfileobj(source, target)
        yield copy
