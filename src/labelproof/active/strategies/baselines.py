"""Strategies that judge each row alone, so a batch may hold near-copies of one row."""

import numpy as np
from scipy.special import entr

from labelproof.active.round import Picks, Round, highest, strategies


def closeness(probabilities: np.ndarray) -> np.ndarray:
    """One minus the gap between the top two of (K, n) probabilities."""
    top, second = np.maximum(*probabilities[:2]), np.minimum(*probabilities[:2])
    for other in probabilities[2:]:
        np.maximum(second, np.minimum(top, other), out=second)
        np.maximum(top, other, out=top)
    return 1 - (top - second)


@strategies.register("random")
class Random:
    """Uniformly at random."""

    needs_model = False

    def __call__(self, state: Round, n: int) -> Picks:
        return Picks(state.candidates[:n], 1 - np.arange(n) / len(state.candidates))


@strategies.register("margin")
class Margin:
    """The smallest gap between the top two class probabilities."""

    needs_model = True

    def __call__(self, state: Round, n: int) -> Picks:
        return _best(state, state.score_candidates(closeness), n)


@strategies.register("entropy")
class Entropy:
    """The highest entropy of the class probabilities."""

    needs_model = True

    def __call__(self, state: Round, n: int) -> Picks:
        return _best(state, state.score_candidates(lambda p: entr(p).sum(axis=0)), n)


def _best(state: Round, scores: np.ndarray, n: int) -> Picks:
    best = highest(scores, n)
    return Picks(state.candidates[best], scores[best])
