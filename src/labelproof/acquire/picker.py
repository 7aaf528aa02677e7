"""The rows to label now, from a pool of which some are labelled."""

import numpy as np

from labelproof.acquire.logistic import Fit, Logistic, place_in_class
from labelproof.acquire.opinions import doubt
from labelproof.acquire.round import Picks, Round, highest, pick
from labelproof.acquire.split import stream
from labelproof.data.dataset import UNLABELLED

MOST_LABELS = 20_000
"""More labelled rows than this hardly move a linear model, so it is fitted on a sample of them."""


def new_rows(x: np.ndarray, y: np.ndarray, strategy: str, n: int, seed: int) -> Picks:
    """Up to `n` unlabelled rows, best first."""
    rng = stream(seed, "strategy")
    order = rng.permutation(len(y))
    labelled, candidates = order[y[order] != UNLABELLED], order[y[order] == UNLABELLED]
    seen, labels = np.unique(y[labelled], return_inverse=True)
    fit = None
    if len(seen) > 1:
        # Each class keeps its share and at least a few rows.
        share = np.maximum(np.bincount(labels) * MOST_LABELS // len(labels), 3)
        sample = place_in_class(labels) < share[labels]
        fit = _fit(x[labelled[sample]], labels[sample], seed)
    rows, scores = pick(strategy, Round(x, labelled, labels, candidates, fit, rng), n)
    best_first = np.argsort(-scores, kind="stable")
    return Picks(rows[best_first], scores[best_first])


def doubted_rows(x: np.ndarray, y: np.ndarray, n: int, seed: int) -> Picks:
    """Up to `n` labelled rows, those that held-out predictions contradict most first."""
    labelled = stream(seed, "strategy").permutation(np.flatnonzero(y != UNLABELLED))
    labels = np.unique(y[labelled], return_inverse=True)[1]
    doubts = doubt(_fit(x[labelled], labels, seed))
    best = highest(doubts, min(n, len(doubts)))
    return Picks(labelled[best], doubts[best])


def _fit(x: np.ndarray, y: np.ndarray, seed: int) -> Fit:
    return Logistic(int(y.max()) + 1, x.shape[1], seed).fit(x, y)
