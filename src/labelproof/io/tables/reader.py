"""Tables as data sets."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, warn
from labelproof._util.options import option
from labelproof.io.dataset import UNLABELLED, Columns, Dataset, Label
from labelproof.io.images.files import ImageFiles, located
from labelproof.io.labels import index_labels
from labelproof.io.schema import Schema
from labelproof.io.tables import cells
from labelproof.io.tables.dates import as_days, find_dates
from labelproof.io.tables.dialect import GUESSED, Dialect
from labelproof.io.tables.features import Origin, choose_features, single_labels, single_values
from labelproof.io.tables.header import Sheet, named_sheet
from labelproof.io.tables.marks import is_marked
from labelproof.io.tables.roles import expected_names, listing, match, resolve, without_index
from labelproof.io.tables.sheets import file_format, open_sheet

Table: TypeAlias = Path | pd.DataFrame
_Values = dict[str, np.ndarray]
_Strays = dict[str, pd.Series]
"""For a numeric column, the cells that hold other text."""

_ROWS_TO_TYPE_BY = 2_000


class TableReader:
    """Turns cells into values a chunk at a time, so that a large file is never held as text.

    Columns whose names in lower case are among `as_written` keep their cells' spelling.
    """

    def __init__(
        self,
        table: Table,
        columns: Columns,
        labels: str,
        like: Schema | None,
        name: str,
        as_written: Collection[str] = (),
        *,
        dialect: Dialect = GUESSED,
        needs_features: bool = True,
    ) -> None:
        self._table, self._name, self._like = table, name, like
        self._dialect = dialect
        self._expected = expected_names(columns, like)
        self._sheet = self._open()
        self._names, roles = self._find_roles(columns)
        written = (column for column in self._names if column.lower() in as_written)
        roles = replace(roles, text=(*roles.text, *written))
        if labels == "required" and roles.label is None:
            wanted = like and like.columns.label
            fix = f"Add the column {wanted!r}" if wanted else f"Name it with {option('label')}"
            raise InputError(f"{name} needs a label column. {fix}. {listing(self._sheet.names)}")
        sample = self._sheet.first.head(_ROWS_TO_TYPE_BY).set_axis(self._names, axis=1)
        locate = partial(located, folder=table.parent if isinstance(table, Path) else None)
        self._origin = Origin(name, locate, self._sheet.separator, dialect.decimal)
        self._features = choose_features(sample, roles, like, self._origin, needs_features)
        self._roles = replace(roles, text=self._features.text)
        self._label = None if labels == "none" else roles.label
        used = {*self._features.names, roles.id, roles.group, self._label}
        for position, column in enumerate(self._names):
            if column in used and position in self._sheet.faults:
                raise InputError(self._sheet.faults[position])
        # Whole numbers do not show the decimal mark, so a later one is judged where it comes.
        marked = dialect.decimal or any(is_marked(sample[n]) for n in self._features.marks)
        self._unmarked = set() if marked else set(self._features.marks)
        self._dates = dict(like.dates) if like else {}
        self._wholes = {n: w for n in self._features.marks if (w := cells.whole_of(sample[n]))}

    def read(self) -> Dataset:
        """The whole table."""
        values, strays = self._typed(self._chunks())
        words = [name for name in strays if not cells.mostly_numbers(values[name], strays[name])]
        if words and self._like is None:
            # The first rows misled, as in a sorted file. The cells' own spelling is needed now.
            for name in words:
                del self._features.marks[name]
            self._sheet = self._open()
            values, strays = self._typed(self._chunks())
        return self._dataset(values, strays, 0)

    def batches(self, rows: int) -> Iterator[Dataset]:
        """The table in order, `rows` rows at a time, however the file's chunks fall."""
        pieces = (
            chunk.iloc[max(start, 0) : start + rows]
            for chunk in self._chunks()
            for start in range(-(chunk.index[0] % rows), len(chunk), rows)
        )
        for number, batch in groupby(pieces, lambda piece: piece.index[0] // rows):
            yield self._dataset(*self._typed(batch), number * rows)

    def _open(self) -> Sheet:
        if isinstance(self._table, pd.DataFrame):
            return named_sheet(iter([self._table]), self._name)
        needed = self._like.features if self._like else ()
        return open_sheet(self._table, self._name, self._expected, self._dialect, needed)

    def _find_roles(self, columns: Columns) -> tuple[tuple[str, ...], Columns]:
        sheet, like = self._sheet, self._like
        if like and like.header:
            columns = replace(columns, ignore=(*columns.ignore, *sheet.index))
            return match(sheet.names, sheet.has_header, columns, like, self._name)
        roles = resolve(columns, sheet.names, self._name)
        return sheet.names, without_index(roles, sheet.index, self._name)

    def _chunks(self) -> Iterator[pd.DataFrame]:
        chunks: Iterator[pd.DataFrame] = chain([self._sheet.first], self._sheet.rest)
        if self._sheet.quicker:
            # In a file of commas, a point is decimal, and a comma makes DuckDB hand back text.
            doubtful = () if self._sheet.separator == "," else self._unmarked
            marks = {n: mark for n, mark in self._features.marks.items() if n not in doubtful}
            chunks = self._sheet.quicker(
                {at: marks[n] for at, n in enumerate(self._names) if n in marks}
            )
        yield from (chunk.set_axis(self._names, axis=1) for chunk in chunks)

    def _typed(self, chunks: Iterable[pd.DataFrame]) -> tuple[_Values, _Strays]:
        features = self._features
        pieces: dict[str, list[np.ndarray]] = defaultdict(list)
        strays = defaultdict(list)
        for chunk in chunks:
            for name in features.names:
                column = single_values(chunk[name], self._name, strict=self._like is None)
                if name in features.marks:
                    if name in self._unmarked and is_marked(column):
                        self._unmarked.remove(name)
                        features.marks.update(self._origin.marks({name: column}))
                    piece, stray = cells.as_numbers(column, features.marks[name])
                    if len(stray):
                        strays[name].append(stray)
                elif features.images or name in features.text:
                    piece = cells.as_text(column)
                else:
                    piece = cells.as_categories(column)
                pieces[name].append(piece)
            for name in filter(None, {self._roles.id, self._roles.group}):
                pieces[name].append(cells.as_text(single_values(chunk[name], self._name)))
            if self._label is not None:
                pieces[self._label].append(single_labels(chunk[self._label], self._name))
        # Popping frees each column's pieces as it is joined, so the table is never held twice.
        values = {name: np.concatenate(pieces.pop(name)) for name in list(pieces)}
        return values, {name: pd.concat(found) for name, found in strays.items()}

    def _dataset(self, values: _Values, strays: _Strays, start: int) -> Dataset:
        for name in self._features.marks:
            _check_numbers(values[name], strays.get(name), name, self._name, start)
        percentages = self._like.percentages if self._like else self._wholes
        for name in percentages.keys() & self._wholes.keys() & self._features.marks.keys():
            if percentages[name] != self._wholes[name]:
                values[name] = values[name] * percentages[name] / self._wholes[name]
        names = self._features.names
        rows = start + np.arange(max(map(len, values.values()), default=0))
        ids = values[self._roles.id] if self._roles.id else None
        if self._features.images:
            x = ImageFiles([self._origin.locate(text) for text in values[names[0]]])
            ids = values[names[0]] if ids is None else ids
        else:
            self._count_days(values, start)
            series = {n: pd.Series(values[n], dtype=values[n].dtype, copy=False) for n in names}
            x = pd.DataFrame(series, pd.RangeIndex(len(rows)), copy=False)
        y = np.full(len(rows), UNLABELLED)
        classes: tuple[Label, ...] = ()
        if self._label is not None:
            labels = values[self._label]
            if isinstance(self._table, Path) and file_format(self._table) == "excel":
                # Its fractions are floats, and the rest is text.
                labels = cells.as_text(pd.Series(labels))
            y, classes = index_labels(labels, f"Column {self._label!r} of {self._name}")
        groups = values[self._roles.group] if self._roles.group else None
        data = Dataset(self._name, x, y, classes, rows, None, ids, self._roles, self._names, groups)
        return replace(data, dates=dict(self._dates), percentages=percentages)

    def _count_days(self, values: _Values, start: int) -> None:
        """Dates are read as categories first, since any row may show their order."""
        if self._like is None:
            chosen = self._sheet.first.set_axis(self._names, axis=1).select_dtypes("category")
            other = {*self._features.marks, *self._features.text, *chosen}
            words = {name: values[name] for name in self._features.names if name not in other}
            self._dates = find_dates(words, self._name)
        for name, order in self._dates.items():
            values[name], self._dates[name] = as_days(values[name], order, name, self._name, start)


def _check_numbers(
    values: np.ndarray, strays: pd.Series | None, name: str, source: str, start: int
) -> None:
    if np.isinf(values).any():
        raise InputError(
            f"{source}, row {start + np.isinf(values).argmax()}: column {name!r} is infinite. "
            "Put a number there, or leave the cell empty."
        )
    if strays is not None:
        warn(
            f"{source}, row {strays.index[0]}: {str(strays.iat[0]).strip()[:40]!r} in column "
            f"{name!r} is not a number. Such cells ({len(strays):,}) are read as missing."
        )
