"""Editing JSON as text, so that every other byte stays, and Parquet through PyArrow."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from labelproof._util.errors import InputError
from labelproof.io.tables.edits.change import Change, read_exactly, typed_like, write_exactly
from labelproof.io.tables.table import clean_name

_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_decode = json.JSONDecoder().raw_decode


class _Span(NamedTuple):
    start: int
    end: int
    value: Any


def edit_json(source: Path, target: Path, change: Change, encoding: str | None) -> None:
    body, codec = read_exactly(source, encoding)
    in_array = body.removeprefix("\ufeff").lstrip().startswith("[")
    records, cells, key = [], [], change.name
    try:
        for span in _values(body, body.index("[") + 1 if in_array else 0):
            records.append((span.start, span.end))
            names = [name for name in span.value or () if clean_name(name) == change.name]
            key = names[0] if names else key
            cells.append(span.value[key] if names else None)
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
    write_exactly("".join([*pieces, body[records[-1][1] :]]), codec, target)


def _values(text: str, at: int) -> Iterator[_Span]:
    """The values from `at` to the end of their array or object, whose keys are values too."""
    while (at := _BETWEEN.match(text, at).end()) < len(text) and text[at] not in "]}":  # type: ignore[union-attr]
        value, end = _decode(text, at)
        yield _Span(at, end, value)
        at = end


def _with_field(record: str, key: str, value: Any, escaped: bool) -> str:
    record = "{}" if record == "null" else record
    written = json.dumps(value, ensure_ascii=escaped)
    spans = list(_values(record, 1))
    for name, old in zip(spans[::2], spans[1::2], strict=True):
        if name.value == key:
            return record[: old.start] + written + record[old.end :]
    colon = record[spans[0].end : spans[1].start] if spans else ": "
    comma = record[spans[1].end : spans[2].start] if len(spans) > 2 else ", " * bool(spans)
    end = spans[-1].end if spans else 1
    field = json.dumps(key, ensure_ascii=escaped) + colon + written
    return record[:end] + comma + field + record[end:]


def edit_parquet(source: Path, target: Path, change: Change) -> None:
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
