"""The logits, features and head of any classifier: all that an audit knows of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Outputs:
    """A frozen classifier's outputs on n rows, with K classes and d features.

    `logits` is (n, K); `y` (n,), with -1 for no label; `features` (n, d); the head's `weight`
    (K, d) and `bias` (K,). `model_scores` holds scores that only the model itself can compute,
    such as `odin` and `novelty`, each (n,) and larger for more novel rows.

    `probs` (n, K) is set only if the model gave probabilities, and `logits` is then their log.
    Rows to fit on may lack logits: the shape is then (n, 0). Their `trusted` (n,) marks the labels
    to believe. `digest` identifies the inputs, so that audits of different rows are never paired.
    """

    logits: np.ndarray
    y: np.ndarray | None = None
    features: np.ndarray | None = None
    weight: np.ndarray | None = None
    bias: np.ndarray | None = None
    model_scores: Mapping[str, np.ndarray] = field(default_factory=dict)
    probs: np.ndarray | None = None
    trusted: np.ndarray | None = None
    digest: str | None = None

    def __len__(self) -> int:
        return len(self.logits)

    @property
    def h(self) -> np.ndarray:
        """The features, for code that has declared that it needs them."""
        assert self.features is not None
        return self.features

    @property
    def head(self) -> tuple[np.ndarray, np.ndarray]:
        """Weight and bias in float64, for code that has declared that it needs them."""
        assert self.weight is not None
        bias = np.zeros(len(self.weight)) if self.bias is None else self.bias
        return self.weight.astype(np.float64), bias.astype(np.float64)
