"""Deleting a sheet's rows as a spreadsheet program does. openpyxl's own way moves only values."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from openpyxl.formatting.formatting import ConditionalFormattingList
from openpyxl.formula.tokenizer import Token, Tokenizer
from openpyxl.worksheet.cell_range import MultiCellRange

_REFERENCE = re.compile(r"(\$?[A-Za-z]{0,3}\$?)(\d+)(?:(:\$?[A-Za-z]{0,3}\$?)(\d+))?")
_GONE = "#REF!"


@dataclass(frozen=True)
class _Shift:
    title: str
    dropped: list[int]

    def row(self, row: int) -> int:
        return row - bisect_left(self.dropped, row)

    def area(self, reference: str) -> str:
        if not (found := _REFERENCE.fullmatch(reference)):
            return reference
        first, last = self.row(int(found[2])), int(found[4] or found[2])
        last -= bisect_right(self.dropped, last)
        if last < first:
            return _GONE
        return f"{found[1]}{first}" + (f"{found[3]}{last}" if found[3] else "")

    def areas(self, ranges: Any) -> str:
        return " ".join(area for area in map(self.area, str(ranges).split()) if area != _GONE)

    def formula(self, text: str, home: str | None) -> str:
        """`home` is the sheet that a reference means if it names none."""
        start = "=" * text.startswith("=")
        tokens = Tokenizer("=" + text.removeprefix("=")).items
        for token in tokens:
            if token.subtype == Token.RANGE:
                sheet, bang, reference = token.value.rpartition("!")
                title = sheet.removeprefix("'").removesuffix("'").replace("''", "'") or home
                if title and title.casefold() == self.title.casefold():
                    token.value = sheet + bang + self.area(reference)
        return start + "".join(token.value for token in tokens)


def formula_cells(page: Any) -> Iterator[Any]:
    # The public iterators create every empty cell up to the farthest filled one.
    return (cell for cell in page._cells.values() if cell.data_type == "f")


def delete_rows(page: Any, dropped: list[int]) -> None:
    """Move up what is below the sorted rows `dropped`, and all that refers to it."""
    shift, gone = _Shift(page.title, dropped), set(dropped)
    cells = [cell for cell in page._cells.values() if cell.row not in gone]
    for cell in cells:
        cell.row = shift.row(cell.row)
        if cell.hyperlink:
            cell.hyperlink.ref = cell.coordinate
    page._cells = {(cell.row, cell.column): cell for cell in cells}
    heights = {row: size for row, size in page.row_dimensions.items() if row not in gone}
    page.row_dimensions.clear()
    for row, size in heights.items():
        size.index = shift.row(row)
        page.row_dimensions[size.index] = size
    merged = shift.areas(page.merged_cells).split()
    page.merged_cells = MultiCellRange([a for a in merged if len(set(a.split(":"))) > 1])
    tables = list(page.tables.values())
    for part in page.auto_filter, *tables, *(table.autoFilter for table in tables):
        if part and part.ref:
            part.ref, part.sortState = shift.area(part.ref), None
    _shift_rules(page, shift)
    _shift_formulas(page.parent, shift)


def _shift_rules(page: Any, shift: _Shift) -> None:
    def moved(formula: str | None, ranges: Any) -> str | None:
        """A rule's formula is written for its first cell, whose place the next one takes."""
        if formula is None:
            return None
        first = min(area.min_row for area in ranges.ranges)
        others = [row for row in shift.dropped if row != first]
        return _Shift(shift.title, others).formula(formula, shift.title)

    checks = page.data_validations
    for check in checks.dataValidation:
        if check.sqref:
            check.formula1 = moved(check.formula1, check.sqref)
            check.formula2 = moved(check.formula2, check.sqref)
            check.sqref = shift.areas(check.sqref)
    formats, page.conditional_formatting = page.conditional_formatting, ConditionalFormattingList()
    for entry in formats:
        for rule in entry.rules if (ranges := shift.areas(entry.sqref)) else ():
            rule.formula = [moved(formula, entry.sqref) for formula in rule.formula]
            page.conditional_formatting.add(ranges, rule)


def _shift_formulas(book: Any, shift: _Shift) -> None:
    for page in book.worksheets:
        for cell in formula_cells(page):
            if isinstance(cell.value, str):
                cell.value = shift.formula(cell.value, page.title)
            elif getattr(cell.value, "text", None):  # an array formula
                cell.value.text = shift.formula(cell.value.text, page.title)
                if page.title == shift.title:
                    cell.value.ref = shift.area(cell.value.ref)
    for owner in book, *book.worksheets:
        for name in owner.defined_names.values():
            name.attr_text = shift.formula(name.attr_text, None)
