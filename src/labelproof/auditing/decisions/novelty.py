"""The score that a model ships with: scores that fail differently, fused without any OOD data.

Energy separates unseen classes well, but takes the model's own mistakes for novelty. Distances do
not, and those in input space still see what the net has learned to ignore.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from labelproof._util.blocks import per_row, squared_norms
from labelproof._util.neighbors.search import closest
from labelproof._util.state import State
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.contract import Score, Unavailable
from labelproof.auditing.scores.mahalanobis import NormalisedMahalanobis
from labelproof.auditing.scores.softmax import log_sum_exp

# Chosen on development splits: see docs/methods/decisions.md.
WEIGHTS = {"energy": 0.5, "features": 1.0, "inputs": 0.75, "prototypes": 0.75}
MOST_PROTOTYPES, ROWS_PER_PROTOTYPE = 1000, 5
WIDEST_INPUT = 2048  # past this, an input covariance is too large to keep, and pixels say little
RARE_SHARE, FEWEST_RARE_ROWS = 1 / 3, 5  # the share is of the mean class's rows


@dataclass(frozen=True, eq=False)
class NearestPrototype(Score):
    """The squared distance to the nearest of many small clusters' centres."""

    centres: np.ndarray

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        from scipy import sparse

        x, step = rows.h, max(ROWS_PER_PROTOTYPE, len(rows) // MOST_PROTOTYPES)
        assert rows.y is not None
        # Every class gets a centre, and then a few steps of k-means follow.
        first_of_class = np.unique(rows.y, return_index=True)[1]
        centres = x[np.union1d(first_of_class, np.arange(0, len(x), step))].astype(np.float32)
        for _ in range(2):
            nearest = np.unique(closest(x, centres), return_inverse=True)[1]
            members = sparse.csr_array((np.ones(len(x), np.float32), (nearest, np.arange(len(x)))))
            centres = (members @ x / members.sum(axis=1)[:, None]).astype(np.float32)
        return cls(centres)

    def __call__(self, outputs: Outputs) -> np.ndarray:
        centres = self._exact
        return per_row(lambda x: squared_norms(x - centres[closest(x, centres)]), outputs.h, 1024)

    @cached_property
    def _exact(self) -> np.ndarray:
        return self.centres.astype(np.float64)


_DISTANCES: dict[str, type[Score]] = {
    "features": NormalisedMahalanobis,
    "inputs": NormalisedMahalanobis,
    "prototypes": NearestPrototype,
}


@dataclass(frozen=True, eq=False)
class Novelty:
    """About how many standard deviations stranger a row is than the training rows.

    `scales` holds each part's mean, standard deviation and weight. A vector that lies beyond
    `bounds` (2, d) by more than their width scores above `MOST_IN_RANGE`, whatever the parts say.
    `leeway` (2, K) shifts and shrinks the scores of rows that are predicted to be of a rare class.
    """

    MOST_IN_RANGE: ClassVar[float] = 50.0

    distances: dict[str, Score]
    scales: dict[str, list[float]]
    bounds: np.ndarray | None
    leeway: np.ndarray | None = None

    @classmethod
    def fit(cls, x: np.ndarray, outputs: Outputs, bounds_of: np.ndarray | None = None) -> "Novelty":
        """Fit on encoded training rows `x`, and their outputs with corrected labels.

        If `x` is a sample, `bounds_of` is the whole.
        """
        outputs = replace(outputs, trusted=np.ones(len(x), bool))
        distances = {}
        for name, kind in _DISTANCES.items():
            if (
                name == "features"
                or x[0].size <= WIDEST_INPUT
                or (name, x.ndim) == ("prototypes", 2)
            ):
                with suppress(Unavailable):
                    distances[name] = kind.fit(_seen_by(name, x, outputs))
        parts = _parts(distances, x, outputs)
        scales = {
            name: [
                float(part.mean()),
                float(part.std() + 0.01 * abs(part.mean()) + 1e-6),
                WEIGHTS[name],
            ]
            for name, part in parts.items()
        }
        whole = x if bounds_of is None else bounds_of
        bounds = np.stack([whole.min(axis=0), whole.max(axis=0)]) if x.ndim == 2 else None
        return cls(distances, scales, bounds, _leeway(parts, scales, x, outputs))

    def __call__(self, x: np.ndarray, outputs: Outputs) -> np.ndarray:
        fused = _fused(_parts(self.distances, x, outputs), self.scales)
        if self.leeway is not None:
            shift, factor = self.leeway[:, outputs.logits.argmax(axis=1)]
            fused = np.minimum(fused, shift + factor * fused)
        fused = np.minimum(fused, self.MOST_IN_RANGE)
        if self.bounds is None:
            return fused
        excess = _excess(x, self.bounds).max(axis=1)
        return np.where(excess > 1, self.MOST_IN_RANGE + np.log2(1 + excess.clip(0)), fused)

    def far_dimension(self, x: np.ndarray) -> np.ndarray:
        """For each row, the dimension that puts it above `MOST_IN_RANGE`, or -1."""
        if self.bounds is None:
            return np.full(len(x), -1)
        excess = _excess(x, self.bounds)
        return np.where(excess.max(axis=1) > 1, excess.argmax(axis=1), -1)

    def state(self) -> State:
        distances = {name: score.state() for name, score in self.distances.items()}
        limits = {"bounds": self.bounds, "leeway": self.leeway}
        return {"distances": distances, "scales": self.scales, **limits}

    @classmethod
    def from_state(cls, state: State) -> "Novelty":
        distances = {k: _DISTANCES[k].from_state(one) for k, one in state["distances"].items()}
        return cls(distances, state["scales"], state["bounds"], state.get("leeway"))


def _fused(parts: dict[str, np.ndarray], scales: dict[str, list[float]]) -> np.ndarray:
    terms = [weight * (parts[k] - mean) / std for k, (mean, std, weight) in scales.items()]
    return np.sum(terms, axis=0) / sum(one[2] for one in scales.values())


def _leeway(
    parts: dict[str, np.ndarray], scales: dict[str, list[float]], x: np.ndarray, outputs: Outputs
) -> np.ndarray | None:
    """Lines that bring each rare class's median and high scores down to those of all rows.

    A rare class is unlike most rows by its nature, and would use up all the rejections.
    """
    y, n_classes = outputs.y, outputs.logits.shape[1]
    assert y is not None
    sizes, learnt = np.bincount(y, minlength=n_classes), outputs.logits.argmax(axis=1) == y
    enough = np.bincount(y[learnt], minlength=n_classes) >= FEWEST_RARE_ROWS
    if not len(rare := np.flatnonzero(enough & (sizes < RARE_SHARE * sizes.mean()))):
        return None
    if "prototypes" in parts:
        parts = parts | {"prototypes": _to_others_prototypes(_seen_by("inputs", x, outputs))}
    scores = _fused(parts, scales)
    middle, high = np.quantile(scores, [0.5, 0.95])
    leeway = np.repeat([[0.0], [1.0]], n_classes, axis=1)
    for k in rare:
        own_middle, own_high = np.quantile(scores[learnt & (y == k)], [0.5, 0.95])
        factor = min(1, (high - middle + 1e-6) / (own_high - own_middle + 1e-6))
        leeway[:, k] = middle - factor * own_middle, factor
    return leeway


def _to_others_prototypes(rows: Outputs) -> np.ndarray:
    """Each half's distances to the other's centres, as a sparse row is often a centre itself."""
    assert rows.y is not None
    even, odd = (
        Outputs(rows.logits[at::2], features=rows.h[at::2], y=rows.y[at::2]) for at in (0, 1)
    )
    distances = np.empty(len(rows))
    distances[::2], distances[1::2] = (
        NearestPrototype.fit(odd)(even),
        NearestPrototype.fit(even)(odd),
    )
    return np.sqrt(distances)


def _excess(x: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    low, high = bounds
    return np.maximum(low - x, x - high) / np.maximum(high - low, 1)


def _parts(distances: dict[str, Score], x: np.ndarray, outputs: Outputs) -> dict[str, np.ndarray]:
    roots = {k: np.sqrt(score(_seen_by(k, x, outputs))) for k, score in distances.items()}
    return {"energy": -log_sum_exp(outputs.logits), **roots}


def _seen_by(name: str, x: np.ndarray, outputs: Outputs) -> Outputs:
    if name == "features":
        return outputs
    return replace(outputs, features=x.reshape(len(x), -1).astype(np.float32, copy=False))
