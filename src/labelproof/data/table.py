"""Tables as data sets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from labelproof.core.errors import InputError, warn
from labelproof.data import cells
from labelproof.data.dataset import UNLABELLED, Columns, Dataset
from labelproof.data.header import Sheet, find_sheet, named_sheet
from labelproof.data.images import IMAGE_SUFFIXES, ImageFiles
from labelproof.data.labels import index_labels
from labelproof.data.roles import given_names, listing, match, resolve
from labelproof.data.schema import Schema
from labelproof.data.sheets import file_format, read_cells

Table = Path | pd.DataFrame

_ROWS_TO_TYPE_BY = 2_000


@dataclass
class _Strays:
    """The cells of a numeric column that hold other text."""

    row: int
    cell: str
    count: int = 0


class TableReader:
    """One pass over a table. Its first rows, or the training data, decide the columns' types."""

    def __init__(
        self, table: Table, columns: Columns, labels: str, like: Schema | None, name: str
    ) -> None:
        self._table, self._name, self._like = table, name, like
        self._expected = [*given_names(columns), *(like.header if like else ())]
        self._sheet = self._open()
        if like and like.header:
            self._names, self._roles = match(self._sheet, columns, like, name)
        else:
            self._names = self._sheet.names
            self._roles = resolve(columns, self._names, name)
        if labels == "required" and self._roles.label is None:
            wanted = like and like.columns.label
            fix = f"Add the column {wanted!r}" if wanted else "Name the label column with --label"
            raise InputError(f"{name} has no labels yet. {fix}. {listing(self._names)}")
        self._label = None if labels == "none" else self._roles.label
        self._strays: dict[str, _Strays] = {}
        self._choose_features(
            self._sheet.first.head(_ROWS_TO_TYPE_BY).set_axis(self._names, axis=1)
        )

    def read(self) -> Dataset:
        """The whole table."""
        columns = self._joined(self._parts())
        if self._like is None and (texts := self._not_numeric_after_all(columns)):
            self._marks = {name: mark for name, mark in self._marks.items() if name not in texts}
            self._sheet, self._strays = self._open(), {}
            columns = self._joined(self._parts())
        return self._dataset(columns, 0)

    def batches(self, rows: int) -> Iterator[Dataset]:
        """The table in order, at most `rows` rows at a time."""
        start = 0
        for part in self._parts():
            data = self._dataset(self._joined(iter([part])), start)
            start += len(data)
            for at in range(0, len(data), rows):
                yield data.take(np.arange(at, min(at + rows, len(data))))

    def _open(self) -> Sheet:
        if isinstance(self._table, pd.DataFrame):
            return named_sheet(iter([self._table]), self._name)
        if file_format(self._table) in ("csv", "excel"):
            return find_sheet(read_cells(self._table), self._name, self._expected)
        return named_sheet(read_cells(self._table), self._name)

    def _choose_features(self, sample: pd.DataFrame) -> None:
        like, roles = self._like, self._roles
        self._paths = None
        if like and like.kind == "table":
            self._features, numeric = list(like.features), list(like.numeric)
        else:
            unused = {roles.label, roles.id, *roles.ignore}
            self._features = [name for name in self._names if name not in unused]
            if not self._features:
                raise InputError(
                    f"{self._name} has no column left to learn from. Check the separator, "
                    f"--label, --id and --ignore. {listing(self._names)}"
                )
            self._paths = self._image_column(sample)
            if self._paths:
                self._features = [self._paths]
            plain = [name for name in self._features if name not in roles.text]
            numeric = [name for name in plain if like or cells.holds_numbers(sample[name])]
            numeric = [] if self._paths else numeric
            prose = [
                n for n in plain if not self._paths and n not in numeric and _is_prose(sample[n])
            ]
            for name in prose:
                warn(f"{self._name}: column {name!r} is read as free text, as with --text.")
            self._roles = replace(roles, text=(*roles.text, *prose))
        self._marks = cells.decimal_marks({name: sample[name] for name in numeric}, self._name)

    def _image_column(self, sample: pd.DataFrame) -> str | None:
        """A column of image files. One that only names absent files beside other features is not."""
        for name in self._features:
            if sample[name].dtype.kind != "O" or name in self._roles.text:
                continue
            paths = [text for text in cells.as_text(sample[name].head(50)) if text]
            if not paths or any(Path(path).suffix.lower() not in IMAGE_SUFFIXES for path in paths):
                continue
            others = [other for other in self._features if other != name]
            wanted = self._like.kind == "images" if self._like else None
            if wanted is None:
                wanted = not others or any(self._located(path).is_file() for path in paths)
            if wanted and others and not self._like:
                warn(
                    f"{self._name}: column {name!r} names image files, so the images are the input "
                    f"and the other columns are unused. To use those instead, pass --id {name}."
                )
            if wanted:
                return name
        return None

    def _located(self, text: str) -> Path:
        """Relative to the table's folder, or else to the working folder."""
        path = Path(text.replace("\\", "/")).expanduser()
        if isinstance(self._table, pd.DataFrame):
            return path
        beside = self._table.parent / path
        return path if not beside.exists() and path.exists() else beside

    def _parts(self) -> Iterator[dict[str, np.ndarray]]:
        for chunk in chain([self._sheet.first], self._sheet.rest):
            chunk = chunk.set_axis(self._names, axis=1)
            part = {name: self._typed(chunk[name]) for name in self._features}
            if self._roles.id is not None:
                part[self._roles.id] = cells.as_text(chunk[self._roles.id])
            if self._label is not None:
                part[self._label] = chunk[self._label].to_numpy()
            yield part

    def _typed(self, column: pd.Series) -> np.ndarray:
        name = column.name
        if name not in self._marks:
            return cells.as_text(column, category=name not in (*self._roles.text, self._paths))
        values, strays = cells.as_numbers(column, self._marks[name])
        if len(strays):
            first = _Strays(column.index[strays[0]], str(column.iat[strays[0]]).strip()[:40])
            self._strays.setdefault(name, first).count += len(strays)
        if np.isinf(values).any():
            raise InputError(
                f"{self._name}, row {column.index[np.isinf(values).argmax()]}: column {name!r} is "
                "infinite. Put a number there, or leave the cell empty."
            )
        return values

    @staticmethod
    def _joined(parts: Iterator[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        kept = list(parts)
        # Popping frees each column's pieces as it is joined, so the table is never held twice.
        return {name: np.concatenate([part.pop(name) for part in kept]) for name in list(kept[0])}

    def _not_numeric_after_all(
        self, columns: dict[str, np.ndarray], share: float = cells.NUMERIC_SHARE
    ) -> list[str]:
        found = {name: np.count_nonzero(~np.isnan(columns[name])) for name in self._strays}
        return [n for n, s in self._strays.items() if found[n] < share * (found[n] + s.count)]

    def _report_strays(self, columns: dict[str, np.ndarray]) -> None:
        refused = self._not_numeric_after_all(columns, 0.5)
        for name, strays in self._strays.items():
            where = (
                f"{self._name}, row {strays.row}: {strays.cell!r} in column {name!r} is no number"
            )
            if name in refused:
                raise InputError(
                    f"{where}, and the model was trained on numbers there. Check the columns' "
                    "names and order, or leave the cell empty."
                )
            warn(f"{where}. Such cells ({strays.count:,}) are read as missing.")
        self._strays = {}

    def _dataset(self, columns: dict[str, np.ndarray], start: int) -> Dataset:
        self._report_strays(columns)
        count = len(columns[self._features[0]])
        y, classes = np.full(count, UNLABELLED), ()
        if self._label is not None:
            y, classes = index_labels(
                columns[self._label], f"{self._name}, column {self._label!r},"
            )
        if self._paths:
            x = ImageFiles([self._located(text) for text in columns[self._paths]])
            x.check(self._name, start)
        else:
            series = {
                n: pd.Series(columns[n], dtype=columns[n].dtype, copy=False) for n in self._features
            }
            x = pd.DataFrame(series, copy=False)
        ids = columns.get(self._roles.id or self._paths or "")
        rows = np.arange(start, start + count)
        return Dataset(self._name, x, y, classes, rows, None, ids, self._roles, self._names)


def _is_prose(column: pd.Series) -> bool:
    texts = [text for text in cells.as_text(column) if text]
    return len(set(texts)) > len(texts) / 2 and np.mean([len(t.split()) for t in texts]) >= 4
