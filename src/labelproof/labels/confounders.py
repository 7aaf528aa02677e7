"""Columns that predict which labels are wrong, so that a scorer would learn the errors from them.

Such a column follows the given label, or names a period, a group or an annotator whose labels are
wrong. An honest feature can overrule the others too, but toward one class. So a column counts only
if it explains errors toward two classes or more, where the other columns show that labels flip.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from labelproof._util.errors import quoted
from labelproof.io.dataset import Dataset
from labelproof.labels.scorers.folds import TrainingSplit
from labelproof.labels.scorers.ridge import linear_ridge
from labelproof.labels.transition import estimate_transition
from labelproof.rows.groups import first_occurrence, independent_groups

MOST_ROWS, FEWEST_ROWS, ROWS_TO_A_BIN, FEWEST_ERRORS, MOST_TRIED = 4000, 100, 20, 5, 3
GROUPS = 20  # a column with this many values may name patients or documents


class Confounder(NamedTuple):
    """`where` says at which of the column's values most labels look wrong, or is empty.

    `is_group` says that it names groups, whose rows look alike and must share a fold.
    """

    name: str
    dimensions: np.ndarray
    where: str
    is_group: bool

    @property
    def note(self) -> str:
        most = f" Most labels look wrong {self.where}." * bool(self.where)
        return (
            f"The column {self.name!r} predicts which labels are wrong, so the labels were judged "
            f"without it.{most}"
        )


def find_confounders(data: Dataset, split: TrainingSplit, source: np.ndarray) -> list[Confounder]:
    """`source` numbers the column of `data` that each dimension of `split.x` came from."""
    assert isinstance(data.x, pd.DataFrame)
    table, pilot = data.x.take(split.labelled[:MOST_ROWS]), split.sample(MOST_ROWS)
    if len(table) < FEWEST_ROWS or table.shape[1] < 2 or len(np.unique(pilot.y)) < 2:
        return []
    columns = [name for name in table if name not in data.columns.text]
    discrete = [name for name in columns if name in data.dates or _is_discrete(table[name])]
    levels = {name: _levels(table[name]) for name in discrete}
    guesses = {name: _commonest(codes, pilot.y) for name, codes in levels.items()}
    errors = pd.Series(
        {name: np.mean(one != pilot.y) for name, one in guesses.items()}, dtype=float
    )
    chance = 1 - np.bincount(pilot.y).max() / len(table)
    followers = list(errors[errors < chance / 2].sort_values().index)
    # Of two codes that predict the label, either may be the honest one, so neither is a witness.
    codes = [
        name
        for name in followers
        if table[name].dtype.kind not in "fiu" or table[name].nunique() < GROUPS
    ]

    # A linear model learns the errors from a column that follows the label, but from no other.
    found = {}
    for left_out in [*followers[:MOST_TRIED], *[None] * bool(discrete)]:
        hidden = [] if left_out is None else [left_out, *codes]
        if not (kept := ~np.isin(source, table.columns.get_indexer(hidden))).any():
            continue
        rest = replace(pilot, x=pilot.x[:, kept])
        if is_group := left_out is not None and _names_groups(table[left_out], data):
            rest = replace(rest, groups=regrouped(pilot.groups, table[left_out]))
        scores = linear_ridge(rest).scores()
        predicted, sure = scores.argmax(axis=1), _surer_half(scores)
        y, wrong = pilot.y[sure], (predicted != pilot.y)[sure]
        for name in discrete if left_out is None else [left_out]:
            mostly_wrong = _commonest(levels[name][sure], wrong.astype(int)) == 1
            expected = mostly_wrong if left_out is None else (guesses[name] != predicted)[sure]
            if _explains(expected, wrong, y) and _labels_flip(scores, rest):
                where = _described(table[name][sure][wrong & mostly_wrong], wrong.sum(), data)
                dimensions = np.flatnonzero(source == table.columns.get_loc(name))
                found[name] = Confounder(str(name), dimensions, where, is_group)
    return list(found.values()) if len(found) < table.shape[1] else []


def regrouped(groups: np.ndarray, column: pd.Series) -> np.ndarray:
    """`groups`, joined further where the first rows share a value in `column`."""
    values = np.r_[column.to_numpy(object), np.full(len(groups) - len(column), None)]
    return independent_groups(first_occurrence(groups), values)


def _names_groups(column: pd.Series, data: Dataset) -> bool:
    return column.name not in data.dates and column.nunique() >= GROUPS


def _is_discrete(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())


def _levels(column: pd.Series) -> np.ndarray:
    """Each row's category, or its bin if the column holds many numbers."""
    codes, values = pd.factorize(column, sort=column.dtype.kind in "fiu")
    if column.dtype.kind in "fiu" and len(values) > len(column) / FEWEST_ERRORS:
        return np.where(codes < 0, 0, 1 + np.sort(codes).searchsorted(codes) // ROWS_TO_A_BIN)
    return codes + 1


def _commonest(levels: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The commonest `y` among the other rows of each row's level, or else among all."""
    shares = np.bincount(y) / (len(y) + 1)
    counts = np.bincount(levels * len(shares) + y, minlength=(levels.max() + 1) * len(shares))
    others = counts.reshape(-1, len(shares))[levels] + shares
    others[np.arange(len(y)), y] -= 1
    return others.argmax(axis=1)


def _surer_half(scores: np.ndarray) -> np.ndarray:
    margins = pd.Series(np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0])
    return (margins.groupby(scores.argmax(axis=1)).rank(pct=True) > 0.5).to_numpy()


def _explains(expected: np.ndarray, wrong: np.ndarray, y: np.ndarray) -> bool:
    """Whether `expected` halves the surprises, and finds errors toward two classes or more.

    A class that the other columns mostly miss does not count: the column may be what tells it.
    """
    found, missed, sizes = (np.bincount(y, one) for one in (expected & wrong, wrong, None))
    classes = np.sum((found >= FEWEST_ERRORS) & (missed < sizes / 3))
    return bool(classes > 1 and np.sum(expected != wrong) < wrong.sum() / 2)


def _labels_flip(scores: np.ndarray, pilot: TrainingSplit) -> bool:
    """Whether flips, and not overlap, account for most labels that disagree with the scores."""
    found = estimate_transition({"linear": scores}, pilot.y, 0, pilot.groups, pilot.constants)
    flipped = 1 - np.diag(found.matrix)[scores.argmax(axis=1)].mean()
    return bool(flipped > (1 - found.agreement) / 2)


def _described(values: pd.Series, errors: int, data: Dataset) -> str:
    if len(values := values.dropna()) < errors / 2:
        return ""
    if values.name in data.dates:
        first, last = pd.to_datetime([values.min(), values.max()], unit="D").date
        return f"from {first} to {last}"
    return f"for {quoted(values.drop_duplicates().sort_values().tolist(), 10)}"
