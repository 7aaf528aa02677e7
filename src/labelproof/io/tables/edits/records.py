"""Editing JSON as text, so that every other byte stays, and Parquet through Arrow."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from labelproof._util.errors import InputError
from labelproof.io.tables.edits.change import Change, typed_like
from labelproof.io.tables.formats.text import read_text, write_text
from labelproof.io.tables.table import clean_name

_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_DECODER = json.JSONDecoder()


def edit_json(source: Path, target: Path, change: Change, encoding: str | None) -> None:
    body, codec = read_text(source, encoding)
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
    write_text("".join([*pieces, body[records[-1][1] :]]), codec, target)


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
    # Of a key that repeats, the last value is the one that is read.
    fields = {name: span for (name, _, _), span in zip(spans[::2], spans[1::2], strict=True)}
    if key in fields:
        _, start, end = fields[key]
        return record[:start] + written + record[end:]
    # A new field is spaced as the others are.
    gaps = [record[end:start] for (_, _, end), (_, start, _) in pairwise(spans)]
    colon, comma = gaps[0] if gaps else ": ", gaps[1] if len(gaps) > 1 else ", " * bool(spans)
    end = spans[-1][2] if spans else 1
    field = json.dumps(key, ensure_ascii=escaped) + colon + written
    return record[:end] + comma + field + record[end:]


def edit_parquet(source: Path, target: Path, change: Change) -> None:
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
                # Dates are read with a time of day, which Arrow does not take for a date.
                via = pa.timestamp("us") if pa.types.is_date(kind) else kind
                stored[text] = pa.scalar(text).cast(via).cast(kind).as_py()
            except pa.ArrowException as error:
                raise InputError(
                    f"The label column of {source} has the type {kind}, which cannot hold "
                    f"{text!r}. Change that label, or save the column as text."
                ) from error
        for row, label in change.labels.items():
            cells[row] = [stored[str(label)]] if listed else stored[str(label)]
        table = table.set_column(change.column, field, pa.array(cells, field.type))
    pq.write_table(table.filter([row not in change.dropped for row in range(change.rows)]), target)
