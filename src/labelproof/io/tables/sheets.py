"""Opening a table file of any format. Each format's library is imported when a file needs it."""

from collections.abc import Collection
from pathlib import Path

from labelproof._util.errors import warn
from labelproof._util.options import option
from labelproof.io.tables.dialect import GUESSED, Dialect
from labelproof.io.tables.header import Sheet

_OPTIONS = {
    "csv": ("separator", "decimal", "header_row", "encoding"),
    "excel": ("decimal", "header_row", "sheet"),
    "json": ("decimal", "encoding"),
    "parquet": ("decimal",),
}


def file_format(path: Path) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return "excel"
    if suffix in (".jsonl", ".ndjson", ".json"):
        return "json"
    return "parquet" if suffix in (".parquet", ".pq") else "csv"


def note_unused(dialect: Dialect, path: Path | None, name: str) -> None:
    """`path` is None for rows that are in no table file."""
    fitting = ("decimal",) if path is None else _OPTIONS[file_format(path)]
    for part, value in vars(dialect).items():
        if value is not None and part not in fitting:
            warn(f"{name}: {option(part)} has no effect on input of this kind.")


def open_sheet(
    path: Path,
    name: str,
    expected: Collection[str] | None,
    dialect: Dialect = GUESSED,
    needed: Collection[str] = (),
) -> Sheet:
    """`expected` names give the header away. `needed` ones, if fewer, pick a workbook's sheet."""
    kind = file_format(path)
    if kind == "excel":
        from labelproof.io.tables.formats.workbook import open_workbook

        return open_workbook(path, name, expected, needed or expected or (), dialect)[0]
    from labelproof.io.tables.formats import delimited, records

    if kind == "csv":
        return delimited.open_delimited(path, name, expected, dialect)
    if kind == "json":
        return records.open_json(path, name, dialect.encoding)
    return records.open_parquet(path, name)
