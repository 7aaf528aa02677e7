"""Editing JSON as text, so that every other byte stays, and Parquet through DuckDB."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, quoted
from labelproof.io.tables.edits.change import Change, typed_like
from labelproof.io.tables.edits.text import Text
from labelproof.io.tables.formats import query
from labelproof.io.tables.formats.records import PARQUET, PARQUET_METADATA
from labelproof.io.tables.lines import clean_name

_BETWEEN = re.compile(r"[\s,:]*")
_TYPES = {"boolean": "BOOLEAN", "integer": "BIGINT", "floating": "DOUBLE"}
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True)
class _Span:
    start: int
    end: int
    value: Any


def edit_json(source: Path, target: Path, change: Change, encoding: str | None) -> None:
    text = Text.read(source, encoding)
    body = text.body
    in_array = body.lstrip().startswith("[")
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
    pieces, escaped = [body[: records[0][0]]], body.isascii()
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
    text.write("".join([*pieces, body[records[-1][1] :]]), target)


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
    new = np.full(change.rows, None, object)
    new[list(change.labels)] = [str(label) for label in change.labels.values()]
    kept = ~np.isin(np.arange(change.rows), list(change.dropped))
    file = query.pattern(source)
    with query.connected(source) as database:
        database.register(
            "edits", pd.DataFrame({"new": pd.Series(new, dtype=object), "kept": kept})
        )
        if change.adds_column:
            kind = _TYPES.get(pd.api.types.infer_dtype(list(change.labels.values())), "VARCHAR")
            cells = f"old.*, edits.new::{kind} AS {change.name}"
        else:
            columns = database.execute(f"DESCRIBE FROM {PARQUET}", [file]).fetchall()
            name, kind = columns[change.column][:2]
            name, single = '"' + name.replace('"', '""') + '"', kind.removesuffix("[]")
            _check_fit(database, single, source)
            label = f"edits.new::{single}" if single == kind else f"[edits.new::{single}]"
            either = f"CASE WHEN edits.new IS NULL THEN old.{name} ELSE {label} END"
            cells = f"old.* REPLACE ({either} AS {name})"
        # pandas and Arrow keep their own types and the index there.
        metadata = database.execute(PARQUET_METADATA, [file]).fetchall()
        pairs = ", ".join(f"{_literal(k.decode())}: from_hex('{v.hex()}')" for k, v in metadata)
        options = "FORMAT parquet" + (f", KV_METADATA {{{pairs}}}" if pairs else "")
        rows = f"SELECT {cells} FROM {PARQUET} old POSITIONAL JOIN edits WHERE edits.kept"
        database.execute(f"COPY ({rows}) TO {_literal(str(target.absolute()))} ({options})", [file])


def _check_fit(database: Any, kind: str, source: Path) -> None:
    """A cast would round 1.5 to a whole number without a word."""
    cast = f"TRY_CAST(new AS {kind})"
    rounded = f"TRY_CAST({cast} AS FLOAT) != TRY_CAST(new AS FLOAT)"
    found = (
        f"SELECT DISTINCT new FROM edits WHERE new IS NOT NULL AND ({cast} IS NULL OR {rounded})"
    )
    if unfit := [label for (label,) in database.execute(found).fetchall()]:
        raise InputError(
            f"The label column of {source} has the type {kind}, which cannot hold "
            f"{quoted(sorted(unfit))}. Change that label, or save the column as text."
        )


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
