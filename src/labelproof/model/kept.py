"""Columns of the input that are copied to its predictions."""

from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from labelproof._util.errors import InputError, muted_notes
from labelproof._util.options import option
from labelproof.io.dataset import Columns, Dataset
from labelproof.io.read import Source, read_batches
from labelproof.io.schema import Schema
from labelproof.io.tables.dialect import Dialect
from labelproof.io.tables.roles import listing, resolve


class Kept:
    """Gives each batch's cells in turn. A file is read beside the batches, as text."""

    def __init__(self, source: Source, keep: tuple[str, ...], dialect: Dialect, rows: int) -> None:
        self._source, self._keep, self._dialect, self._rows = source, keep, dialect, rows
        self._as_text: Iterator[Dataset] | None = None

    def __call__(self, batch: Dataset, taken: Collection[str]) -> dict[str, Any]:
        """By name. One that is `taken` by a column of the predictions gets `input_` in front."""
        if not batch.header:
            raise InputError(f"{batch.name} has no columns to copy. Leave out {option('keep')}.")
        names = tuple(dict.fromkeys(_column(given, batch) for given in self._keep))
        kept = {}
        for name, cells in zip(names, self._cells(batch, names), strict=True):
            title = name
            while title in taken or title in kept:
                title = f"input_{title}"
            kept[title] = cells.array
        return kept

    def _cells(self, batch: Dataset, names: tuple[str, ...]) -> list[pd.Series]:
        if isinstance(self._source, pd.DataFrame):
            return [self._source.iloc[batch.rows, batch.header.index(name)] for name in names]
        if self._as_text is None:
            like = Schema("table", Columns(text=names), batch.header, names)
            self._as_text = read_batches(
                self._source, like.columns, like=like, rows=self._rows, dialect=self._dialect
            )
        with muted_notes():
            table = pd.DataFrame(next(self._as_text).x)
        return [table[name] for name in names]


def _column(given: str, batch: Dataset) -> str:
    try:
        return resolve(Columns(ignore=(given,)), batch.header, batch.name).ignore[0]
    except InputError:
        raise InputError(
            f"{batch.name} has no column {given!r} for {option('keep')}. {listing(batch.header)}"
        ) from None
