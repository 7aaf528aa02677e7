"""Whether a point or a comma is the decimal mark of a table's numbers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, warn
from labelproof._util.options import option
from labelproof.io.tables.cells import number


def decimal_marks(
    columns: Mapping[str, pd.Series], source: str, separator: str | None
) -> dict[str, str]:
    """Each numeric column's decimal mark. Where 1,234 could be either, the other columns decide.

    `separator` is that of a CSV file, and None for any other table.
    """
    shown = {name: _marks_shown(cells) for name, cells in columns.items()}
    in_table = set().union(*shown.values())
    marks = {}
    for name, cells in columns.items():
        if len(shown[name]) > 1:
            raise InputError(
                f"{source}: column {name!r} mixes decimal points and decimal commas, as in "
                f"{shown[name]['.']!r} and {shown[name][',']!r}. Use one of them throughout, or "
                f"name the right one with {option('decimal')}."
            )
        evidence = set(shown[name]) or in_table
        marks[name] = "," if evidence == {","} else "."
        if len(evidence) != 1:
            if commas := _doubtful(cells, ","):
                raise InputError(f"{_either(cells, commas[0], source)} {_fix()}")
            if separator:
                _judge_points(cells, source, separator)
    return marks


def is_marked(cells: pd.Series) -> bool:
    """Whether any cell is text with a point or a comma."""
    return any(any(_written_with(cells, mark)) for mark in ".,")


def _written_with(cells: pd.Series, mark: str) -> Iterator[str]:
    texts = [] if cells.dtype.kind in "fiub" else np.asarray(cells, object).tolist()
    with suppress(TypeError):
        texts = texts if mark in "".join(texts) else []
    return (text for text in texts if isinstance(text, str) and mark in text)


def _marks_shown(cells: pd.Series) -> dict[str, str]:
    """For each mark, a cell that is a number only with that mark."""
    shown = {}
    for mark, other in ".,", ",.":
        for cell in _written_with(cells, mark):
            if number(cell, other) is None and _is_value(cell, mark):
                shown[mark] = cell.strip()
                break
    for mark, other in () if shown else (".,", ",."):  # 1.234.567 shows which is not decimal
        grouped = (cell for cell in _written_with(cells, other) if cell.count(other) > 1)
        if cell := next((cell for cell in grouped if _is_value(cell, mark)), ""):
            shown[mark] = cell.strip()
    return shown


def _is_value(cell: object, mark: str) -> bool:
    value = number(cell, mark)
    return value is not None and bool(np.isfinite(value))


def _doubtful(cells: pd.Series, mark: str) -> list[str]:
    return [c for c in _written_with(cells, mark) if _is_value(c, ".") and _is_value(c, ",")]


def _judge_points(cells: pd.Series, source: str, separator: str) -> None:
    """Points that all have three digits after them are decimal, unless something hints otherwise.

    The hints are semicolons, and whole numbers beside them. A program that writes 1.650 would
    write 694.000, not 694.
    """
    if not (points := _doubtful(cells, ".")):
        return
    whole = any(_is_value(cell, ".") and "." not in str(cell) for cell in cells)
    padded = any(cell.strip().endswith("0") for cell in points)
    if whole and (separator == ";" or padded):
        raise InputError(f"{_either(cells, points[0], source)} {_fix()}")
    if whole or separator == ";":
        warn(
            f"{_either(cells, points[0], source)} The point is read as a decimal mark. If it "
            f"separates thousands, give {option('decimal', ',')}."
        )


def _either(cells: pd.Series, cell: str, source: str) -> str:
    return (
        f"{source}, row {(cells == cell).idxmax()}: {cell.strip()!r} in column {cells.name!r} "
        f"could be {number(cell, '.'):g} or {number(cell, ','):g}."
    )


def _fix() -> str:
    return f"Name the decimal mark, with {option('decimal', '.')} or {option('decimal', ',')}."
