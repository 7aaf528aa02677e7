"""Strategies that pick rows which stand for many others.

A labelled row covers its neighbours by a Gaussian kernel. Each pick is the candidate that adds the
most cover to a random sample of the pool, as in MaxHerding (Bae, Noh and Sutherland, 2024).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelproof._util.neighbors.search import squared_distance_to_nearest, squared_distances
from labelproof.active.round import Picks, Round, highest, strategies
from labelproof.active.solver.logistic import Fit
from labelproof.active.solver.newton_cg import softmax
from labelproof.active.strategies.baselines import closeness

# Chosen on other splits of the data sets that docs/results/study.md reports.
FOCUS, FOCUS_PER_NOISE, BALANCE = 2, 10, 2

_PICKS_PER_SAMPLE, _SMALLEST_SAMPLE, _SAMPLE_PER_PICK = 100, 300, 10
# Rows this close, as a share of the median squared distance, count as copies.
_COPY_OF_PICKED, _COPY_OF_LABELLED = 1e-2, 1e-4


@dataclass(frozen=True, eq=False)
class _Shortlist:
    """The first `sampled` of `rows` are a uniform sample. Each row has a weight and a class."""

    rows: np.ndarray
    sampled: int
    weights: np.ndarray
    classes: np.ndarray


@strategies.register("coverage")
class Coverage:
    """Typical rows of the regions that no labelled row is near. It needs no labels."""

    needs_model = False

    def __call__(self, state: Round, n: int) -> Picks:
        def shortlist(free: np.ndarray, size: int) -> _Shortlist:
            rows = state.candidates[free[:size]]
            return _Shortlist(rows, len(rows), np.ones(len(rows)), np.zeros(len(rows), int))

        return _cover(state, n, shortlist, np.ones(1))


@strategies.register("cautious")
class Cautious:
    """Covers the uncertain rows, evenly over the classes, and allows for wrong labels.

    A wrong label moves the model least when its row lies on the boundary. So the more labels
    look wrong, the closer to the boundary it stays.
    """

    needs_model = True

    def __call__(self, state: Round, n: int) -> Picks:
        assert state.fit is not None
        close = state.score_candidates(closeness)
        focus = FOCUS * (1 + FOCUS_PER_NOISE * noise_estimate(state.fit))

        def shortlist(free: np.ndarray, size: int) -> _Shortlist:
            sample, rest = free[:size], free[size:]
            hardest = rest[highest(close[rest], size // 5)] if len(rest) > size // 5 else rest
            listed = np.concatenate([sample, hardest])
            # A rank, not the margin itself, whose scale changes a hundredfold with C.
            rank = (np.sort(close[sample]).searchsorted(close[listed]) + 1) / (len(sample) + 1)
            rows = state.candidates[listed]
            predicted = state.probabilities(rows).argmax(axis=0)
            return _Shortlist(rows, len(sample), rank**focus, predicted)

        return _cover(state, n, shortlist, np.bincount(state.y) + 1.0)


def noise_estimate(fit: Fit) -> float:
    """Of the half of the labels whose held-out predictions are surest, the share contradicted."""
    surest = np.argsort(closeness(softmax(fit.held_out)), kind="stable")[: len(fit.y) // 2]
    return float(np.mean(fit.held_out.argmax(axis=0)[surest] != fit.y[surest]))


def _cover(
    state: Round, n: int, shortlist: Callable[[np.ndarray, int], _Shortlist], counts: np.ndarray
) -> Picks:
    """A large batch is picked in parts, each from a fresh sample, which bounds time and memory."""
    free, picked, gains = np.arange(len(state.candidates)), np.empty(0, int), np.empty(0)
    while True:
        part = min(n - len(picked), _PICKS_PER_SAMPLE)
        listed = shortlist(free, max(_SMALLEST_SAMPLE, _SAMPLE_PER_PICK * part))
        found = _greedy(state.x, listed, np.concatenate([state.labelled, picked]), counts, part)
        picked, gains = np.append(picked, found.rows), np.append(gains, found.scores)
        if len(picked) == n:
            return Picks(picked, np.minimum.accumulate(gains) / (gains[0] or 1))
        free = np.roll(free, -listed.sampled)
        free = free[~np.isin(state.candidates[free], found.rows)]


def _greedy(
    x: np.ndarray, listed: _Shortlist, covering: np.ndarray, counts: np.ndarray, n: int
) -> Picks:
    """`counts` holds the labels of each class so far, and is updated."""
    points, sampled = x[listed.rows], listed.sampled
    apart = squared_distances(points, points)
    scale = _median_distance(apart[:sampled, :sampled])
    nearest = squared_distance_to_nearest(points, x, covering) / scale
    kernel, cover = np.exp(apart[:, :sampled] / -scale), np.exp(-nearest[:sampled])
    weights = listed.weights * (nearest > _COPY_OF_LABELLED)
    picked, gains = np.empty(n, int), np.empty(n)
    added = np.empty_like(kernel)
    for turn in range(n):
        np.maximum(np.subtract(kernel, cover, out=added), 0, out=added)
        gain = (added @ _rescaled(weights[:sampled])) * weights / counts[listed.classes] ** BALANCE
        gain[picked[:turn]] = -1
        best = picked[turn] = gain.argmax()
        gains[turn] = gain[best] * weights[:sampled].max()
        counts[listed.classes[best]] += 1
        cover = np.maximum(cover, kernel[best])
        weights[apart[best] < _COPY_OF_PICKED * scale] = 0
    return Picks(listed.rows[picked], gains)


def _rescaled(weights: np.ndarray) -> np.ndarray:
    """In single precision, without the values so small that processors take a slow path."""
    relative = weights / (weights.max() or 1)
    return np.where(relative > 1e-20, relative, 0).astype(np.float32)


def _median_distance(apart: np.ndarray) -> float:
    """Between different rows. A corner of the matrix is sample enough."""
    corner = apart[:64, :64]
    different = corner[corner > 1e-6 * corner.max()]
    return float(np.median(different)) if len(different) else 1.0
