"""The user's own table file again, with some labels changed and some rows left out."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from labelproof._util.errors import InputError
from labelproof.io.dataset import Columns, Label
from labelproof.io.tables.dialect import Dialect, file_format
from labelproof.io.tables.edits.change import Change
from labelproof.io.tables.edits.text import edit_delimited, edit_json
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
    rows = sum(len(chunk[0]) for chunk in table.chunks({}))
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
        _edit_parquet(source, target, change)


def _edit_parquet(source: Path, target: Path, change: Change) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.ParquetFile(source).read()
    if change.adds_column:
        labels = [change.labels.get(row) for row in range(change.rows)]
        if len(set(map(type, change.labels.values()))) > 1:
            labels = [None if label is None else str(label) for label in labels]
        table = table.append_column(change.name, pa.array(labels))
    else:
        field, cells = table.field(change.column), table[change.column].to_pylist()
        listed = pa.types.is_list(field.type) or pa.types.is_large_list(field.type)
        kind, stored = getattr(field.type, "value_type", field.type), {}
        for text in set(map(str, change.labels.values())):
            try:
                stored[text] = pa.scalar(text).cast(kind).as_py()
            except pa.ArrowException as error:
                raise InputError(
                    f"The label column of {source} has the type {kind}, which cannot hold "
                    f"{text!r}. Change that label, or save the column as text."
                ) from error
        for row, label in change.labels.items():
            cells[row] = [stored[str(label)]] if listed else stored[str(label)]
        table = table.set_column(change.column, field, pa.array(cells, field.type))
    pq.write_table(table.filter([row not in change.dropped for row in range(change.rows)]), target)
