"""results.csv: a line for each measure of each trial, sorted.

A line with no seed holds a figure of which only the mean over its seeds was kept.
"""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

FILE = Path(__file__).with_name("results.csv")
KEY = ["suite", "set", "condition", "method", "seed"]
TYPES = dict.fromkeys([*KEY, "measure"], str) | {"value": float, "commit": str}


def read(path: Path = FILE) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=list(TYPES)).astype(TYPES)
    return pd.read_csv(path, dtype=TYPES, keep_default_na=False)


def write(table: pd.DataFrame, path: Path = FILE) -> None:
    table = table.dropna(subset="value").sort_values([*KEY, "measure"])
    table.to_csv(partial := path.with_suffix(".partial"), index=False, float_format="%.5g")
    partial.replace(path)


def trials_at(path: Path, commit: str) -> set[tuple[str, ...]]:
    table = read(path)
    return set(table.loc[table["commit"] == commit, KEY].itertuples(index=False, name=None))


def record(path: Path, key: tuple[str, ...], figures: Mapping[str, float], commit: str) -> None:
    """Add one trial, in place of its earlier lines and of any mean that stood for it."""
    table = read(path)
    stale = (table[KEY[:-1]] == list(key[:-1])).all(axis=1) & table["seed"].isin([key[-1], ""])
    lines = [(*key, measure, float(value), commit) for measure, value in figures.items()]
    write(pd.concat([table[~stale], pd.DataFrame(lines, columns=table.columns)]), path)
