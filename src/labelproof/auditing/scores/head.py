"""Scores that use the linear head: its logits, its boundaries, or what it cannot see."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from labelproof._util.blocks import (
    PRODUCT_ROWS,
    TINY_NORM,
    in_threads,
    per_row,
    row_blocks,
    scatter,
    squared_norms,
)
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.contract import Score, Unavailable, scores
from labelproof.auditing.scores.softmax import column_log_sum_exp, log_sum_exp, top_logit


@scores.register("react")
@dataclass(frozen=True, eq=False)
class ReAct(Score):
    """Energy, with features clipped at the fit rows' 90th percentile (Sun et al., 2021)."""

    title = "ReAct"
    needs = ("raw logits", "features", "head", "fit rows")

    ceiling: float

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        ceiling = _ninetieth_percentile(rows.h)
        if ceiling <= 0:
            raise Unavailable(
                f"It clips features at their 90th percentile, which is {ceiling:.3g} here, "
                "so no positive activation would be left."
            )
        return cls(ceiling)

    def __call__(self, outputs: Outputs) -> np.ndarray:
        weight, bias = outputs.head
        return per_row(
            lambda h: energy_of(np.minimum(h, self.ceiling, out=h) @ weight.T, bias), outputs.h
        )


@scores.register("vim")
@dataclass(frozen=True, eq=False)
class VirtualLogit(Score):
    """Energy plus the length of a feature outside the fit rows' main subspace (Wang et al., 2022).

    `minor` (d, d - D) spans the directions that are left out.
    """

    title = "ViM"
    needs = ("raw logits", "features", "head", "fit rows", "fit logits")

    origin: np.ndarray
    minor: np.ndarray
    scale: float

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        weight, bias = rows.head
        origin = -np.linalg.pinv(weight) @ bias
        d = len(origin)
        variances, directions = np.linalg.eigh(scatter(lambda part: rows.h[part] - origin, rows.h))
        main = 1000 if d >= 2048 else 512 if d >= 768 else d // 2
        rank = np.count_nonzero(variances > 1e-12 * variances[-1])
        if main >= rank:
            raise Unavailable(
                f"It needs fit features that span more than {main} dimensions, "
                f"and these span {rank}."
            )
        minor = np.ascontiguousarray(directions[:, : d - main])
        scale = top_logit(rows.logits).mean() / _residuals(rows.h, origin, minor).mean()
        if scale <= 0:
            raise Unavailable("The fit rows' mean top logit is not positive, which reverses it.")
        return cls(origin, minor, float(scale))

    def __call__(self, outputs: Outputs) -> np.ndarray:
        residuals = _residuals(outputs.h, self.origin, self.minor)
        return self.scale * residuals - log_sum_exp(outputs.logits)


@scores.register("fdbd")
@dataclass(frozen=True, eq=False)
class BoundaryDistance(Score):
    """Mean distance to the class boundaries, over distance to the fit mean (Liu and Qin, 2024)."""

    title = "fDBD"
    needs = ("raw logits", "features", "head", "fit rows")

    centre: np.ndarray

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        # Short sums in the features' own precision are accurate, and several times faster.
        blocks = (rows.h[block] for block in row_blocks(rows.h))
        sums = [np.ones(len(h), np.float32) @ h for h in blocks]
        return cls(np.array(sums, np.float64).sum(axis=0) / len(rows))

    def __call__(self, outputs: Outputs) -> np.ndarray:
        weight = outputs.head[0] - outputs.head[0].mean(axis=0)
        lengths = squared_norms(weight)
        squares = lengths[:, None] + lengths - 2 * weight @ weight.T
        closeness = 1 / np.sqrt(np.maximum(squares, TINY_NORM**2))

        def to_boundaries(z: np.ndarray) -> np.ndarray:
            predicted = z.argmax(axis=1)
            gaps = z[np.arange(len(z)), predicted, None] - z
            return np.vecdot(gaps, closeness[predicted]) / (len(closeness) - 1)

        # Subtracting also converts to float64, in one pass where `per_row` would make two.
        parts = in_threads(
            lambda rows: squared_norms(outputs.h[rows] - self.centre), row_blocks(outputs.h)
        )
        spread = np.concatenate([np.empty(0), *parts])
        return -per_row(to_boundaries, outputs.logits) / np.maximum(np.sqrt(spread), TINY_NORM)


def energy_of(products: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """From `h @ weight.T`, shape (rows, K)."""
    return -column_log_sum_exp(np.add(products.T, bias[:, None], order="C"))


def _residuals(features: np.ndarray, origin: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """Float32 features stay so: it halves the time, and adds about their own rounding error."""
    dtype = np.result_type(features, np.float32)
    origin, minor = origin.astype(dtype), minor.astype(dtype)
    blocks = row_blocks(features, PRODUCT_ROWS)
    squares = in_threads(lambda rows: squared_norms((features[rows] - origin) @ minor), blocks)
    return np.sqrt(np.concatenate(list(squares), dtype=np.float64))


def _ninetieth_percentile(h: np.ndarray) -> float:
    """As np.percentile gives it, but only the values above a sample's 88th are sorted."""
    place = 0.9 * (h.size - 1)
    needed = h.size - int(place)
    sample = np.sort(h[:: max(1, len(h) // 256)], axis=None)
    floor = sample[int(0.88 * len(sample))]
    parts = in_threads(lambda rows: np.extract(h[rows] > floor, h[rows]), row_blocks(h, 256))
    upper = np.concatenate(list(parts))
    top = np.sort(upper if len(upper) >= needed else h, axis=None)[-needed:][:2].astype(float)
    return float(top[0] + (top[-1] - top[0]) * (place - int(place)))
