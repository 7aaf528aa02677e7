"""A model's novelty score: a weighted mean of standardised OOD scores, fitted with no OOD data.

Energy separates unseen classes well, but takes the model's own mistakes for novelty. Distances do
not, and those in input space still see what the net has learned to ignore.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from labelproof._util.blocks import TINY_NORM, in_threads, row_blocks, squared_norms
from labelproof._util.files import State
from labelproof._util.neighbors.search import closest
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.score import Score, Unavailable
from labelproof.auditing.scores.mahalanobis import NormalisedMahalanobis
from labelproof.auditing.scores.softmax import log_sum_exp

# Chosen on development splits: see docs/methods/decisions.md.
WEIGHTS = {"energy": 0.5, "features": 1.0, "inputs": 0.75, "prototypes": 0.75}
MAX_PROTOTYPES, ROWS_PER_PROTOTYPE = 1000, 5
MAX_INPUT_SIZE = 2048  # past this, an input covariance is too large to keep, and pixels say little
RARE_SHARE, MIN_RARE_ROWS = 1 / 3, 5  # the share is of the mean class's rows

Parts = dict[str, np.ndarray]
Scales = dict[str, list[float]]


@dataclass(frozen=True, eq=False)
class NearestPrototype(Score):
    """The squared distance to the nearest of many k-means centres."""

    centres: np.ndarray

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        """Two steps of k-means, from evenly spaced rows and one of each class."""
        x, step = rows.h, max(ROWS_PER_PROTOTYPE, len(rows) // MAX_PROTOTYPES)
        assert rows.y is not None
        first_of_class = np.unique(rows.y, return_index=True)[1]
        centres = x[np.union1d(first_of_class, np.arange(0, len(x), step))]
        for _ in range(2):
            nearest = closest(x, centres)
            centres = np.array([x[nearest == k].mean(axis=0) for k in np.unique(nearest)])
        return cls(centres)

    def __call__(self, outputs: Outputs) -> np.ndarray:
        origin, affine = self._search

        def distances(x: np.ndarray) -> np.ndarray:
            queries = np.column_stack([x - origin, np.ones(len(x), np.float32)])
            nearest = self.centres[(queries @ affine).argmax(axis=1)]
            return squared_norms(np.subtract(x, nearest, dtype=np.float64))

        return _in_blocks(distances, outputs.h)

    @cached_property
    def _search(self) -> tuple[np.ndarray, np.ndarray]:
        """An origin that spares float32's digits, and a matrix whose product ranks by distance."""
        origin = np.median(self.centres, axis=0)
        centred = self.centres - origin
        return origin, np.vstack([centred.T, -squared_norms(centred) / 2])


class FeatureDistance(NormalisedMahalanobis):
    """Mahalanobis++ in the features' own precision, which halves its time for float32."""

    def __call__(self, outputs: Outputs) -> np.ndarray:
        cast = NormalisedMahalanobis(*(one.astype(outputs.h.dtype) for one in vars(self).values()))

        def distances(h: np.ndarray) -> np.ndarray:
            norms = np.sqrt(squared_norms(h)).clip(TINY_NORM)
            return cast.distance(h / norms[:, None] - cast.centre)

        return _in_blocks(distances, outputs.h)


