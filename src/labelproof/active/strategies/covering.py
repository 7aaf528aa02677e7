"""Strategies that pick rows which stand for many others.

A labelled row covers its neighbours by a Gaussian kernel. Each pick is the candidate that adds the
most cover to a random sample of the pool, as in MaxHerding (Bae, Noh and Sutherland, 2024).
"""

import numpy as np
from scipy.special import softmax

from labelproof._util.neighbors.search import squared_distance_to_nearest, squared_distances
from labelproof.active.round import Picks, Round, highest, pick_in_parts, strategies
from labelproof.active.solver.logistic import Fit
from labelproof.active.strategies.baselines import closeness

# Chosen on other splits of the data sets that docs/results/labelling.md reports.
FOCUS, FOCUS_PER_NOISE, BALANCE = 2, 10, 2

_SMALLEST_SAMPLE, _SAMPLE_PER_PICK = 300, 10
# Rows this close, as a share of the median squared distance, count as copies.
_COPY_OF_PICKED, _COPY_OF_LABELLED = 1e-2, 1e-4


@strategies.register("coverage")
class Coverage:
    """Typical rows of the regions that no labelled row is near. It needs no labels."""

    needs_model = False

    def __call__(self, state: Round, n: int) -> Picks:
        return pick_in_parts(state.candidates, n, _Cover(state).extend)


@strategies.register("cautious")
class Cautious:
    """Covers the uncertain rows, evenly over the classes, and allows for wrong labels.

    A wrong label moves the model least when its row lies on the boundary. So the more labels
    look wrong, the closer to the boundary it stays.
    """

    needs_model = True

    def __call__(self, state: Round, n: int) -> Picks:
        assert state.fit is not None
        focus = FOCUS * (1 + FOCUS_PER_NOISE * noise_estimate(state.fit))
        return pick_in_parts(state.candidates, n, _Cover(state, focus).extend)


def noise_estimate(fit: Fit) -> float:
    """Of the half of the labels whose held-out predictions are surest, the share contradicted."""
    surest = np.argsort(closeness(softmax(fit.held_out, axis=0)), kind="stable")[: len(fit.y) // 2]
    return float(np.mean(fit.held_out.argmax(axis=0)[surest] != fit.y[surest]))


class _Cover:
    """The labelled and picked rows. With a `focus`, uncertain rows and rare classes weigh more."""

    def __init__(self, state: Round, focus: float = 0) -> None:
        self.state, self.focus, self.covering = state, focus, state.labelled
        self.counts: np.ndarray = np.ones(1)
        self.close = np.zeros(len(state.x))
        if focus:
            assert state.fit is not None
            self.counts = np.bincount(state.y, minlength=len(state.fit.weights)) + 1.0
            self.close[state.candidates] = state.score_candidates(closeness)

    def extend(self, free: np.ndarray, n: int) -> Picks:
        """Add `n` of the `free` rows, each the one that adds most cover to a uniform sample."""
        size = min(len(free), max(_SMALLEST_SAMPLE, _SAMPLE_PER_PICK * n))
        rows, weights, classes = self._shortlist(free[:size], free[size:])
        apart = squared_distances(points := self.state.x[rows], points)
        scale = _median_distance(apart[:64, :64])
        nearest = squared_distance_to_nearest(points, self.state.x, self.covering) / scale
        kernel = np.exp(apart[:, :size] / -scale)
        cover = np.exp(-nearest[:size]).astype(kernel.dtype)
        weights *= nearest > _COPY_OF_LABELLED
        picked, gains = np.empty(n, int), np.empty(n)
        for turn in range(n):
            added = np.maximum(kernel - cover, 0) @ weights[:size].astype(kernel.dtype)
            gain = added * weights / self.counts[classes] ** BALANCE
            gain[picked[:turn]] = -1
            best = picked[turn] = gain.argmax()
            gains[turn], cover = gain[best], np.maximum(cover, kernel[best])
            self.counts[classes[best]] += 1
            weights[apart[best] < _COPY_OF_PICKED * scale] = 0
        self.covering = np.append(self.covering, rows[picked])
        return Picks(rows[picked], gains)

    def _shortlist(self, sample: np.ndarray, rest: np.ndarray) -> tuple[np.ndarray, ...]:
        """The sample and the hardest of the rest, with their weights and predicted classes."""
        if not self.focus:
            return sample, np.ones(len(sample)), np.zeros(len(sample), int)
        close, extra = self.close, len(sample) // 5
        rows = np.append(sample, rest[highest(close[rest], extra)] if len(rest) > extra else rest)
        # A rank, not the margin itself, whose scale changes a hundredfold with C.
        rank = (np.sort(close[sample]).searchsorted(close[rows]) + 1) / (len(sample) + 1)
        return rows, rank**self.focus, self.state.probabilities(rows).argmax(axis=0)


def _median_distance(apart: np.ndarray) -> float:
    """Between different rows."""
    different = apart[apart > 1e-6 * apart.max()]
    return float(np.median(different)) if len(different) else 1.0
