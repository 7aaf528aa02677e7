"""The one way in: any source of rows becomes a `Dataset`."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.files import PathLike
from labelproof.io.arrays import from_array, with_labels
from labelproof.io.data_warnings import note_doubts, require_labels
from labelproof.io.dataset import UNLABELLED, Columns, Dataset
from labelproof.io.images.folders import read_folder
from labelproof.io.images.unread import checked_images
from labelproof.io.npz import read_arrays
from labelproof.io.schema import Schema
from labelproof.io.tables.dialect import GUESSED, Dialect
from labelproof.io.tables.few import read_few
from labelproof.io.tables.memory import from_records, from_strings, holds_text
from labelproof.io.tables.reader import Table, TableReader
from labelproof.io.tables.roles import given_names
from labelproof.io.tables.sheets import note_unused

Source: TypeAlias = (
    PathLike
    | pd.DataFrame
    | pd.Series
    | np.ndarray
    | tuple[Any, Any]
    | list[Any]
    | Mapping[str, Any]
    | Dataset
)
Labels = Literal["required", "optional", "none"]

_NO_ROLES = Columns()
_KIND_NAMES = {"table": "a table", "vectors": "vectors", "images": "images"}


def read_dataset(
    source: Source,
    columns: Columns = _NO_ROLES,
    *,
    labels: Labels = "optional",
    like: Schema | None = None,
    name: str | None = None,
    dialect: Dialect = GUESSED,
    needs_features: bool = True,
) -> Dataset:
    """Read a path, a named set, a DataFrame, dicts, strings, an array or an `(x, y)` pair.

    With `like`, the rows are read as that training data was. Without it, they are training data:
    doubtful columns and labels are noted, and "required" labels must hold two classes.
    Image files that cannot be read are named, and their rows are left out.
    """
    name = name or _name_of(source)
    if like is None:
        note_unused(dialect, _table_file(source), name)
    elif (few := _few(source, columns, labels, like, name, dialect)) is not None:
        return few
    data = _read(source, columns, labels, like, name, dialect, needs_features)
    if not isinstance(source, Dataset):
        # A caller who predicts on rows in memory counts on an answer for each.
        every_row = labels == "none" and like and not isinstance(source, str | os.PathLike)
        data = checked_images(data, "refuse" if every_row else "drop")
    if labels == "none":
        data = _unlabelled(data)
    if labels == "required":
        require_labels(data, for_training=like is None)
    if like is not None:
        return _conformed(data, like)
    if not isinstance(source, Dataset):
        note_doubts(data)
    return data


def read_batches(
    source: Source,
    columns: Columns = _NO_ROLES,
    *,
    like: Schema,
    rows: int = 50_000,
    dialect: Dialect = GUESSED,
    mark_unread: bool = False,
) -> Iterator[Dataset]:
    """Every row in order, unlabelled, `rows` at a time. A table of features is never held whole.

    Images that cannot be read are refused, unless the caller heeds `Dataset.unread` and says so.
    """
    name = _name_of(source)
    if (few := _few(source, columns, "none", like, name, dialect)) is not None:
        yield from few.batches(rows)
    elif like.kind != "images" and (table := _as_table(source, name)) is not None:
        for batch in TableReader(table, columns, "none", like, name, dialect=dialect).batches(rows):
            yield _conformed(batch, like)
    else:
        data = _conformed(
            _unlabelled(_read(source, columns, "none", like, name, dialect, True)), like
        )
        yield from checked_images(data, "mark" if mark_unread else "refuse").batches(rows)


def _unlabelled(data: Dataset) -> Dataset:
    return replace(data, y=np.full(len(data), UNLABELLED), y_true=None, classes=())


def _few(
    source: Source, columns: Columns, labels: Labels, like: Schema, name: str, dialect: Dialect
) -> Dataset | None:
    if labels == "required" or dialect.decimal or not like.header:
        return None
    few = read_few(source, columns, like, name)
    return few if few is not None and (labels == "none" or few.columns.label is None) else None


def _name_of(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return source.name if isinstance(source, Dataset) else "The data"


def _table_file(source: Source) -> Path | None:
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    return path if path.is_file() and path.suffix.lower() != ".npz" else None


def _as_table(source: Source, name: str) -> Table | None:
    if isinstance(source, pd.DataFrame):
        return source
    return _table_file(source) or from_records(source, name)


def _read(
    source: Any,
    columns: Columns,
    labels: Labels,
    like: Schema | None,
    name: str,
    dialect: Dialect,
    needs_features: bool,
) -> Dataset:
    if isinstance(source, Dataset):
        return replace(source, name=name)
    if (table := _as_table(source, name)) is not None:
        return TableReader(
            table, columns, labels, like, name, dialect=dialect, needs_features=needs_features
        ).read()
    if isinstance(source, tuple) and len(source) == 2:
        data = _read(source[0], columns, "none", like, name, dialect, needs_features)
        return data if source[1] is None else with_labels(data, {"y": source[1]})
    if not isinstance(source, str | os.PathLike):
        return _read_array(source, columns, like, name)
    if like is None and (roles := given_names(columns)) and Path(source).exists():
        warn(f"{name} is not a table, so naming the columns {quoted(roles)} has no effect.")
    return _read_path(source, labels, like, name)


def _read_path(source: PathLike, labels: Labels, like: Schema | None, name: str) -> Dataset:
    path = Path(source).expanduser()
    if path.is_dir() and os.fspath(source):
        return read_folder(path, name, labelled=labels != "none")
    if not path.is_file():
        from labelproof.io.named.catalogue import NAMED_SETS, read_named, set_name

        if set_name(source):
            return read_named(str(source), name)
        close = get_close_matches(str(source), NAMED_SETS)
        hint = f" The named sets include {quoted(close)}." if close else ""
        raise InputError(f"There is no file or folder {str(source)!r}. Check the path.{hint}")
    arrays = read_arrays(path)
    if "x" not in arrays:
        raise InputError(
            f"{name} has no array named 'x', only {quoted(arrays) or 'nothing'}. "
            "Save it with numpy.savez(path, x=inputs, y=labels)."
        )
    data = _read_array(arrays["x"], _NO_ROLES, like, name)
    if labels == "none":
        arrays = {key: array for key, array in arrays.items() if key == "ids"}
    return with_labels(data, arrays)


def _read_array(source: Any, columns: Columns, like: Schema | None, name: str) -> Dataset:
    if isinstance(source, list) and not source:
        raise InputError(f"{name} has no rows. Give at least one.")
    if (frame := from_strings(source)) is not None:
        if like is None and getattr(source, "name", None) is not None:
            frame = frame.set_axis([source.name], axis=1)
        if like is None and not given_names(columns) and holds_text(frame.iloc[:, 0]):
            columns = Columns(text=("1",))
        return TableReader(frame, columns, "none", like, name).read()
    try:
        x = source.toarray() if hasattr(source, "toarray") else np.asarray(source)
    except ValueError as error:
        raise InputError(f"{name}: the rows differ in length. Give rows of one shape.") from error
    as_table = x.dtype.kind in "OU" and x.ndim in (1, 2)
    if as_table or (x.ndim == 2 and like is not None and like.kind == "table"):
        frame = pd.DataFrame(x)
        frame = frame.set_axis(pd.RangeIndex(1, frame.shape[1] + 1), axis=1)
        return TableReader(frame, columns, "none", like, name).read()
    return from_array(x, name)


def _conformed(data: Dataset, like: Schema) -> Dataset:
    """Check the data against the training data's kind and width."""
    if like.kind == "vectors" and isinstance(data.x, pd.DataFrame):
        data = replace(data, x=from_array(data.x.to_numpy(), data.name).x)
    if data.kind != like.kind:
        raise InputError(
            f"{data.name} holds {_KIND_NAMES[data.kind]}, but the training data was "
            f"{_KIND_NAMES[like.kind]}. Give inputs of the same kind. If the training data came "
            "from `labelproof embed`, embed these with the same encoder."
        )
    found = Schema.of(data)
    if found.width != like.width:
        raise InputError(
            f"{data.name} has {found.width} columns, but the training data had {like.width}. "
            "Give the same columns in the same order, and no others."
        )
    if (found.features, found.numeric) != (like.features, like.numeric):
        counted = {name: order for name, order in like.dates.items() if name not in data.dates}
        reader = TableReader(data.x, _NO_ROLES, "none", replace(like, dates=counted), data.name)
        return replace(data, x=reader.read().x, dates=like.dates)
    return data
