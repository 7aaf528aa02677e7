"""Duplicates among wide rows, such as embeddings and thumbnails, by distance."""

import numpy as np
import pandas as pd

from labelproof._util.blocks import row_blocks
from labelproof._util.neighbors.forest import close_rows
from labelproof.rows.duplicates import sets
from labelproof.rows.groups import distinct

FARTHEST = 1e12  # keeps squares finite in float32
_SKETCH_WIDTH = 48
_SAMPLE_ROWS = 1_000
_CHANCE_PER_FEATURE = 0.25


def vector_sets(x: np.ndarray) -> np.ndarray:
    """A number (n,) that duplicates and near-duplicates among the rows of `x` (n, d) share."""
    x = np.asarray(x, np.float32)
    codes, firsts = distinct(pd.DataFrame(x, copy=False))
    if len(firsts) < 2:
        return np.arange(len(x))
    sketch = _sketch(x)[firsts]
    others = close_rows(sketch, sets.CANDIDATES)
    copied = np.ones(len(firsts), bool)
    if len(firsts) < len(x):
        # Sparse counts and indicators repeat by chance, and then other rows differ in few features.
        closest = firsts[others[:, 0]]
        differing = [(x[firsts[at]] != x[closest[at]]).sum(axis=1) for at in row_blocks(x)]
        chance = _CHANCE_PER_FEATURE ** np.minimum(np.concatenate(differing), 32)
        copied = sets.repeats_are_copies(np.bincount(codes), chance)
    return sets.sets_of_rows(codes, copied, sets.distance_links(sketch, others))


def _sketch(x: np.ndarray) -> np.ndarray:
    """A random projection, which keeps distances to about a tenth."""
    sample = x[:: 1 + len(x) // _SAMPLE_ROWS].astype(np.float64)
    centre = np.median(sample, axis=0)
    spread = np.abs(sample - centre).mean(axis=0)
    # A column in larger units than the others must not drown them.
    unit = np.maximum(spread, np.median(spread[spread > 0]) if spread.any() else 1)
    directions = np.random.default_rng(0).standard_normal((x.shape[1], _SKETCH_WIDTH))
    directions = (np.linalg.qr(directions)[0] / unit[:, None]).astype(np.float32)
    centre = centre.astype(np.float32)
    sketch = np.vstack([(x[rows] - centre) @ directions for rows in row_blocks(x, 512)])
    return sketch.clip(-FARTHEST, FARTHEST)
