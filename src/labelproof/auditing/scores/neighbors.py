"""Scores from the nearest fit rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from labelproof._util.blocks import row_blocks, squared_norms
from labelproof._util.errors import warn
from labelproof._util.neighbors.search import largest, scan, squared_distances, unit_bank
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.score import Score, scores
from labelproof.auditing.scores.softmax import log_sum_exp

_ROUNDING = 2e-6  # float32 cosines that are further apart than this are in the right order


@dataclass(frozen=True, eq=False)
class NeighborScore(Score):
    """A score from cosine similarities to `bank` (N, d), the fit rows' features at length 1."""

    bank: np.ndarray
    k: int

    def __call__(self, outputs: Outputs) -> np.ndarray:
        return score_together([self], outputs)[:, 0]

    def from_cosines(self, queries: np.ndarray, cosines: np.ndarray, z: np.ndarray) -> np.ndarray:
        """The scores of a block of rows, given their cosines with the bank and their logits."""
        raise NotImplementedError


def score_together(members: Sequence[NeighborScore], outputs: Outputs) -> np.ndarray:
    """Scores (n, members) from one product with their shared bank: most of an audit's time."""

    def reduce(rows: slice, queries: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        z, found = outputs.logits[rows], np.empty((len(queries), len(members)))
        for at in row_blocks(cosines):  # a few rows at a time, which stay in the cache
            for column, score in enumerate(members):
                found[at, column] = score.from_cosines(queries[at], cosines[at], z[at])
        return found

    return scan(members[0].bank, outputs.h, reduce)


@scores.register("knn")
class KNN(NeighborScore):
    """The distance to the k-th nearest fit row, all at length 1 (Sun et al., 2022)."""

    title = "KNN"
    needs = ("features", "fit rows")

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        n_classes = rows.logits.shape[1] or (1 if rows.y is None else max(1, int(rows.y.max()) + 1))
        return cls(unit_bank(rows.h), min(50, max(1, len(rows) // (10 * n_classes))))

    def from_cosines(self, queries: np.ndarray, cosines: np.ndarray, z: np.ndarray) -> np.ndarray:
        closeness = cosines - self._half_norms
        gaps = closeness - np.partition(closeness, -self.k)[:, -self.k, None]
        # The rows that float32 cannot tell from the k-th are ranked again in float64.
        tied, nearer = np.abs(gaps) <= _ROUNDING, np.count_nonzero(gaps > _ROUNDING, axis=1)
        columns = tied.any(axis=0)
        candidates = self.bank[columns].astype(np.float64)
        order = np.where(tied[:, columns], squared_distances(queries, candidates), np.inf).argsort()
        kth = candidates[order[np.arange(len(queries)), self.k - 1 - nearer]]
        return np.linalg.norm(kth - queries, axis=1)

    @cached_property
    def _half_norms(self) -> np.ndarray:
        """One half, but 0 for a row of zeros, which is nearer than its cosine says."""
        return squared_norms(self.bank) / 2


@scores.register("nnguide")
@dataclass(frozen=True, eq=False)
class NNGuide(NeighborScore):
    """Energy times the mean similarity to confident fit rows (Park et al., 2023)."""

    title = "NNGuide"
    needs = ("raw logits", "features", "fit rows", "fit logits")

    weights: np.ndarray

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        weights = log_sum_exp(rows.logits)
        if negative := np.count_nonzero(weights < 0):
            warn(
                f"NNGuide takes the log-sum-exp of the logits to be positive, but it is negative "
                f"in {negative:,} of {len(rows):,} fit rows. Its ranking may be reversed there."
            )
        return cls(unit_bank(rows.h), min(10, len(rows)), weights.astype(np.float32))

    def from_cosines(self, queries: np.ndarray, cosines: np.ndarray, z: np.ndarray) -> np.ndarray:
        columns = largest(cosines * self.weights, self.k)
        guidance = np.vecdot(self.bank[columns], queries[:, None]) * self.weights[columns]
        return -guidance.mean(axis=1) * log_sum_exp(z)
