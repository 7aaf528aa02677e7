"""The user's own table file again, with some labels changed and some rows left out."""

from collections.abc import Collection, Mapping
from pathlib import Path

from labelproof._util.errors import InputError
from labelproof.io.dataset import Columns, Label
from labelproof.io.tables.dialect import Dialect
from labelproof.io.tables.edits.change import Change
from labelproof.io.tables.edits.delimited import edit_delimited
from labelproof.io.tables.edits.records import edit_json, edit_parquet
from labelproof.io.tables.edits.workbook import edit_workbook
from labelproof.io.tables.formats.workbook import open_workbook
from labelproof.io.tables.roles import expected_names
from labelproof.io.tables.sheets import file_format, open_sheet


def rewrite_table(
    source: Path,
    target: Path,
    columns: Columns,
    dialect: Dialect,
    labels: Mapping[int, Label],
    dropped: Collection[int],
) -> None:
    """Write `source` to `target` in its own format. Rows are numbered as in `Dataset.rows`.

    Give the `columns` and `dialect` that it was read with. With no label column, one is added.
    """
    kind, name, expected = file_format(source), str(source), expected_names(columns, None)
    if file_format(target) != kind:
        suffix = Path(source.name.removesuffix(".gz")).suffix
        raise InputError(f"The new table has the format of {source}. End its name with {suffix}.")
    if kind == "excel":
        sheet, grid = open_workbook(source, name, expected, expected or (), dialect)
    else:
        sheet = open_sheet(source, name, expected, dialect)
    change = Change.of(sheet, name, columns, labels, dropped)
    if kind == "excel":
        edit_workbook(source, target, sheet, grid, change)
    elif kind == "csv":
        edit_delimited(source, target, sheet, change, dialect)
    elif kind == "json":
        edit_json(source, target, change, dialect.encoding)
    else:
        edit_parquet(source, target, change)
