"""Editing CSV and JSON files as text, so that every other byte stays."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from labelproof._util.errors import InputError, quoted, warn
from labelproof.io.tables.csv import escape_formula
from labelproof.io.tables.dialect import Dialect
from labelproof.io.tables.edits.change import Change, typed_like
from labelproof.io.tables.formats.delimited import skipped_lines
from labelproof.io.tables.formats.text import open_text
from labelproof.io.tables.table import Table, clean_name

_QUOTED = re.compile(r' ?"([^"]*(?:""[^"]*)*)"')
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")
_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_DECODER = json.JSONDecoder()


def edit_delimited(
    source: Path, target: Path, table: Table, change: Change, dialect: Dialect
) -> None:
    text, codec = _read(source, dialect.encoding)
    skipped = sum(len(line[0]) for line in islice(_LINE.finditer(text), skipped_lines(dialect)))
    start = skipped or int(text.startswith("\ufeff"))
    separator, at = str(table.separator), table.margin + change.column
    lines, rows, present, line = [text[:start]], {}, set(), 0
    for cells, end in _records(text, start, separator):
        row = None
        if any(_value(cell).strip() for cell in cells):
            row, line = line - table.lines_above, line + 1
            if change.adds_column and line > (table.header_line or 0) and len(cells) >= at:
                in_quotes = line - 1 == table.header_line and cells[at - 1].endswith('"')
                name = change.name if line - 1 == table.header_line else ""
                cells.insert(at, f'"{name}"' if in_quotes else name)
            if row >= 0:
                present.add(cells[at] if at < len(cells) else "")
        if row in change.labels:
            rows[len(lines)] = (cells, end, str(change.labels[row]))
        lines.append("" if row in change.dropped else separator.join(cells) + end)
    change.check_count(line - table.lines_above, source)

    spelling = _spellings({label for _, _, label in rows.values()}, present)
    for position, (cells, end, label) in rows.items():
        cells[at] = _written_like(cells[at], spelling[label], separator)
        lines[position] = separator.join(cells) + end
    _write("".join(lines), codec, target)


def _records(text: str, at: int, separator: str) -> Iterator[tuple[list[str], str]]:
    """Each record's cells exactly as written, and its line end."""
    mark = re.escape(separator)
    quoting = _QUOTED.pattern.removeprefix(" ?") if separator == " " else _QUOTED.pattern
    cell = re.compile(rf"(?P<cell>(?:{quoting})?[^{mark}\r\n]*)(?P<end>{mark}|\r\n|\r|\n|\Z)")
    plain = re.compile(r'([^"\r\n]*+)(\r\n|\r|\n|\Z)')
    while at < len(text):
        if line := plain.match(text, at):
            at = line.end()
            yield line[1].split(separator), line[2]
            continue
        cells = []
        for found in cell.finditer(text, at):
            cells.append(found["cell"])
            if found["end"] != separator:
                at = found.end()
                yield cells, found["end"]
                break


def _value(cell: str) -> str:
    found = _QUOTED.match(cell)
    return found[1].replace('""', '"') + cell[found.end() :] if found else cell


def _spellings(labels: set[str], cells: set[str]) -> dict[str, str]:
    """A label that the file has already is spelt as it is there, or it would be another class."""
    present = {clean_name(_value(cell)): _value(cell).strip() for cell in sorted(cells)}
    present |= {text: text for text in (_value(cell).strip() for cell in cells)}
    spelt = {label: present.get(label, present.get(clean_name(label))) for label in labels}
    if risky := sorted(new for new in labels if spelt[new] is None and escape_formula(new) != new):
        warn(
            f"A spreadsheet would run the new label {quoted(risky)} as a formula, so it is "
            "written with an apostrophe in front."
        )
    return {label: escape_formula(label) if text is None else text for label, text in spelt.items()}


