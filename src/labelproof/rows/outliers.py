"""Rows that are unlike the rest, by the distance to their nearest rows.

All rows are screened against a small sample. Only the farthest, and a random sample that shows
what is usual, are then searched in full.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from labelproof._util.blocks import row_blocks, squared_norms
from labelproof._util.neighbors.search import nearest, nearest_apart, nearest_others

_NEIGHBOURS = 5
FEWEST_ROWS = 20
_SAMPLE_ROWS, _SCREEN_ROWS = 2_000, 256
_SUSPECTS = 0.03
_FEWEST_SUSPECTS, _MOST_WITNESSES = 1_000, 3_000
_DIRECTIONS = 48
_RIDGE = 3  # a direction with this many times the mean variance is shrunk to half of its variance
_TAIL = 0.7, 0.93, 0.992
_FEWEST_STEPS, _MOST_STEPS = 1.6, 2.3
_LEAST_MARGIN = 1.05  # for rows so regular that they have no tail
_ISLAND = 1.5  # how many times farther the nearest common row is than a row's own neighbours
_EQUAL = 1e-2
_LARGEST_STEP = 2.0  # that is usual where nearly all rows are equal: one category differs by √2


class Outliers(NamedTuple):
    """Both have shape (n,). A larger score is stranger, and a row above 1 is marked."""

    marked: np.ndarray
    score: np.ndarray


def find_outliers(x: np.ndarray, units: np.ndarray, seed: int) -> Outliers:
    """Judge the encoded rows `x` (n, d). Rows of one of the `units` never vouch for each other."""
    none = Outliers(np.zeros(len(x), bool), np.zeros(len(x)))
    if len(x) < FEWEST_ROWS or not x.shape[1]:
        return none
    order = np.random.default_rng(seed).permutation(len(x))
    sample, others = order[:_SAMPLE_ROWS], order[_SAMPLE_ROWS:]
    space = _Space.fit(x[sample], seed)
    count = max(_FEWEST_SUSPECTS, round(_SUSPECTS * len(x)))
    rough = _screen(x, space, units, sample[:_SCREEN_ROWS])
    judged = np.concatenate([sample, others[np.argsort(-rough[others])[:count]]])
    exact = _scores(space.full(x[judged]), units[judged], len(sample))
    score = np.interp(rough, np.sort(rough[sample]), np.sort(exact[: len(sample)])).clip(max=1)
    score[judged] = exact
    return Outliers(score > 1, score)


@dataclass(frozen=True)
class _Space:
    """Rows with their main directions shrunk, so that leaving those counts as much as going far."""

    centre: np.ndarray
    directions: np.ndarray
    scales: np.ndarray

    @classmethod
    def fit(cls, sample: np.ndarray, seed: int) -> "_Space":
        centre = np.median(sample[:_SCREEN_ROWS], axis=0)
        sample = sample - centre
        # Far rows are pulled in, or their own directions would be shrunk.
        lengths = np.sqrt(squared_norms(sample))
        longest = np.quantile(lengths, 0.9) or 1
        sample *= (longest / np.maximum(lengths, longest))[:, None]
        rank = min(_DIRECTIONS, sample.shape[1], len(sample) // 10)
        _, strengths, directions = randomized_svd(sample, rank, n_iter=1, random_state=seed)
        mean = squared_norms(sample).sum() / sample.shape[1] or 1
        return cls(centre, directions.T, np.sqrt(_RIDGE * mean / (strengths**2 + _RIDGE * mean)))

    def full(self, x: np.ndarray) -> np.ndarray:
        x = x - self.centre
        x -= (x @ self.directions * (1 - self.scales)) @ self.directions.T
        return x

    def brief(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The main directions, and the squared length of what they leave out."""
        x = x - self.centre
        main = x @ self.directions
        return main * self.scales, np.maximum(squared_norms(x) - squared_norms(main), 0)


def _screen(x: np.ndarray, space: _Space, units: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Roughly each row's squared distance to the nearest of the commoner `x[rows]`."""
    bank, left_out = space.brief(x[rows])
    # A rare row in the bank would hide its kind, and too few of them would be searched in full.
    sparseness = nearest_others(bank, _NEIGHBOURS).squared_distances[:, -1] + 2 * left_out
    common = sparseness <= np.quantile(sparseness, 0.85)
    bank, rows, rough = bank[common], rows[common], np.empty(len(x))
    for block in row_blocks(x, 4096):
        main, left_out = space.brief(x[block])
        squares = nearest_apart(main, bank, 1, units[block], units[rows]).squared_distances
        rough[block] = np.nan_to_num(squares[:, 0], posinf=0) + 2 * left_out
    return rough


def _scores(points: np.ndarray, units: np.ndarray, sampled: int) -> np.ndarray:
    """Each row's distance to its neighbours, over its limit. The first rows are a random sample."""
    # The suspects vouch for each other too, since the sample may lack a rare kind of row.
    witnesses = slice(sampled + _MOST_WITNESSES)
    found = nearest_apart(points, points[witnesses], _NEIGHBOURS, units, units[witnesses])
    present = found.positions >= 0
    distance = np.sqrt(np.where(present, found.squared_distances, 0)).sum(axis=1)
    distance /= np.maximum(present.sum(axis=1), 1)
    high, margin = usual_level(distance[:sampled])
    # Among rows as sparse as itself, a row is held to their distances: to the least of them, or
    # in an island such as a rare class, to the greatest.
    theirs = np.where(present, distance[found.positions], distance[:, None])
    limit = margin * np.maximum(high, theirs.min(axis=1))
    common = np.flatnonzero(distance[:sampled] <= high)
    if len(far := np.flatnonzero(distance > limit)) and len(common):
        shore = nearest(points[far], points[common], 1).squared_distances[:, 0]
        island = far[np.sqrt(shore) > _ISLAND * distance[far]]
        limit[island] = margin * np.maximum(high, theirs[island].max(axis=1))
    return distance / limit


def usual_level(distance: np.ndarray) -> tuple[float, float]:
    """A high but usual distance, and the factor by which an outlier's exceeds it."""
    # Where most rows equal their neighbours, the others must still show what is usual.
    distance = distance[distance > _EQUAL]
    if len(distance) < FEWEST_ROWS // 2:
        return _LARGEST_STEP, _LEAST_MARGIN
    low, high, top = np.quantile(distance, _TAIL)
    # The limit moves out within bounds, so that a heavy tail is not marked as a whole.
    step = high / low
    return high, max(_LEAST_MARGIN, np.clip(top / high, step**_FEWEST_STEPS, step**_MOST_STEPS))
