"""Ridge regression in closed form, and the posterior covariance of its weights."""

import numpy as np


class Covariance:
    """(I + Σ weight · x xᵀ)⁻¹, over the rows of `x`: that of a ridge's weights, from a prior of I.

    It is worked out on the smaller of the rows and the columns.
    """

    def __init__(self, x: np.ndarray, weights: np.ndarray) -> None:
        x = x * np.sqrt(weights, dtype=float)[:, None]
        if len(x) > x.shape[1]:
            squares, axes = np.linalg.eigh(x.T @ x)
            x = axes.T * np.sqrt(squares.clip(0))[:, None]
        self._known = np.linalg.solve(np.linalg.cholesky(x @ x.T + np.eye(len(x))), x)

    def times(self, rows: np.ndarray) -> np.ndarray:
        return rows - (rows @ self._known.T) @ self._known


class BalancedRidge:
    """Least squares on one-hot labels, in which every class weighs the same.

    `held_out` (n, K) has each row's scores from the fit without it. The intercept is free.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, penalty: float) -> None:
        targets, counts = np.equal.outer(y, np.arange(y.max() + 1)), np.bincount(y)
        weights = len(y) / np.count_nonzero(counts) / counts[y]
        self._centre, self._shares = weights @ x / len(y), weights @ targets / len(y)
        centred = x - self._centre
        pulls = Covariance(centred, weights / penalty).times(centred) * (weights / penalty)[:, None]
        self._slopes = pulls.T @ (targets - self._shares)
        leverage = weights / len(y) + np.vecdot(pulls, centred)
        self.held_out = targets - (targets - self.scores(x)) / (1 - leverage)[:, None]

    def scores(self, x: np.ndarray) -> np.ndarray:
        """Shape (n, K)."""
        return (x - self._centre) @ self._slopes + self._shares
