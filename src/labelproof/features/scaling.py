"""Numbers brought to unit scale. They are not clipped here, so that an outlier stays one."""

from dataclasses import dataclass

import numpy as np

from labelproof._util.state import State
from labelproof.features.winsorise import GAP, usual_range
from labelproof.io.dataset import Dataset
from labelproof.io.layout import Layout

# Only so that squares and sums stay finite in float32. No ordinary row comes near it.
FARTHEST = 1e12

_ROWS_AT_ONCE = 8192
_EMBEDDING_WIDTH = 32
_FAINTEST = 20


def spread_rows(count: int, most: int = 2_000) -> np.ndarray:
    """Up to `most` row numbers, evenly spaced. The default is plenty for a mean and a scale."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def unit_for(mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """What to divide by. In a constant column, a tenth of the constant (or of 1) is one unit."""
    constant = spread <= 1e-12 * np.abs(mean)
    return np.where(constant, 0.1 * np.where(mean == 0, 1, np.abs(mean)), spread)


def scaled(x: np.ndarray, mean: np.ndarray | float, unit: np.ndarray | float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return ((x.astype(np.float64) - mean) / unit).clip(-FARTHEST, FARTHEST)


def within(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return values[(values >= low) & (values <= high)]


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

    @classmethod
    def fit(
        cls, x: np.ndarray, *, embeddings: bool = False, usual: np.ndarray | None = None
    ) -> "VectorEncoder":
        """Values outside their column's range in `usual` (2, d) do not count."""
        mean = x.mean(axis=0, dtype=np.float64)
        blocks = range(0, len(x), _ROWS_AT_ONCE)
        squares = sum(((x[at : at + _ROWS_AT_ONCE] - mean) ** 2).sum(axis=0) for at in blocks)
        spread = np.sqrt(squares / len(x))
        if usual is not None:
            for at in np.flatnonzero((x.min(axis=0) < usual[0]) | (x.max(axis=0) > usual[1])):
                kept = within(x[:, at].astype(np.float64), *usual[:, at])
                mean[at], spread[at] = kept.mean(), kept.std()
        if spread.any() and (embeddings or _look_like_embeddings(x[spread_rows(len(x))], spread)):
            return cls(mean, np.full_like(mean, np.sqrt(np.mean(spread**2))), per_column=False)
        return cls(mean, unit_for(mean, spread), per_column=True)

    @property
    def layout(self) -> Layout:
        if not self.per_column:
            return Layout("embeddings")
        return Layout("table", np.arange(len(self.mean)), np.ones(len(self.mean), bool))

    def __call__(self, data: Dataset) -> np.ndarray:
        return self.scale(np.asarray(data.x))

    def scale(self, x: np.ndarray) -> np.ndarray:
        out = np.empty(x.shape, np.float32)
        for at in range(0, len(x), _ROWS_AT_ONCE):
            out[at : at + _ROWS_AT_ONCE] = scaled(x[at : at + _ROWS_AT_ONCE], self.mean, self.unit)
        return out

    def state(self) -> State:
        return {"type": "vectors", **vars(self)}

    @classmethod
    def from_state(cls, state: State) -> "VectorEncoder":
        return cls(state["mean"], state["unit"], state["per_column"])


def _look_like_embeddings(sample: np.ndarray, spread: np.ndarray) -> bool:
    """Many columns of like scale. Those that are mostly zero, as ReLU units are, may be smaller."""
    if len(spread) < _EMBEDDING_WIDTH:
        return False
    typical = np.median(spread[spread > 0])
    dense = spread[(spread > 0) & ((sample != 0).mean(axis=0) > 0.5)]
    # One column of sqrt(d) times the usual spread varies as much as all the others together.
    none_dominates = spread.max() <= typical * np.sqrt(len(spread))
    return bool(none_dominates and (dense >= typical / _FAINTEST).all())
