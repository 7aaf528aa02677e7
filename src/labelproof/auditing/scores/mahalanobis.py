"""Distances to class means under one shared covariance.

SciPy is imported only to fit, as a prediction would wait for it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from labelproof._util.blocks import (
    PRODUCT_ROWS,
    per_row,
    row_blocks,
    scatter,
    squared_norms,
    unit,
)
from labelproof._util.errors import quoted, warn
from labelproof._util.neighbors.search import closest
from labelproof.auditing.inputs.trusted import believed_rows
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.contract import Score, Unavailable, scores

RIDGE = 1e-6
ROWS_PER_DIMENSION = 5  # with fewer, the covariance is shrunk

Prepare = Callable[[np.ndarray], np.ndarray]


@scores.register("mahalanobis")
@dataclass(frozen=True, eq=False)
class Mahalanobis(Score):
    """The squared distance to the nearest class mean (Lee et al., 2018).

    `(h - centre) @ whitener` has unit covariance within a class, and class means `means`.
    """

    title = "Mahalanobis"
    needs = ("features", "fit rows", "fit labels")
    unit_length: ClassVar[bool] = False

    centre: np.ndarray
    whitener: np.ndarray
    means: np.ndarray

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        classes = _Classes(rows, cls._prepare)
        whitener = classes.whitener(within=True)
        return cls(classes.centre, whitener, (classes.means - classes.centre) @ whitener)

    def __call__(self, outputs: Outputs) -> np.ndarray:
        return per_row(
            lambda h: self._distance(self._prepare(h) - self.centre), outputs.h, PRODUCT_ROWS
        )

    def _distance(self, centred: np.ndarray) -> np.ndarray:
        white = centred @ self.whitener
        white -= self.means[closest(white, self.means)]
        return squared_norms(white)

    @classmethod
    def _prepare(cls, h: np.ndarray) -> np.ndarray:
        return unit(h) if cls.unit_length else np.asarray(h, np.float64)


@scores.register("mahalanobis++")
class NormalisedMahalanobis(Mahalanobis):
    """Mahalanobis on features of length 1 (Müller and Hein, 2025)."""

    title = "Mahalanobis++"
    unit_length = True


@scores.register("relative_mahalanobis")
@dataclass(frozen=True, eq=False)
class RelativeMahalanobis(Mahalanobis):
    """Mahalanobis, less the distance under one Gaussian for all classes (Ren et al., 2021)."""

    title = "Relative Mahalanobis"

    background: np.ndarray

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        classes = _Classes(rows, cls._prepare)
        whitener = classes.whitener(within=True)
        means = (classes.means - classes.centre) @ whitener
        return cls(classes.centre, whitener, means, classes.whitener(within=False))

    def _distance(self, centred: np.ndarray) -> np.ndarray:
        return super()._distance(centred) - squared_norms(centred @ self.background)


class _Classes:
    """The means and the scatter of the believed fit rows."""

    def __init__(self, rows: Outputs, prepare: Prepare) -> None:
        assert rows.y is not None
        kept = believed_rows(rows)
        self._h, self._prepare = rows.h if kept.all() else rows.h[kept], prepare
        _, self._y, self._counts = np.unique(rows.y[kept], return_inverse=True, return_counts=True)
        self.means = self._sums() / self._counts[:, None]
        self.centre = self._counts @ self.means / len(self._y)
        self._within = scatter(lambda block: self._residuals(block, within=True), self._h)

    def whitener(self, *, within: bool) -> np.ndarray:
        """The inverse Cholesky factor of the covariance within classes, or of all rows."""
        from scipy import linalg

        n, d = self._h.shape
        between = self.means - self.centre
        covariance = (self._within + (0 if within else (between.T * self._counts) @ between)) / n
        variance = np.trace(covariance) / d
        if variance <= 1e-26 * np.mean(self.means**2):  # nothing but rounding error
            raise Unavailable("The fit rows' features do not vary within any class.")
        if n - len(self.means) < ROWS_PER_DIMENSION * d:
            from sklearn.covariance import ledoit_wolf_shrinkage

            residuals = self._residuals(slice(None), within=within)
            shrinkage = ledoit_wolf_shrinkage(residuals, assume_centered=True)
            covariance = (1 - shrinkage) * covariance + shrinkage * variance * np.eye(d)
        lower = np.linalg.cholesky(covariance + RIDGE * variance * np.eye(d))
        return np.ascontiguousarray(linalg.solve_triangular(lower, np.eye(d), lower=True).T)

    def _sums(self) -> np.ndarray:
        from scipy import sparse

        n = len(self._y)
        members = sparse.csc_array((np.ones(n), (self._y, np.arange(n))))
        sums = np.zeros((len(self._counts), self._h.shape[1]))
        for block in row_blocks(self._h, PRODUCT_ROWS):
            sums += members[:, block] @ self._prepare(self._h[block])
        return sums

    def _residuals(self, block: slice, *, within: bool) -> np.ndarray:
        origin = self.means[self._y[block]] if within else self.centre
        return self._prepare(self._h[block]) - origin


def warn_of_small_classes(rows: Outputs) -> None:
    """For an audit. A model's own novelty score fits in silence, as training names rare classes."""
    assert rows.y is not None
    labels, counts = np.unique(rows.y[believed_rows(rows)], return_counts=True)
    if len(empty := np.setdiff1d(np.arange(rows.logits.shape[1]), labels)):
        warn(
            f"The Mahalanobis scores skip the classes with no fit row, so inputs of those classes "
            f"will look novel. Their positions, from 0: {quoted(empty)}."
        )
    if len(single := labels[counts == 1]):
        warn(
            f"A class with one fit row gives the Mahalanobis scores a mean but no spread. "
            f"Positions of such classes, from 0: {quoted(single)}."
        )