def _in_blocks(kernel: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """`per_row`, without the copy to float64."""
    return np.concatenate([np.empty(0), *in_threads(lambda at: kernel(x[at]), row_blocks(x, 512))])


_DISTANCES: dict[str, type[Score]] = {
    "features": FeatureDistance,
    "inputs": NormalisedMahalanobis,
    "prototypes": NearestPrototype,
}


@dataclass(frozen=True, eq=False)
class Novelty:
    """About how many standard deviations more novel a row is than the training rows.

    `scales` holds each part's mean, standard deviation and weight. A vector that lies beyond
    `bounds` (2, d) by more than their width scores above `MAX_IN_RANGE`, whatever the parts say.
    `leeway` (2, K) shifts and shrinks the scores of rows that are predicted to be of a rare class.
    """

    MAX_IN_RANGE: ClassVar[float] = 50.0

    distances: dict[str, Score]
    scales: Scales
    bounds: np.ndarray | None
    leeway: np.ndarray | None = None

    @classmethod
    def fit(cls, x: np.ndarray, outputs: Outputs, bounds_of: np.ndarray | None = None) -> "Novelty":
        """Fit on encoded training rows `x`, and their outputs with corrected labels.

        If `x` is a sample, `bounds_of` is the whole.
        """
        outputs = replace(outputs, trusted=None)
        small = x[0].size <= MAX_INPUT_SIZE
        used = {"features": True, "inputs": small, "prototypes": small or x.ndim == 2}
        distances = {}
        for name in filter(used.get, used):
            with suppress(Unavailable):
                distances[name] = _DISTANCES[name].fit(_space(name, x, outputs))
        parts = _parts(distances, x, outputs)
        scales = {
            name: [float(v.mean()), float(v.std() + 0.01 * abs(v.mean()) + 1e-6), WEIGHTS[name]]
            for name, v in parts.items()
        }
        whole = x if bounds_of is None else bounds_of
        bounds = np.stack([whole.min(axis=0), whole.max(axis=0)]) if x.ndim == 2 else None
        return cls(distances, scales, bounds, _rare_class_leeway(parts, scales, x, outputs))

    def __call__(self, x: np.ndarray, outputs: Outputs) -> np.ndarray:
        fused = _fused(_parts(self.distances, x, outputs), self.scales)
        if self.leeway is not None:
            shift, factor = self.leeway[:, outputs.logits.argmax(axis=1)]
            fused = np.minimum(fused, shift + factor * fused)
        fused, excess = np.minimum(fused, self.MAX_IN_RANGE), self._excess(x).max(axis=1)
        return np.where(excess > 1, self.MAX_IN_RANGE + np.log2(1 + excess.clip(0)), fused)

    def far_dimension(self, x: np.ndarray) -> np.ndarray:
        """For each row, the dimension that puts it above `MAX_IN_RANGE`, or -1."""
        excess = self._excess(x)
        return np.where(excess.max(axis=1) > 1, excess.argmax(axis=1), -1)

    def _excess(self, x: np.ndarray) -> np.ndarray:
        """How far each value lies outside the training range, in widths of that range."""
        if self.bounds is None:
            return np.zeros((len(x), 1))
        low, high = self.bounds
        return np.maximum(low - x, x - high) / np.maximum(high - low, 1)

    def state(self) -> State:
        return vars(self) | {"distances": {k: one.state() for k, one in self.distances.items()}}

    @classmethod
    def from_state(cls, state: State) -> "Novelty":
        distances = {name: _DISTANCES[name](**one) for name, one in state["distances"].items()}
        return cls(distances, state["scales"], state["bounds"], state["leeway"])


def _space(name: str, x: np.ndarray, outputs: Outputs) -> Outputs:
    """The rows as a part measures them: by the net's features, or by the flattened input."""
    if name == "features":
        return outputs
    return replace(outputs, features=x.reshape(len(x), -1).astype(np.float32, copy=False))


def _parts(distances: dict[str, Score], x: np.ndarray, outputs: Outputs) -> Parts:
    roots = {name: np.sqrt(score(_space(name, x, outputs))) for name, score in distances.items()}
    return {"energy": -log_sum_exp(outputs.logits), **roots}


def _fused(parts: Parts, scales: Scales) -> np.ndarray:
    terms = [weight * (parts[k] - mean) / std for k, (mean, std, weight) in scales.items()]
    return np.sum(terms, axis=0) / sum(weight for _, _, weight in scales.values())


def _rare_class_leeway(
    parts: Parts, scales: Scales, x: np.ndarray, outputs: Outputs
) -> np.ndarray | None:
    """Linear maps that bring each rare class's median and 95th percentile to those of all rows.

    A rare class is unlike most rows by its nature, and would use up all the rejections.
    """
    y, n_classes = outputs.y, outputs.logits.shape[1]
    assert y is not None
    sizes, correct = np.bincount(y, minlength=n_classes), outputs.logits.argmax(axis=1) == y
    enough = np.bincount(y[correct], minlength=n_classes) >= MIN_RARE_ROWS
    if not len(rare := np.flatnonzero(enough & (sizes < RARE_SHARE * sizes.mean()))):
        return None
    if "prototypes" in parts:
        # Cross-fitted on two halves, since a row in a sparse region is often a centre itself.
        h, squares = _space("prototypes", x, outputs).h, np.empty(len(x))
        even, odd = (Outputs(outputs.logits[at::2], y[at::2], h[at::2]) for at in (0, 1))
        squares[::2] = NearestPrototype.fit(odd)(even)
        squares[1::2] = NearestPrototype.fit(even)(odd)
        parts = parts | {"prototypes": np.sqrt(squares)}
    scores = _fused(parts, scales)
    middle, high = np.quantile(scores, [0.5, 0.95])
    leeway = np.repeat([[0.0], [1.0]], n_classes, axis=1)
    for k in rare:
        own_middle, own_high = np.quantile(scores[correct & (y == k)], [0.5, 0.95])
        factor = min(1, (high - middle + 1e-6) / (own_high - own_middle + 1e-6))
        leeway[:, k] = middle - factor * own_middle, factor
    return leeway
