"""Enough of each row for a person to judge its label."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from labelproof.io.dataset import Dataset

FEWEST_COLUMNS, MOST_COLUMNS, MOST_CELLS = 8, 60, 5_000_000
LONGEST_TEXT = 2000


def preview_columns(data: Dataset, taken: Collection[str] = ()) -> pd.DataFrame:
    """A table's group, texts and first other columns. A name that is `taken` gets `data.` first."""
    shown = {} if data.groups is None else {data.columns.group or "group": pd.Series(data.groups)}
    if isinstance(data.x, pd.DataFrame):
        most = int(np.clip(MOST_CELLS // max(1, len(data)), FEWEST_COLUMNS, MOST_COLUMNS))
        for name in sorted(data.x.columns, key=lambda name: name not in data.columns.text)[:most]:
            shown[name] = _as_typed(data.x[name].reset_index(drop=True), name in data.dates)
    reserved = {name.casefold() for name in taken}
    named = {f"data.{k}" if k.strip().casefold() in reserved else k: v for k, v in shown.items()}
    return pd.DataFrame(named, pd.RangeIndex(len(data)), copy=False)


def _as_typed(column: pd.Series, date: bool) -> pd.Series:
    if date:
        seconds = (column * 86_400).round().to_numpy().astype("datetime64[s]")
        text = pd.Series(np.datetime_as_string(seconds)).str.removesuffix("T00:00:00")
        return text.where(column.notna())
    if column.dtype.kind != "f":
        long = any(len(str(cell)) > LONGEST_TEXT for cell in column.unique())
        return column.str[:LONGEST_TEXT] if long else column
    values = column.dropna().to_numpy()
    whole = np.all((np.abs(values) < 2**53) & (np.rint(values) == values))
    return column.astype("Int64") if whole else column