def _written_like(old: str, label: str, separator: str) -> str:
    """With the old cell's padding, and in quotes if that was or this must be."""
    before = old[: len(old) - len(old.lstrip())] if old.strip() else ""
    after = old[len(old.rstrip()) :] if old.strip() else ""
    if _QUOTED.match(old):
        return before + '"' + label.replace('"', '""') + '"' + after
    if any(mark in label for mark in (separator, '"', "\r", "\n")):
        return '"' + label.replace('"', '""') + '"'
    return before + label + after


def edit_json(source: Path, target: Path, change: Change, encoding: str | None) -> None:
    body, codec = _read(source, encoding)
    in_array = body.removeprefix("\ufeff").lstrip().startswith("[")
    records, cells, key = [], [], change.name
    try:
        for fields, start, end in _values(body, body.index("[") + 1 if in_array else 0):
            records.append((start, end))
            names = [name for name in fields or () if clean_name(name) == change.name]
            key = names[0] if names else key
            cells.append(fields[key] if names else None)
    except ValueError as error:
        raise InputError(f"{source} is not strict JSON ({error}). Save it again.") from error
    change.check_count(len(records), source)

    listed = any(isinstance(cell, list) for cell in cells)
    single = (cell[0] if isinstance(cell, list) and cell else cell for cell in cells if cell != [])
    typed = typed_like(single, change.labels.values())
    kept = [row for row in range(len(records)) if row not in change.dropped]
    pieces, escaped = [body[: records[0][0]]], body.removeprefix("\ufeff").isascii()
    for row in kept:
        start, end = records[row]
        record = body[start:end]
        if row in change.labels:
            label = typed[str(change.labels[row])]
            as_list = listed if cells[row] is None else isinstance(cells[row], list)
            record = _with_field(record, key, [label] if as_list else label, escaped)
        elif change.adds_column:
            record = _with_field(record, key, None, escaped)
        pieces += [record, "" if row == kept[-1] else body[end : records[row + 1][0]]]
    _write("".join([*pieces, body[records[-1][1] :]]), codec, target)


def _values(text: str, at: int) -> Iterator[tuple[Any, int, int]]:
    """Each value, its start and its end, up to the end of an array or object. Keys count too."""
    while (at := _BETWEEN.match(text, at).end()) < len(text) and text[at] not in "]}":  # type: ignore[union-attr]
        value, end = _DECODER.raw_decode(text, at)
        yield value, at, end
        at = end


def _with_field(record: str, key: str, value: Any, escaped: bool) -> str:
    record = "{}" if record == "null" else record
    written = json.dumps(value, ensure_ascii=escaped)
    spans = list(_values(record, 1))
    for (name, _, _), (_, start, end) in zip(spans[::2], spans[1::2], strict=True):
        if name == key:
            return record[:start] + written + record[end:]
    # A new field is spaced as the others are.
    gaps = [record[end:start] for (_, _, end), (_, start, _) in pairwise(spans)]
    colon, comma = gaps[0] if gaps else ": ", gaps[1] if len(gaps) > 1 else ", " * bool(spans)
    end = spans[-1][2] if spans else 1
    field = json.dumps(key, ensure_ascii=escaped) + colon + written
    return record[:end] + comma + field + record[end:]


def _read(path: Path, encoding: str | None) -> tuple[str, str]:
    """A file's text with its byte-order mark, and the codec that gives the same bytes back."""
    with open_text(path, encoding, "rb") as file:
        content, codec = file.read(), codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
        if codec in ("utf-16", "utf-32"):
            big_endian = content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
            codec += "-be" if big_endian else "-le"
        return content.decode(codec), codec


def _write(text: str, codec: str, path: Path) -> None:
    try:
        content = text.encode(codec)
    except UnicodeEncodeError as error:
        raise InputError(
            f"A label holds {error.object[error.start : error.end]!r}, which the table's "
            f"encoding, {codec}, cannot store. Respell it, or save the table as UTF-8."
        ) from error
    with open_text(path, None, "wb") as file:
        file.write(content)
