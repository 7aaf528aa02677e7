"""What is to change in a table file, and how new values are stored in it."""

import codecs
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labelproof._util.errors import InputError
from labelproof.io.dataset import Label
from labelproof.io.tables.formats.text import open_text
from labelproof.io.tables.table import clean_name


@dataclass(frozen=True)
class Change:
    """`name` and `column` are the label column's, and `rows` counts the table's rows."""

    name: str
    column: int
    adds_column: bool
    rows: int
    labels: dict[int, Label]
    dropped: frozenset[int]

    def check_count(self, found: int, source: object) -> None:
        """Editing must see the rows that reading saw, or labels would land in the wrong ones."""
        if found != self.rows:
            raise InputError(
                f"{source} cannot be edited safely: it has {self.rows:,} rows when read, and "
                f"{found:,} when edited. Check its quotes and line ends, or save it again."
            )


def read_exactly(path: Path, encoding: str | None) -> tuple[str, str]:
    """A file's text with its byte-order mark, and the codec that gives the same bytes back."""
    with open_text(path, encoding, "rb") as file:
        content, codec = file.read(), codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
        if codec in ("utf-16", "utf-32"):
            big_endian = content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
            codec += "-be" if big_endian else "-le"
        return content.decode(codec), codec


def write_exactly(text: str, codec: str, path: Path) -> None:
    try:
        content = text.encode(codec)
    except UnicodeEncodeError as error:
        raise InputError(
            f"A label holds {error.object[error.start : error.end]!r}, which the table's "
            f"encoding, {codec}, cannot store. Respell it, or save the table as UTF-8."
        ) from error
    with open_text(path, None, "wb") as file:
        file.write(content)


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
