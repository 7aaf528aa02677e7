"""Standardisation. Nothing is clipped here, so that an outlier stays one."""

from dataclasses import dataclass

import numpy as np

from labelproof._util.blocks import row_blocks
from labelproof.features.winsorise import GAP, usual_range
from labelproof.io.dataset import Dataset
from labelproof.io.layout import Layout

_MAX_VALUE = 1e12  # only so that squares and sums stay finite in float32
_MIN_EMBEDDING_WIDTH, _MAX_SCALE_RATIO = 32, 20


def spread_rows(count: int, most: int = 2_000) -> np.ndarray:
    """Up to `most` row numbers, evenly spaced. The default is plenty for a mean and a scale."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def unit_for(mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    """Divisor for standardising: `std`, or for a constant column a tenth of it (or of 1)."""
    return np.where(std <= 1e-12 * np.abs(mean), 0.1 * np.where(mean == 0, 1, np.abs(mean)), std)


def standardise(x: np.ndarray, mean: np.ndarray | float, unit: np.ndarray | float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return ((x.astype(np.float64) - mean) / unit).clip(-_MAX_VALUE, _MAX_VALUE)


def usual_ranges(x: np.ndarray) -> np.ndarray:
    """`usual_range` of each column, shape (2, d). A sample clears most columns of suspicion."""
    sample = x[spread_rows(len(x), 500)].astype(np.float64)
    centre = np.median(sample, axis=0)
    ranges = np.stack([x.min(axis=0), x.max(axis=0)]).astype(np.float64)
    reach = GAP * np.quantile(np.abs(sample - centre), 0.8, axis=0)
    for at in np.flatnonzero((np.abs(ranges - centre) >= reach).any(axis=0) | (len(x) < 500)):
        ranges[:, at] = usual_range(x[:, at].astype(np.float64))
    return ranges


@dataclass(frozen=True, eq=False)
class VectorEncoder:
    """Embeddings share one unit, which keeps their geometry. Other columns each get their own."""

    mean: np.ndarray
    unit: np.ndarray
    per_column: bool
    type: str = "vectors"

    @classmethod
    def fit(
        cls, x: np.ndarray, *, embeddings: bool = False, usual: np.ndarray | None = None
    ) -> "VectorEncoder":
        """Values outside their column's range in `usual` (2, d) do not count."""
        counted = np.ones(x.shape, bool) if usual is None else (x >= usual[0]) & (x <= usual[1])
        mean = x.mean(axis=0, dtype=np.float64, where=counted)
        squares = sum(((x[rows] - mean) ** 2 * counted[rows]).sum(axis=0) for rows in row_blocks(x))
        std = np.sqrt(squares / counted.sum(axis=0))
        if std.any() and (embeddings or _look_like_embeddings(x[spread_rows(len(x))], std)):
            return cls(mean, np.full_like(mean, np.sqrt(np.mean(std**2))), per_column=False)
        return cls(mean, unit_for(mean, std), per_column=True)

    @property
    def layout(self) -> Layout:
        if not self.per_column:
            return Layout("embeddings")
        return Layout("table", np.arange(len(self.mean)), np.ones(len(self.mean), bool))

    def __call__(self, data: Dataset) -> np.ndarray:
        return self.scale(np.asarray(data.x))

    def scale(self, x: np.ndarray) -> np.ndarray:
        out = np.empty(x.shape, np.float32)
        for rows in row_blocks(x):
            out[rows] = standardise(x[rows], self.mean, self.unit)
        return out


def _look_like_embeddings(sample: np.ndarray, std: np.ndarray) -> bool:
    """Many columns of like scale. Those that are mostly zero, as ReLU units are, may be smaller."""
    typical = np.median(std[std > 0])
    dense = std[(std > 0) & ((sample != 0).mean(axis=0) > 0.5)]
    # One column of sqrt(d) times the usual spread varies as much as all the others together.
    alike = std.max() <= typical * np.sqrt(len(std)) and (dense >= typical / _MAX_SCALE_RATIO).all()
    return bool(alike and len(std) >= _MIN_EMBEDDING_WIDTH)
