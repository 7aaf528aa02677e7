"""JSON and Parquet files, which know their columns' names."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from labelproof._util.errors import InputError
from labelproof.io.limits import check_width
from labelproof.io.tables.formats import query
from labelproof.io.tables.formats.text import as_utf8
from labelproof.io.tables.header import Sheet, named_sheet
from labelproof.io.tables.lines import clean_name

PARQUET = "read_parquet(?, hive_partitioning = false)"
PARQUET_METADATA = "SELECT key, value FROM parquet_kv_metadata(?)"
# Every field stays JSON text. DuckDB's own types would respell labels and ids as dates and UUIDs.
_JSON = """
    FROM read_json(?, records = true, maximum_depth = 1, sample_size = -1,
        field_appearance_threshold = 0, map_inference_threshold = -1, hive_partitioning = false)
"""
_JSON_FIELDS = """
    SELECT count(DISTINCT field) FROM (
        SELECT unnest(json_keys(json)) AS field FROM read_json_objects(?, hive_partitioning = false)
    )
"""


def open_json(path: Path, name: str, encoding: str | None) -> Sheet:
    def records() -> Iterator[pd.DataFrame]:
        with as_utf8(path, encoding) as text, query.connected(path) as database:
            file = [query.pattern(text)]
            _check_fields(database.execute(_JSON_FIELDS, file).fetchall()[0][0], path)
            yield from map(_json_values, query.chunks(database.execute(_JSON, file)))

    sheet = named_sheet(records(), name)
    if len(sheet.first) == 1 and all(isinstance(cell, dict | list) for cell in sheet.first.iloc[0]):
        raise InputError(
            f"{name} holds its whole table in one JSON record. {query.ONE_RECORD_A_LINE} pandas "
            "does so with to_json(path, orient='records', lines=True)."
        )
    return sheet


def open_parquet(path: Path, name: str) -> Sheet:
    file = [query.pattern(path)]
    metadata: dict[bytes, bytes] = {}

    def records() -> Iterator[pd.DataFrame]:
        with query.connected(path) as database:
            metadata.update(database.execute(PARQUET_METADATA, file).fetchall())
            result = database.execute(f"FROM {PARQUET}", file)
            check_width(len(result.description), path)
            yield from query.chunks(result)

    sheet = named_sheet(records(), name)
    index = {column for column in sheet.names if column.startswith("__index_level_")}
    with suppress(KeyError, ValueError, TypeError):
        index.update(map(clean_name, json.loads(metadata[b"pandas"])["index_columns"]))
    return replace(sheet, index=tuple(column for column in sheet.names if column in index))


def _check_fields(count: int, path: Path) -> None:
    """Before reading, since DuckDB sets memory aside for each field."""
    check_width(count, path)
    if not count:
        raise InputError(f"{path} holds no JSON records. {query.ONE_RECORD_A_LINE}")


def _json_values(chunk: pd.DataFrame) -> pd.DataFrame:
    texts = {name: ",".join(cells.to_numpy(na_value="null")) for name, cells in chunk.items()}
    return pd.DataFrame({n: json.loads(f"[{text}]") for n, text in texts.items()}, dtype=object)
