"""Groups of rows that must stay together in every split."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def independent_groups(copy_of: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """A group number (n,) for each row, counted from 0 in the order of first appearance.

    Rows share one if a set of duplicates or a group joins them, directly or through other rows.
    """
    rows = np.arange(len(copy_of))
    pairs = [np.column_stack([rows, copy_of])[copy_of >= 0]]
    if groups is not None:
        pairs.append(np.column_stack([rows, first_occurrence(groups)])[in_a_group(groups)])
    return components(len(rows), np.vstack(pairs))


def first_copies(copy_of: np.ndarray | None, count: int) -> np.ndarray:
    """The position of each row's first duplicate, or else its own."""
    rows = np.arange(count)
    return rows if copy_of is None else np.where(copy_of < 0, rows, copy_of)


def in_a_group(groups: np.ndarray) -> np.ndarray:
    names = pd.Series(groups, dtype=object)
    return (names.notna() & (names != "")).to_numpy()


def components(count: int, pairs: np.ndarray) -> np.ndarray:
    """Connected components of `count` rows with links (m, 2), numbered by first appearance."""
    links = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return pd.factorize(connected_components(links, directed=False)[1])[0]


def first_occurrence(values: np.ndarray | pd.DataFrame) -> np.ndarray:
    """For each value or row, the position at which it first appears."""
    codes, firsts = distinct(values)
    return firsts[codes]


def distinct(values: np.ndarray | pd.Series | pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each value's number, by first appearance, and the position at which each number starts."""
    if isinstance(values, pd.DataFrame):
        values = pd.util.hash_pandas_object(values, index=False)
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
