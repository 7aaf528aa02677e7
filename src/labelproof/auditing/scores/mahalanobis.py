"""Distances to class means under one shared covariance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from labelproof._util.blocks import PRODUCT_ROWS, per_row, scatter, squared_norms, unit
from labelproof._util.neighbors.search import closest
from labelproof.auditing.inputs.trusted import trusted_rows
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.score import Score, Unavailable, scores

RIDGE = 1e-6
ROWS_PER_DIMENSION = 5  # with fewer, the covariance is shrunk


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
        return cls(*_fit_gaussians(rows, cls._prepare))

    def __call__(self, outputs: Outputs) -> np.ndarray:
        return per_row(
            lambda h: self.distance(self._prepare(h) - self.centre), outputs.h, PRODUCT_ROWS
        )

    def distance(self, centred: np.ndarray) -> np.ndarray:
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
        _, background, _ = _fit_gaussians(rows, cls._prepare, one_class=True)
        return cls(*_fit_gaussians(rows, cls._prepare), background)

    def distance(self, centred: np.ndarray) -> np.ndarray:
        return super().distance(centred) - squared_norms(centred @ self.background)


def _fit_gaussians(
    rows: Outputs, prepare: Callable[[np.ndarray], np.ndarray], one_class: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The trusted rows' mean, their covariance's inverse Cholesky factor, and whitened means."""
    assert rows.y is not None
    kept = trusted_rows(rows)
    h = rows.h[kept]
    n, d = h.shape
    classes, y = np.unique(rows.y[kept], return_inverse=True)
    means = np.array([prepare(h[y == k]).mean(axis=0) for k in range(len(classes))])
    centre = np.bincount(y) @ means / n

    def residuals(block: slice) -> np.ndarray:
        return prepare(h[block]) - (centre if one_class else means[y[block]])

    covariance = scatter(residuals, h) / n
    variance = np.trace(covariance) / d
    if variance <= 1e-26 * np.mean(means**2):  # nothing but rounding error
        raise Unavailable("The fit rows' features do not vary within any class.")
    if n - len(classes) < ROWS_PER_DIMENSION * d:
        from sklearn.covariance import ledoit_wolf

        covariance, _ = ledoit_wolf(residuals(slice(None)), assume_centered=True)
    lower = np.linalg.cholesky(covariance + RIDGE * variance * np.eye(d))
    whitener = np.ascontiguousarray(np.linalg.inv(lower).T)
    return centre, whitener, (means - centre) @ whitener
