"""Ways in which the answer reaches a model that should have to work it out."""

import numpy as np
import pandas as pd

from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.rows.alike.images import thumbnails
from labelproof.rows.copies import copy_sets
from labelproof.rows.giveaways import giveaways
from labelproof.rows.groups import in_a_group

_MOST_ROWS = 20_000


def repeated_rows(test: Dataset, training: Dataset) -> np.ndarray:
    """Which test rows are copies or near-copies of training rows, or share a group with one.

    `test` must have been read like `training`, so that both have the same columns.
    """
    if not len(test) or not len(training):
        return np.zeros(len(test), bool)
    if training.kind == "table":
        both = pd.concat([training.x, test.x], ignore_index=True)
    elif training.kind == "vectors":
        both = np.vstack([np.asarray(training.x), np.asarray(test.x)])
    else:
        both = np.vstack([thumbnails(training.x), thumbnails(test.x)])
    sets = copy_sets(both, training.columns.text)
    repeated = np.isin(sets[len(training) :], sets[: len(training)])
    if test.groups is not None and training.groups is not None:
        repeated |= in_a_group(test.groups) & pd.Index(test.groups).isin(training.groups)
    return repeated


def giveaway_columns(data: Dataset) -> list[str]:
    """The feature columns of a table that give the label away on their own."""
    if not isinstance(data.x, pd.DataFrame):
        return []
    rows = np.random.default_rng(0).permutation(np.flatnonzero(data.y != UNLABELLED))[:_MOST_ROWS]
    present, y = np.unique(data.y[rows], return_inverse=True)
    table = data.x.take(rows).set_axis(rows).drop(columns=list(data.columns.text), errors="ignore")
    if len(present) < 2 or table.empty:
        return []
    return giveaways(table, y, [str(data.classes[at]) for at in present])
