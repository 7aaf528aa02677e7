"""Scores from the nearest fit rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from labelproof._util.blocks import PRODUCT_ROWS, row_blocks, squared_norms
from labelproof._util.errors import warn
from labelproof._util.neighbors.search import scan, unit_bank
from labelproof._util.neighbors.select import largest, pick
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.contract import Score, scores
from labelproof.auditing.scores.softmax import log_sum_exp

_ROUNDING = 2e-6  # float32 cosines that are further apart than this are in the right order
_SPARE = 3  # neighbours on each side of the k-th whose distances are taken again in float64


@dataclass(frozen=True, eq=False)
class NeighbourScore(Score):
    """`bank` (N, d) holds the fit rows' features at length 1."""

    bank: np.ndarray
    k: int

    def __call__(self, outputs: Outputs) -> np.ndarray:
        return score_together([self], outputs)[0]

    def from_cosines(self, queries: np.ndarray, cosines: np.ndarray, z: np.ndarray) -> np.ndarray:
        """The scores of a block of rows, given their cosines with the bank and their logits."""
        raise NotImplementedError


def score_together(members: Sequence[NeighbourScore], outputs: Outputs) -> list[np.ndarray]:
    """Scores fitted on the same rows share the product with the bank: most of the work."""

    def reduce(rows: slice, queries: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        logits = outputs.logits[rows]
        return np.column_stack([one.from_cosines(queries, cosines, logits) for one in members])

    return list(scan(members[0].bank, outputs.h, reduce).T)


@scores.register("knn")
class NearestNeighbour(NeighbourScore):
    """The distance to the k-th nearest fit row, all at length 1 (Sun et al., 2022)."""

    title = "KNN"
    needs = ("features", "fit rows")

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        n_classes = rows.logits.shape[1] or (1 if rows.y is None else max(1, int(rows.y.max()) + 1))
        return cls(unit_bank(rows.h), min(50, max(1, len(rows) // (10 * n_classes))))

    def from_cosines(self, queries: np.ndarray, cosines: np.ndarray, z: np.ndarray) -> np.ndarray:
        if self._blank.any():  # a row of zeros lies as far from a unit vector as a cosine of a half
            cosines = cosines + np.float32(0.5) * self._blank
        first = max(0, self.k - 1 - _SPARE)
        columns = largest(cosines, min(self.k + _SPARE, len(self.bank)))[:, first:]
        place = self.k - 1 - first
        distances = np.sort(squared_norms(self.bank[columns] - queries[:, None]), axis=1)[:, place]

        window = pick(cosines, columns)
        unsure = (window[:, place] - window[:, -1] < _ROUNDING) & (self.k < len(self.bank))
        if first:
            unsure |= window[:, 0] - window[:, place] < _ROUNDING
        if unsure.any():
            rivals = cosines[unsure] >= window[unsure, place, None] - _ROUNDING
            distances[unsure] = self._in_float64(queries[unsure], self.bank[rivals.any(axis=0)])
        return np.sqrt(distances)

    def _in_float64(self, queries: np.ndarray, bank: np.ndarray) -> np.ndarray:
        """Squared distances for rows whose neighbours are too close together for float32."""
        closeness = np.empty((len(queries), len(bank)))
        for block in row_blocks(bank, PRODUCT_ROWS):
            rows = bank[block].astype(np.float64)
            closeness[:, block] = queries @ rows.T - squared_norms(rows) / 2
        return squared_norms(bank[largest(closeness, self.k)[:, -1]] - queries)

    @cached_property
    def _blank(self) -> np.ndarray:
        return squared_norms(self.bank) == 0


@scores.register("nnguide")
@dataclass(frozen=True, eq=False)
class NearestNeighbourGuidance(NeighbourScore):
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
