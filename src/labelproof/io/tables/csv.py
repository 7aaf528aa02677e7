"""The CSV files that labelproof writes: safe to open in a spreadsheet, and read back exactly."""

import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd

from labelproof._util.errors import InputError
from labelproof._util.files import PathLike, output_file
from labelproof._util.options import option
from labelproof.io.tables.dialect import GUESSED, Dialect
from labelproof.io.tables.sheets import open_sheet

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Apostrophes
# that are already there get one more, so that reading can always take one off.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_OWN_COLUMNS = ("row", "id", "given", "suggested", "label", "corrected", "annotator")
_OTHER_FORMATS = {".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".tsv", ".npz", ".gz", ".zip"}


def csv_file(path: PathLike) -> AbstractContextManager[Path]:
    """`output_file` for a CSV file that the user names."""
    if (named := Path(path)).suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"The output is a CSV file. Name it {named.with_suffix('.csv')}.")
    return output_file(path)


def write_csv(frames: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write one table, whole or in parts, as UTF-8. Booleans are true and false."""
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        for part, frame in enumerate([frames] if isinstance(frames, pd.DataFrame) else frames):
            safe = pd.DataFrame({guarded(name): _safe(frame[name]) for name in frame})
            safe.to_csv(file, header=part == 0, index=False, lineterminator="\r\n")


def read_own_csv(path: PathLike, dialect: Dialect | None = None) -> pd.DataFrame:
    """The text of every cell that `write_csv` wrote, also once it is saved as a workbook.

    `dialect` is None for a file that the user's options do not describe.
    """
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    try:
        return _cells(Path(path), dialect or GUESSED)
    except InputError as error:
        if dialect is None and option("encoding") in str(error):
            raise InputError(
                f"{path} is not a table in UTF-8. Save it as 'CSV UTF-8', or as an .xlsx workbook."
            ) from error
        raise


def _cells(path: Path, dialect: Dialect) -> pd.DataFrame:
    sheet = open_sheet(path, str(path), _OWN_COLUMNS, dialect)
    if faults := [fault for at, fault in sheet.faults.items() if 0 <= at < len(sheet.names)]:
        raise InputError(faults[0])
    frame = pd.concat([sheet.first, *sheet.rest]).astype(object)
    frame = frame.where(frame.notna(), "").map(lambda cell: _unguarded(str(cell)))
    return frame.set_axis([_unguarded(name) for name in sheet.names], axis=1)


def _safe(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "b":
        return column.map({True: "true", False: "false"})
    if column.dtype.kind in "fiu":
        return column
    cells = column.to_numpy(object)
    risky = {cell: guarded(cell) for cell in pd.unique(cells) if guarded(cell) is not cell}
    return pd.Series([risky.get(c, c) for c in cells] if risky else cells, column.index, object)


def guarded(cell: Any) -> Any:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell
