"""The JSON and JSON Lines exports of Label Studio and doccano, as (id, annotator, label) lines."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from labelproof._util.errors import InputError, quoted
from labelproof.io.limits import check_unpacked

Line = tuple[Any, Any, Any]
Record = Mapping[str, Any]

JSON_SUFFIXES = ".json", ".jsonl", ".ndjson"
_TASK_FIELDS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_LABEL_FIELDS = "label", "labels", "cats", "choice"


def exported_lines(path: Path, id_column: str | None) -> list[Line] | None:
    """An export's votes, or None for a plain table. A folder or zip has a file for each user."""
    if path.suffix.lower() in JSON_SUFFIXES and path.is_file():
        records = _records(path.read_bytes(), str(path))
        return list(_lines(records, path.stem, id_column, path)) if _is_export(records) else None
    lines = [
        line
        for name, content in _members(path)
        for line in _lines(_records(content, f"{path}: {name}"), Path(name).stem, id_column, path)
    ]
    if not lines:
        raise InputError(f"{path} holds no JSON Lines file with labels. Export the project again.")
    return lines


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    def wanted(name: str) -> bool:
        return name.lower().endswith(JSON_SUFFIXES) and not Path(name).name.startswith(".")

    if path.is_dir():
        files = sorted(file for file in path.iterdir() if wanted(file.name))
        yield from ((file.name, file.read_bytes()) for file in files)
        return
    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked(archive, path)
            yield from ((name, archive.read(name)) for name in filter(wanted, archive.namelist()))
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is not a whole zip file ({error}). Export it again.") from error


def _records(content: bytes, name: str) -> list[Record]:
    try:
        if content[:100].strip(b"\xef\xbb\xbf \t\r\n").startswith(b"["):
            records = json.loads(content)
        else:
            records = [json.loads(line) for line in content.splitlines() if line.strip()]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is neither JSON nor JSON Lines ({error}).") from error
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{name} must hold an object for each item or vote.")
    return records


def _is_export(records: list[Record]) -> bool:
    return any(
        "annotations" in record
        or "annotation_id" in record
        or any(isinstance(record.get(field), list) for field in _LABEL_FIELDS)
        for record in records
    )


def _lines(records: list[Record], user: str, id_column: str | None, path: Path) -> Iterator[Line]:
    brief = [record for record in records if "annotation_id" in record]
    field = _answer_field(brief, id_column, path) if brief else None
    for record in records:
        inputs = record["data"] if isinstance(record.get("data"), dict) else record
        item = inputs.get(id_column or "id", record.get("id"))
        if "annotations" in record:
            for one in record["annotations"] or ():
                if isinstance(one, dict) and not one.get("was_cancelled"):
                    yield item, _person(one.get("completed_by")), _only(_choices(one), item, path)
        else:
            label = record.get(field or next((k for k in _LABEL_FIELDS if k in record), "label"))
            yield item, _person(record.get("annotator", user)), _only(label, item, path)


def _answer_field(records: list[Record], id_column: str | None, path: Path) -> str:
    """Label Studio's JSON-MIN mixes a task's data with the answer, under a name the user chose."""
    fields = {key for record in records for key in record} - _TASK_FIELDS - {id_column}
    distinct = {key: len({str(record.get(key)) for record in records}) for key in fields}
    likely = [key for key in _LABEL_FIELDS if key in fields]
    likely = likely or sorted(key for key in fields if 1 < distinct[key] <= len(records) / 4)
    if len(likely) != 1:
        raise InputError(
            f"In {path}, it is unclear which of {quoted(sorted(fields))} holds the answers. "
            "Export the project as JSON, not JSON-MIN."
        )
    return likely[0]


def _choices(annotation: Record) -> list[Any]:
    values = [one.get("value") for one in annotation.get("result") or () if isinstance(one, dict)]
    return [one for value in values if isinstance(value, dict) for one in value.get("choices", ())]


def _person(who: Any) -> Any:
    return who.get("email") or who.get("id") if isinstance(who, dict) else who


def _only(label: Any, item: Any, path: Path) -> Any:
    label = label.get("choices") if isinstance(label, dict) else label
    if not isinstance(label, list):
        return label
    if len(label) > 1 or any(isinstance(one, list | dict) for one in label):
        raise InputError(
            f"{path}: one annotator gave item {item!r} the labels {quoted(label)}. A vote is one "
            "class for the whole item. Export a project with a single question and single choice."
        )
    return label[0] if label else None
