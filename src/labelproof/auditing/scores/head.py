"""Scores that use the linear head: its logits on altered features, its origin or its margins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from labelproof._util.blocks import PRODUCT_ROWS, TINY_NORM, per_row, scatter, squared_norms
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.score import Score, Unavailable, scores
from labelproof.auditing.scores.softmax import log_sum_exp


@scores.register("react")
@dataclass(frozen=True, eq=False)
class ReAct(Score):
    """Energy, with features clipped at the fit rows' 90th percentile (Sun et al., 2021)."""

    title = "ReAct"
    needs = ("raw logits", "features", "head", "fit rows")

    ceiling: float

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        ceiling = float(np.quantile(rows.h, np.float64(0.9)))
        if ceiling <= 0:
            raise Unavailable(
                f"It clips features at their 90th percentile, which is {ceiling:.3g} here, "
                "so no positive activation would be left."
            )
        return cls(ceiling)

    def __call__(self, outputs: Outputs) -> np.ndarray:
        return _energy_after(lambda h: np.minimum(h, self.ceiling), outputs)


class ActivationShaping(Score):
    """Energy, after each row is rescaled by its largest activations."""

    needs = ("raw logits", "features", "head")
    pruned: ClassVar[float]

    def __call__(self, outputs: Outputs) -> np.ndarray:
        if outputs.h.min() < 0:
            raise Unavailable("It needs features that are never negative, as after a ReLU.")
        return _energy_after(lambda h: self._shape(h, self._largest(h)), outputs)

    def _largest(self, h: np.ndarray) -> np.ndarray:
        """A mask of the activations that are not pruned. Of equal ones, the first are kept."""
        kept = max(1, h.shape[1] - round(h.shape[1] * self.pruned))
        cut = np.sort(h)[:, -kept, None]
        above, tied = h > cut, h == cut
        return above | tied & (tied.cumsum(axis=1) <= kept - above.sum(axis=1, keepdims=True))

    def _shape(self, h: np.ndarray, largest: np.ndarray) -> np.ndarray:
        """SCALE's rule, which the two forms of ASH replace."""
        total, kept = h.sum(axis=1), np.vecdot(h, largest)
        return h * np.exp(total / np.where(kept > 0, kept, 1))[:, None]


@scores.register("scale")
class Scale(ActivationShaping):
    """All activations, scaled by how little of their sum the top 15% hold (Xu et al., 2024)."""

    title, pruned = "SCALE", 0.85


@scores.register("ash_s")
class AshS(ActivationShaping):
    """The top 35% of the activations, scaled up (Djurisic et al., 2023)."""

    title, pruned = "ASH-S", 0.65

    def _shape(self, h: np.ndarray, largest: np.ndarray) -> np.ndarray:
        return largest * super()._shape(h, largest)


@scores.register("ash_b")
class AshB(ActivationShaping):
    """The top tenth of the activations share the row's sum equally (Djurisic et al., 2023)."""

    title, pruned = "ASH-B", 0.90

    def _shape(self, h: np.ndarray, largest: np.ndarray) -> np.ndarray:
        return largest * (h.sum(axis=1) / largest.sum(axis=1))[:, None]


@scores.register("vim")
@dataclass(frozen=True, eq=False)
class VirtualLogit(Score):
    """Energy plus the feature's norm outside the principal subspace (Wang et al., 2022).

    `residual_basis` (d, d - D) spans the directions that the subspace leaves out.
    """

    title = "ViM"
    needs = ("raw logits", "features", "head", "fit rows", "fit logits")

    origin: np.ndarray
    residual_basis: np.ndarray
    alpha: float

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        weight, bias = rows.head
        origin = -np.linalg.pinv(weight) @ bias
        d = len(origin)
        variances, directions = np.linalg.eigh(scatter(lambda part: rows.h[part] - origin, rows.h))
        principal = 1000 if d >= 2048 else 512 if d >= 768 else d // 2
        rank = np.count_nonzero(variances > 1e-12 * variances[-1])
        if principal >= rank:
            raise Unavailable(
                f"It needs fit features that span more than {principal} dimensions, "
                f"and these span {rank}."
            )
        basis = np.ascontiguousarray(directions[:, : d - principal])
        top_logit = rows.logits.max(axis=1).mean(dtype=np.float64)
        if top_logit <= 0:
            raise Unavailable("The fit rows' mean top logit is not positive, which reverses it.")
        return cls(origin, basis, float(top_logit / _residuals(rows.h, origin, basis).mean()))

    def __call__(self, outputs: Outputs) -> np.ndarray:
        residuals = _residuals(outputs.h, self.origin, self.residual_basis)
        return self.alpha * residuals - log_sum_exp(outputs.logits)


@scores.register("fdbd")
@dataclass(frozen=True, eq=False)
class BoundaryDistance(Score):
    """Mean distance to the class boundaries, over distance to the fit mean (Liu and Qin, 2024)."""

    title = "fDBD"
    needs = ("raw logits", "features", "head", "fit rows")

    centre: np.ndarray

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        return cls(rows.h.mean(axis=0, dtype=np.float64))

    def __call__(self, outputs: Outputs) -> np.ndarray:
        from sklearn.metrics import euclidean_distances

        norms = np.maximum(euclidean_distances(outputs.head[0]), TINY_NORM)

        def to_boundaries(z: np.ndarray) -> np.ndarray:
            gaps = z.max(axis=1, keepdims=True) - z
            return (gaps / norms[z.argmax(axis=1)]).sum(axis=1) / (len(norms) - 1)

        to_centre = np.sqrt(per_row(lambda h: squared_norms(h - self.centre), outputs.h))
        return -per_row(to_boundaries, outputs.logits) / np.maximum(to_centre, TINY_NORM)


def _energy_after(alter: Callable[[np.ndarray], np.ndarray], outputs: Outputs) -> np.ndarray:
    weight, bias = outputs.head
    return per_row(lambda h: -log_sum_exp(alter(h) @ weight.T + bias), outputs.h)


def _residuals(features: np.ndarray, origin: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return np.sqrt(per_row(lambda h: squared_norms((h - origin) @ basis), features, PRODUCT_ROWS))
