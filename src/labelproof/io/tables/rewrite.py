"""The user's own table file again, with some labels changed and some rows left out."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from labelproof._util.errors import InputError
from labelproof.io.dataset import Columns, Label
from labelproof.io.tables.dialect import Dialect, file_format
from labelproof.io.tables.edits.change import Change
from labelproof.io.tables.edits.delimited import edit_delimited
from labelproof.io.tables.edits.records import edit_json, edit_parquet
from labelproof.io.tables.edits.workbook import edit_workbook
from labelproof.io.tables.formats import open_file
from labelproof.io.tables.formats.workbook import open_workbook
from labelproof.io.tables.roles import expected_names, resolve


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
        table, grid = open_workbook(source, name, expected, expected or (), dialect)
    else:
        table = open_file(source, name, expected, dialect)
    rows = sum(len(chunk[0]) for chunk in table.chunks())
    if absent := [row for row in (*labels, *dropped) if not 0 <= row < rows]:
        raise InputError(
            f"{source} has {rows:,} rows, and so no row {absent[0]}. It has changed since its "
            "labels were checked. Check it again."
        )
    label = resolve(Columns(columns.label), table.names, name).label
    if label is None and "label" in map(str.casefold, table.names):
        raise InputError(
            f"{source} has a column 'label' that was not read as the labels, so none can be "
            "added. Rename that column."
        )
    gone = frozenset(map(int, dropped))
    kept = {int(row): np.asarray(new).item() for row, new in labels.items() if row not in gone}
    column = len(table.names) if label is None else table.names.index(label)
    change = Change(label or "label", column, label is None, rows, kept, gone)
    if kind == "excel":
        edit_workbook(source, target, table, grid, change)
    elif kind == "csv":
        edit_delimited(source, target, table, change, dialect)
    elif kind == "json":
        edit_json(source, target, change, dialect.encoding)
    else:
        edit_parquet(source, target, change)
