"""What a sheet's XML says beyond its values, and openpyxl leaves out when it streams them."""

from dataclasses import dataclass, field
from typing import IO

from openpyxl.utils import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

_ROW, _COLUMN, _FORMULA, _VALUE, _MERGE = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "col", "f", "v", "mergeCell")
)


@dataclass
class Markup:
    """Cells are (row, column), both from 1. `results` counts each formula's saved value once."""

    merged: list[CellRange] = field(default_factory=list)
    uncomputed: list[tuple[int, int]] = field(default_factory=list)
    results: set[str] = field(default_factory=set)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: list[range] = field(default_factory=list)


def read_markup(xml: IO[bytes]) -> Markup:
    markup, row = Markup(), 0
    for _, element in iterparse(xml):
        if element.tag == _ROW:
            row = int(float(element.get("r", row + 1)))
            if element.get("hidden") in ("1", "true"):
                markup.hidden_rows.add(row)
            for at, cell in enumerate(element, 1):
                if cell.find(_FORMULA) is None:
                    continue
                if result := cell.findtext(_VALUE):
                    markup.results.add(result)
                elif cell.get("t") not in ("str", "inlineStr"):  # those gave an empty text
                    place = cell.get("r")
                    markup.uncomputed.append(coordinate_to_tuple(place) if place else (row, at))
            element.clear()
        elif element.tag == _MERGE:
            markup.merged.append(CellRange(element.get("ref")))
        elif element.tag == _COLUMN and element.get("hidden") in ("1", "true"):
            first, last = int(element.get("min")), int(element.get("max"))
            markup.hidden_columns.append(range(first, last + 1))
    return markup
