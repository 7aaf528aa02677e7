"""Stacking: a row's true class follows softmax(Σ_m a_m·s_m + b)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import optimize

RIDGE = 0.01  # keeps the weights finite on separable classes


class Scores(Protocol):
    """One scorer's values (n, K), each made without that row's label. An array will do."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: np.ndarray | slice, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Stack:
    weights: np.ndarray
    bias: np.ndarray

    def logits(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        weighted = (np.float32(a) * s for a, s in zip(self.weights, scores, strict=True))
        return sum(weighted, self.bias.astype(np.float32))

    def probs(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        return softmax(self.logits(scores), axis=1)

    def log_likelihood(self, scores: Sequence[np.ndarray], evidence: np.ndarray) -> float:
        return float(np.log((self.probs(scores) * evidence).sum(axis=1) + 1e-12).sum())

    def shares(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """How much of the stack's spread each scorer gives."""
        pulls = self.weights * [one.std(axis=1).mean() + 1e-12 for one in scores]
        return pulls / pulls.sum()


def softmax(logits: np.ndarray, axis: int) -> np.ndarray:
    """Softmax with a floor, which SciPy's lacks: no class may get a probability of 0."""
    odds = logits - logits.max(axis=axis, keepdims=True)
    np.exp(np.maximum(odds, -30, out=odds), out=odds)
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds


def fit_stack(
    scores: Sequence[np.ndarray],
    evidence: np.ndarray,
    counts: np.ndarray | None = None,
    bias_precision: float = RIDGE,
) -> Stack:
    """Maximise the likelihood of the rows' labels.

    `evidence[i, k]` is the chance of row i's label, or of its votes, if its true class is k.
    `counts` (n,) weigh the rows.
    """
    (n, n_classes), members = evidence.shape, len(scores)
    # Classes run along the first axis, where NumPy reduces a short axis far faster.
    stacked = np.ascontiguousarray([member.T for member in scores], np.float32)
    stacked -= stacked.mean(axis=1, keepdims=True)
    scale = stacked.std(axis=(1, 2)) + 1e-6
    stacked /= scale[:, None, None]
    likelihoods = np.ascontiguousarray(evidence.T, np.float32)
    counts = np.ones(n, np.float32) if counts is None else counts.astype(np.float32)
    precision = np.r_[np.full(members, RIDGE), np.full(n_classes, bias_precision)]

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = np.split(point.astype(np.float32), [members])
        probs = softmax(np.tensordot(weights, stacked, 1) + bias[:, None], axis=0)
        joint = probs * likelihoods
        likelihood = joint.sum(axis=0)
        error = (probs - joint / likelihood) * counts
        slope = np.r_[np.tensordot(stacked, error, 2), error.sum(axis=1)]
        value = precision * point @ point / 2 - np.sum(
            counts * np.log(likelihood), dtype=np.float64
        )
        return value / n, (slope + precision * point) / n

    start = np.r_[np.full(members, 1 / members), np.zeros(n_classes)]
    bounds = [(1e-6, None)] * members + [(None, None)] * n_classes
    options = {"maxiter": 40, "ftol": 1e-6}
    best = optimize.minimize(loss, start, jac=True, bounds=bounds, options=options).x
    return Stack(best[:members] / scale, best[members:])


def sample_rows(n: int, n_classes: int) -> np.ndarray:
    """As many rows as a stack's few weights need."""
    size = max(100_000 // n_classes, min(10_000, 500_000 // n_classes))
    return np.random.default_rng(0).permutation(n)[:size]
