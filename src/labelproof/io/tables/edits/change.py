"""What is to change in a table file."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from labelproof._util.errors import InputError
from labelproof.io.dataset import Columns, Label
from labelproof.io.tables.header import Sheet
from labelproof.io.tables.lines import clean_name
from labelproof.io.tables.roles import resolve

NEW_COLUMN = "label"


@dataclass(frozen=True)
class Change:
    """`column` is the label's position among the table's. It is `width` if it is to be added."""

    name: str
    column: int
    width: int
    rows: int
    labels: dict[int, Label]
    dropped: frozenset[int]

    @classmethod
    def of(
        cls,
        sheet: Sheet,
        source: str,
        columns: Columns,
        labels: Mapping[int, Label],
        dropped: Collection[int],
    ) -> "Change":
        rows = len(sheet.first) + sum(map(len, sheet.rest))
        if absent := [row for row in (*labels, *dropped) if not 0 <= row < rows]:
            raise InputError(
                f"{source} has {rows:,} rows, and so no row {absent[0]}. It has changed since its "
                "labels were checked. Check it again."
            )
        name = resolve(Columns(columns.label), sheet.names, source).label
        if name is None and NEW_COLUMN in map(str.casefold, sheet.names):
            raise InputError(
                f"{source} has a column {NEW_COLUMN!r} that was not read as the labels, so none "
                "can be added. Rename that column."
            )
        gone, width = frozenset(map(int, dropped)), len(sheet.names)
        kept = {int(row): _plain(label) for row, label in labels.items() if row not in gone}
        column = width if name is None else sheet.names.index(name)
        return cls(name or NEW_COLUMN, column, width, rows, kept, gone)

    @property
    def adds_column(self) -> bool:
        return self.column == self.width

    def check_count(self, found: int, source: object) -> None:
        """Editing must see the rows that reading saw, or labels would land in the wrong ones."""
        if found != self.rows:
            raise InputError(
                f"{source} cannot be edited safely: it has {self.rows:,} rows when read, and "
                f"{found:,} when edited. Check its quotes and line ends, or save it again."
            )


def typed_like(values: Iterable[Any], labels: Iterable[Label]) -> dict[str, Any]:
    """Each label's text, and the value to store: the column's own, or else one of its type."""
    present = {clean_name(value): value for value in values if value not in (None, "")}
    kinds = {_kind(value) for value in present.values()}
    typed = {}
    for label in labels:
        text = str(label)
        typed[text] = present.get(clean_name(text), text if kinds else label)
        if clean_name(text) not in present and str not in kinds:
            with suppress(ValueError):
                value = json.loads(text.lower(), parse_constant=int)
                typed[text] = value if _kind(value) in kinds else typed[text]
    return typed


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


def _plain(label: Any) -> Label:
    return label.item() if hasattr(label, "item") else label
