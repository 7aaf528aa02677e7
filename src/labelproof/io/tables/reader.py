"""A table as a data set: its columns get roles and types, and its cells become values."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, warn
from labelproof._util.options import option
from labelproof.io.dataset import UNLABELLED, Columns, Dataset, Label
from labelproof.io.images.files import ImageFiles, locate_image
from labelproof.io.labels import index_labels
from labelproof.io.schema import Schema
from labelproof.io.tables import cells
from labelproof.io.tables.column_types import infer_types, types_like
from labelproof.io.tables.dates import as_days, find_dates
from labelproof.io.tables.decimals import decimal_separators
from labelproof.io.tables.dialect import GUESSED, Dialect, file_format
from labelproof.io.tables.formats import open_file
from labelproof.io.tables.memory import open_in_memory
from labelproof.io.tables.roles import assign_roles, expected_names, listing
from labelproof.io.tables.table import Cells, Chunk

_Values = dict[str, np.ndarray]
_Unparsed = dict[str, dict[int, Any]]
"""For a numeric column, the cells that hold other text, by row."""

_SAMPLE_ROWS = 2_000


class TableReader:
    """Reads a file, a DataFrame or dicts a chunk at a time, so that no large file is held as text.

    Columns whose names in lower case are among `as_written` keep their cells' spelling.
    """

    def __init__(
        self,
        source: Any,
        columns: Columns,
        labels: str,
        like: Schema | None,
        name: str,
        as_written: Collection[str] = (),
        *,
        dialect: Dialect = GUESSED,
        needs_features: bool = True,
    ) -> None:
        if isinstance(source, Path):
            needed = like.features if like else ()
            table = open_file(source, name, expected_names(columns, like), dialect, needed)
        else:
            table = open_in_memory(source, name)
        self._table, self._name, self._like = table, name, like
        self._folder = source.parent if isinstance(source, Path) else None
        self._is_workbook = isinstance(source, Path) and file_format(source) == "excel"

        self._names, roles = assign_roles(table, columns, like, name)
        if labels == "required" and roles.label is None:
            wanted = like and like.columns.label
            fix = f"Add the column {wanted!r}" if wanted else f"Name it with {option('label')}"
            raise InputError(f"{name} needs a label column. {fix}. {listing(table.names)}")
        self._label = None if labels == "none" else roles.label
        unused = {roles.label, roles.id, roles.group, *roles.ignore}
        head = zip(self._names, table.head, strict=True)
        sample = {n: column[:_SAMPLE_ROWS] for n, column in head if n not in unused}
        if needs_features and not sample:
            raise InputError(
                f"{name} has no column left to learn from. Check {option('id')} and "
                f"{option('ignore')}. {listing(self._names)}"
            )

        text = (*roles.text, *(n for n in self._names if n.lower() in as_written))
        self._categorical = {self._names[at] for at in table.categorical}
        if like is None:
            sample = {n: self._single(column, n, 0) for n, column in sample.items()}
            types = infer_types(
                sample, text, self._categorical, dialect.decimal, self._folder, name
            )
        else:
            types = types_like(like, sample, text, name)
        self._types, self._roles = types, replace(roles, text=types.text)
        for at, fault in table.faults.items():
            if self._names[at] in (*types.features, roles.id, roles.group, self._label):
                raise InputError(fault)

        numeric = {n: sample[n] for n in types.numeric}
        self._numeric = dict.fromkeys(numeric)
        if dialect.decimal:
            self._decimals = dict.fromkeys(numeric, dialect.decimal)
        else:
            self._decimals = decimal_separators(numeric, name, table.separator)
        self._scales = {n: s for n in numeric if (s := cells.percent_scale(numeric[n]))}
        self._dates = dict(like.dates) if like else {}

    def read(self) -> Dataset:
        """The whole table."""
        values, unparsed = self._parse(self._table.chunks(), 0)
        words = [n for n in unparsed if not cells.mostly_numbers(values[n], unparsed[n])]
        if words and self._like is None:
            # The first rows misled, as in a sorted file. The cells' own spelling is needed now.
            self._numeric = {n: None for n in self._numeric if n not in words}
            values, unparsed = self._parse(self._table.chunks(), 0)
        return self._dataset(values, unparsed, 0)

    def batches(self, rows: int) -> Iterator[Dataset]:
        """The table in order, `rows` rows at a time, however the file's chunks fall."""

        def pieces() -> Iterator[tuple[int, Chunk]]:
            done = 0
            for chunk in self._table.chunks():
                for at in range(-(done % rows), len(chunk[0]), rows):
                    yield done + at, [column[max(at, 0) : at + rows] for column in chunk]
                done += len(chunk[0])

        for start, batch in groupby(pieces(), lambda piece: piece[0]):
            yield self._dataset(*self._parse((chunk for _, chunk in batch), start), start)

    def _parse(self, chunks: Iterable[Chunk], start: int) -> tuple[_Values, _Unparsed]:
        types, pieces = self._types, defaultdict(list)
        unparsed: _Unparsed = defaultdict(dict)
        for chunk in chunks:
            columns = dict(zip(self._names, chunk, strict=True))
            for name in types.features:
                column = self._single(columns[name], name, start, strict=self._like is None)
                if name in self._numeric:
                    piece, others = cells.as_numbers(column, self._decimal(column, name, start))
                    if others:
                        unparsed[name] |= {start + at: cell for at, cell in others.items()}
                elif types.images or name in types.text:
                    piece = cells.as_text(column)
                else:
                    piece = cells.as_categories(column)
                pieces[name].append(piece)
            for name in filter(None, {self._roles.id, self._roles.group}):
                pieces[name].append(cells.as_text(self._single(columns[name], name, start)))
            if self._label is not None:
                pieces[self._label].append(self._single_labels(columns[self._label], start))
            start += len(chunk[0])
        # Popping frees each column's pieces as it is joined, so the table is never held twice.
        return {name: np.concatenate(pieces.pop(name)) for name in list(pieces)}, unparsed

    def _decimal(self, column: Cells, name: str, start: int) -> str:
        """A column of whole numbers so far is judged when its first point or comma comes."""
        if name not in self._decimals:
            # Between commas, a point that comes this late is decimal.
            separator = None if self._table.separator == "," else self._table.separator
            self._decimals |= decimal_separators({name: column}, self._name, separator, start)
        return self._decimals.get(name, ".")

    def _single(self, column: Cells, name: str, start: int, strict: bool = True) -> Cells:
        """Refuse cells that hold lists or records. If not `strict`, they are missing."""
        if not (several := cells.nested(column)):
            return column
        problem = f"{self._name}, row {start + several[0]}: column {name!r} holds lists or records."
        if strict:
            raise InputError(
                f"{problem} Give each value its own column, save vectors as x in an .npz file, or "
                f"leave the column out with {option('ignore')}."
            )
        warn(f"{problem} Such cells ({len(several):,}) are read as missing.")
        return np.where(np.isin(np.arange(len(column)), several), np.array(None), column)

    def _single_labels(self, column: Cells, start: int) -> np.ndarray:
        """A list of one label is that label, and an empty one is none."""
        labels = np.array(column)
        for at in cells.nested(column):
            if isinstance(column[at], list | np.ndarray) and len(column[at]) < 2:
                labels[at] = next(iter(column[at]), None)
        if several := cells.nested(labels):
            raise InputError(
                f"{self._name}, row {start + several[0]}: column {self._label!r} holds lists of "
                f"several labels, or records, such as {str(labels[several[0]])[:40]}. Give each "
                "row one label, or make a yes-or-no column for each label."
            )
        return cells.as_text(labels) if self._is_workbook else labels  # its fractions are floats

    def _dataset(self, values: _Values, unparsed: _Unparsed, start: int) -> Dataset:
        roles, features = self._roles, self._types.features
        rows = start + np.arange(max(map(len, values.values()), default=0))
        percentages = self._like.percentages if self._like else self._scales
        for name in self._numeric:
            _check_numbers(values[name], unparsed.get(name), name, self._name, start)
            if name in self._scales and percentages.get(name) not in (None, self._scales[name]):
                values[name] = values[name] * percentages[name] / self._scales[name]
        if self._like is None and not self._types.images:
            # Dates are read as categories first, since any row may show their order.
            other = {*self._numeric, *roles.text, *self._categorical}
            self._dates = find_dates({n: values[n] for n in features if n not in other}, self._name)
        for name, order in self._dates.items():
            values[name], self._dates[name] = as_days(values[name], order, name, self._name, start)
        ids = values[roles.id] if roles.id else None
        if self._types.images:
            x = ImageFiles([locate_image(text, self._folder) for text in values[features[0]]])
            ids = values[features[0]] if ids is None else ids
        else:
            x = _frame({name: values[name] for name in features}, len(rows))
        y = np.full(len(rows), UNLABELLED)
        classes: tuple[Label, ...] = ()
        if self._label is not None:
            y, classes = index_labels(
                values[self._label], f"Column {self._label!r} of {self._name}"
            )
        groups = values[roles.group] if roles.group else None
        data = Dataset(self._name, x, y, classes, rows, None, ids, roles, self._names, groups)
        return replace(data, dates=dict(self._dates), percentages=percentages)


def _frame(columns: Mapping[str, np.ndarray], rows: int) -> pd.DataFrame:
    """Strings stay objects, where pandas would convert them to a type of its own."""
    index = pd.RangeIndex(rows)
    kept = {
        name: pd.Series(values, index, object, copy=False) if values.dtype == object else values
        for name, values in columns.items()
    }
    return pd.DataFrame(kept, index, copy=False)


def _check_numbers(
    values: np.ndarray, unparsed: dict[int, Any] | None, name: str, source: str, start: int
) -> None:
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"{source}, row {start + infinite.argmax()}: column {name!r} is infinite. "
            "Put a number there, or leave the cell empty."
        )
    if unparsed:
        row, cell = next(iter(unparsed.items()))
        warn(
            f"{source}, row {row}: {str(cell).strip()[:40]!r} in column {name!r} is not a number. "
            f"Such cells ({len(unparsed):,}) are read as missing."
        )
