"""Texts that are spelt unlike the rest: another language, another subject, or no words at all.

An encoder fitted to the file's own words drops the words that it has not met, so its vectors
cannot show these.
"""

import numpy as np
import pandas as pd

from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.rows.letter_runs import plain_text, run_blocks
from labelproof.rows.outliers import FEWEST_ROWS, usual_level

_MOST_WITNESSES = 20_000
_SLOTS = 1 << 22
_PRIOR_RUNS = 20  # of usual rarity, added to each text, as a short text's mean is erratic
_FEWEST_IN_CLASS = 5


def text_oddness(data: Dataset, copy_of: np.ndarray) -> np.ndarray:
    """The highest score (n,) of each row's texts, on the scale of `find_outliers`."""
    columns = data.x.items() if isinstance(data.x, pd.DataFrame) else ()
    texts = [column for name, column in columns if name in data.columns.text]
    return np.max([np.zeros(len(data)), *(_oddness(one, data.y, copy_of) for one in texts)], axis=0)


def _oddness(column: pd.Series, y: np.ndarray, copy_of: np.ndarray) -> np.ndarray:
    """The mean rarity (n,) of each text's runs of letters, over its limit. Blanks get 0."""
    texts = np.array([plain_text(text) for text in column.fillna("")], object)
    filled = texts != ""
    firsts = np.flatnonzero(filled & (copy_of < 0))
    if len(firsts) < FEWEST_ROWS:
        return np.zeros(len(texts))
    witnesses = np.random.default_rng(0).permutation(firsts)[:_MOST_WITNESSES]
    counted = np.isin(np.where(copy_of < 0, np.arange(len(texts)), copy_of), witnesses)
    rarity = _rarity(texts, witnesses, counted)
    high, margin = usual_level(rarity[witnesses])
    # A rare class may well have words of its own.
    classes = pd.Series(rarity[firsts]).groupby(y[firsts]).agg(["median", "size"])
    classes = classes[(classes["size"] >= _FEWEST_IN_CLASS) & (classes.index != UNLABELLED)]
    own = classes["median"].reindex(y).to_numpy()
    return filled * rarity / (margin * np.fmax(high, own))


def _rarity(texts: np.ndarray, witnesses: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """A run's rarity is minus the log of the share of texts that hold it, its own included."""
    holders = np.zeros(_SLOTS, np.float32)
    for block in run_blocks(texts[witnesses].tolist()):
        np.add.at(holders, block.indices % _SLOTS, np.float32(1))
    totals, sizes = np.empty((2, len(texts)))
    rows = slice(0, 0)
    for block in run_blocks(texts.tolist()):
        rows = slice(rows.stop, rows.stop + block.shape[0])
        sizes[rows] = lengths = np.diff(block.indptr)
        held = holders[block.indices % _SLOTS] + np.repeat(~counted[rows], lengths)
        rarity = np.log(len(witnesses) / np.maximum(held, 1))
        totals[rows] = np.add.reduceat(rarity, block.indptr[:-1])
    usual = totals[witnesses].sum() / sizes[witnesses].sum()
    return (totals + _PRIOR_RUNS * usual) / (sizes + _PRIOR_RUNS)
