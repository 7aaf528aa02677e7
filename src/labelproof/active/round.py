"""What a strategy is given and what it returns. `study` and `next` both go through `pick`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from labelproof._util.registry import Registry
from labelproof.active.solver.logistic import Fit

_LOGITS_AT_ONCE = 1 << 18
_PICKS_PER_PART, _ROWS_PER_PART = 100, 1000


@dataclass(frozen=True, eq=False)
class Round:
    """The pool `x` (n, d), the positions of its `labelled` rows, and their labels `y`.

    `candidates` are the positions that may be picked, in a seeded random order: a prefix is a
    uniform sample, and the earlier of two tied rows wins. `fit` is None until two classes are seen,
    and may be for a strategy that `fits_its_own`.
    """

    x: np.ndarray
    labelled: np.ndarray
    y: np.ndarray
    candidates: np.ndarray
    fit: Fit | None
    rng: np.random.Generator

    def probabilities(self, rows: np.ndarray | slice) -> np.ndarray:
        """Shape (K, len(rows))."""
        assert self.fit is not None
        return self.fit.probabilities(self.x[rows])

    def score_candidates(self, score: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `score` to the probabilities (K, m) of every candidate, in bounded memory."""
        assert self.fit is not None
        step = max(1, _LOGITS_AT_ONCE // len(self.fit.weights))
        starts = range(0, len(self.x), step)
        parts = [score(self.probabilities(slice(start, start + step))) for start in starts]
        return np.concatenate(parts).take(self.candidates)


class Picks(NamedTuple):
    """Positions in the pool, and how much the strategy wanted each. Larger is better."""

    rows: np.ndarray
    scores: np.ndarray


class Strategy(Protocol):
    """Picks `n` distinct candidates, where 1 ≤ n ≤ their number. It must not change the round."""

    needs_model: bool

    def __call__(self, state: Round, n: int) -> Picks: ...


strategies: Registry[Callable[[], Strategy]] = Registry(
    "strategy", home="labelproof.active.strategies", group="labelproof.strategies"
)

DEFAULT_STRATEGY = "steady"


def pick(name: str, state: Round, n: int) -> Picks:
    """Up to `n` rows. A strategy that needs a model picks at random until two classes are seen."""
    strategy = strategies[name]()
    if strategy.needs_model and not np.diff(state.y).any():
        strategy = strategies["random"]()
    n = min(n, len(state.candidates))
    return Picks(*strategy(state, n)) if n else Picks(np.empty(0, int), np.empty(0))


def pick_in_parts(free: np.ndarray, n: int, extend: Callable[[np.ndarray, int], Picks]) -> Picks:
    """A large batch in parts, each from a fresh sample, which bounds time and memory.

    `extend(free, count)` picks from the first `free` rows. Scores become shares of the first.
    """
    picked, gains = np.empty(0, int), np.empty(0)
    while len(picked) < n:
        found = extend(free, min(n - len(picked), _PICKS_PER_PART))
        picked, gains = np.append(picked, found.rows), np.append(gains, found.scores)
        free = np.roll(free, -_ROWS_PER_PART)
        free = free[~np.isin(free, found.rows)]
    return Picks(picked, np.minimum.accumulate(gains) / (gains[0] or 1))


def highest(scores: np.ndarray, n: int) -> np.ndarray:
    """Positions of the `n` highest scores, best first, and the earlier first among ties."""
    # The n-th highest of a sample is no higher than that of all, and far quicker to find.
    sample = scores[:: max(1, len(scores) // (100 * n))]
    near = np.flatnonzero(scores >= np.partition(sample, -n)[-n])
    return near[np.argsort(-scores[near], kind="stable")[:n]]
