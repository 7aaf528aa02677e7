"""The seam between any classifier and the audit."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Outputs:
    """What a frozen classifier made of n rows, with K classes and d features.

    `logits` is (n, K); `y` (n,), with -1 for no label; `features` (n, d); the head's `weight`
    (K, d) and `bias` (K,). `model_scores` holds scores that only the model itself can compute,
    such as `odin` and `novelty`, each (n,) and larger for more novel rows.
    """

    logits: np.ndarray
    y: np.ndarray | None = None
    features: np.ndarray | None = None
    weight: np.ndarray | None = None
    bias: np.ndarray | None = None
    model_scores: Mapping[str, np.ndarray] = field(default_factory=dict)
