"""Columns of the input that are copied to its predictions."""

from collections.abc import Iterator

import pandas as pd

from labelproof._util.errors import InputError, muted_notes
from labelproof._util.options import option
from labelproof.io.dataset import Columns, Dataset
from labelproof.io.read import Source, read_batches
from labelproof.io.schema import Schema
from labelproof.io.tables.dialect import Dialect
from labelproof.io.tables.roles import listing, resolve


def kept_columns(
    source: Source, keep: tuple[str, ...], first: Dataset, dialect: Dialect
) -> Iterator[pd.DataFrame]:
    """The cells as they were written, in batches as long as the `first`."""
    if not (header := first.header):
        raise InputError(f"{first.name} has no columns to copy. Leave out {option('keep')}.")
    names, rows = tuple(dict.fromkeys(_column(given, first) for given in keep)), len(first)
    if isinstance(source, pd.DataFrame):
        table = source.iloc[:, [header.index(name) for name in names]].set_axis(names, axis=1)
        yield from (table.iloc[start : start + rows] for start in range(0, len(table), rows))
        return
    as_text = Schema("table", Columns(text=names), header, names)
    batches = read_batches(source, as_text.columns, like=as_text, rows=rows, dialect=dialect)
    while True:
        with muted_notes():  # the model's own reading gives them
            table = pd.DataFrame(next(batches).x)
        yield table[list(names)]


def _column(given: str, batch: Dataset) -> str:
    try:
        return resolve(Columns(ignore=(given,)), batch.header, batch.name).ignore[0]
    except InputError:
        raise InputError(
            f"{batch.name} has no column {given!r} for {option('keep')}. {listing(batch.header)}"
        ) from None
