"""Editing a workbook through openpyxl."""

import zipfile
from copy import copy
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.table import TableColumn

from labelproof._util.errors import InputError, warn
from labelproof.io.tables.csv import escape_formula
from labelproof.io.tables.edits.change import Change, typed_like
from labelproof.io.tables.edits.deletion import delete_rows, formula_cells
from labelproof.io.tables.formats.grid import Grid
from labelproof.io.tables.formats.workbook import opening_workbook
from labelproof.io.tables.table import Table


def edit_workbook(source: Path, target: Path, table: Table, grid: Grid, change: Change) -> None:
    with opening_workbook(source):
        book = load_workbook(source, keep_vba=target.suffix.lower() == ".xlsm", rich_text=True)
    page, rows = book[grid.title], grid.rows[table.lines_above :]
    column = table.margin + change.column + 1
    labels = {rows[row]: label for row, label in change.labels.items()}
    dropped = sorted(rows[row] for row in change.dropped)
    _unmerge(page, set(rows), column, set(labels), set(dropped))
    if change.adds_column:
        header = None if table.header_line is None else grid.rows[table.header_line]
        _add_column(page, header, rows, column, change.name, source)
    cells = [page.cell(row, column) for row in rows]
    plain = [cell for cell in cells if cell.data_type != "f" and cell.value is not None]
    values = typed_like((cell.value for cell in plain), labels.values())
    if not change.adds_column:  # a code such as 002 may be the number 2 in a format
        shown = dict(zip(grid.rows, grid.cells[:, column - 1], strict=True))
        values |= {str(shown[cell.row]): cell.value for cell in plain if cell.data_type == "n"}
    for row, label in labels.items():
        _store(page.cell(row, column), values[str(label)])
    if dropped:
        delete_rows(page, dropped)
    _note_losses(book, source)
    book.save(target)


def _store(cell: Any, value: Any) -> None:
    if isinstance(value, str) and ILLEGAL_CHARACTERS_RE.search(value):
        raise InputError(f"A workbook cannot hold the label {value!r}. Spell it another way.")
    cell.value = value
    if isinstance(value, str):
        cell.data_type = "s"  # openpyxl takes =a for a formula, and #N/A for an error
        if escape_formula(value) != value:
            cell.quotePrefix = True


def _unmerge(page: Any, rows: set[int], column: int, changed: set[int], dropped: set[int]) -> None:
    """Split each merged cell that no longer has one value or its first row, and fill its range."""
    for area in list(page.merged_cells.ranges):
        down = rows.intersection(range(area.min_row, area.max_row + 1))
        across = range(area.min_col, area.max_col + 1)
        if area.min_row in dropped or (column in across and not changed.isdisjoint(down)):
            first = page.cell(area.min_row, area.min_col)
            page.unmerge_cells(area.coord)
            for cell in (page.cell(row, at) for row in down for at in across):
                cell.value, cell.data_type = first.value, first.data_type
                _style_like(cell, first)


def _add_column(
    page: Any, header: int | None, rows: list[int], column: int, name: str, source: Path
) -> None:
    for cell in (page.cell(row, column) for row in filter(None, [header, *rows])):
        if cell.value is not None or cell.coordinate in page.merged_cells:
            raise InputError(
                f"{source}: cell {cell.coordinate} is in the way of the new label column. Move it."
            )
    if header is None:
        return
    page.cell(header, column, name)
    _style_like(page.cell(header, column), page.cell(header, column - 1))
    for table in page.tables.values():  # or sorting it would leave the labels behind
        area = CellRange(table.ref)
        if (area.min_row, area.max_col) == (header, column - 1):
            last = max(known.id for known in table.tableColumns)
            table.tableColumns.append(TableColumn(id=last + 1, name=name))
            for part in filter(None, [table, table.autoFilter]):
                wider = CellRange(part.ref)
                wider.expand(right=1)
                part.ref = wider.coord


def _style_like(cell: Any, other: Any) -> None:
    for part in "font", "fill", "border", "alignment", "number_format", "protection":
        setattr(cell, part, copy(getattr(other, part)))


def _note_losses(book: Any, source: Path) -> None:
    if any(next(formula_cells(page), None) for page in book.worksheets):
        warn(
            f"The formulas of {source} are kept, but not their saved values. Before a program "
            "reads the new workbook, open it in a spreadsheet program and save it."
        )
    with zipfile.ZipFile(source) as archive:
        parts = archive.namelist()
    if any(part.startswith(("xl/drawings/drawing", "xl/pivot", "xl/slicer")) for part in parts):
        warn(
            f"{source} has charts, pictures, shapes or pivot tables. They may be lost, or look "
            "different, in the new workbook, and do not follow rows that were dropped."
        )
