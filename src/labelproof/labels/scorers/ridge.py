"""Least squares on one-hot labels. It resists wrong labels, and its folds share one pass."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from labelproof._util.neighbors.search import squared_distances
from labelproof.labels.scorers.folds import TrainingSplit

PENALTIES = np.logspace(1.5, -4, 12)  # as multiples of a column's mean sum of squares
WIDEST = 1536  # wider vectors are projected at random, or a solve would take minutes
MOST_ENTRIES = 25_000_000  # of the rows that a fit learns from
MOST_KERNEL_ROWS, PILOT_ROWS = 20_000, 2_000
BLOCK_ROWS = 10_000

Expand = Callable[[np.ndarray], np.ndarray]
Relabel = Callable[[np.ndarray, np.ndarray], np.ndarray]
Factor = tuple[np.ndarray, bool]


class Ridge:
    """Cross-validated ridge regression on `expand(x)`, with the penalty that the folds choose."""

    def __init__(self, split: TrainingSplit, expand: Expand, most_rows: int) -> None:
        self.split, self.expand, count = split, expand, split.constants.folds
        folds, bank = split.folds(count), split.labelled[:most_rows]
        self.banks = [bank[folds[bank] == fold] for fold in range(count)]
        others = np.setdiff1d(np.arange(len(folds)), bank)
        self.others = [others[folds[others] == fold] for fold in range(count)]
        self.centre = expand(split.x[bank[:PILOT_ROWS]]).mean(axis=0)
        self.parts = [self._inputs(rows) for rows in self.banks]
        self.grams = [part.T @ part for part in self.parts]
        self.total = np.asarray(np.sum(self.grams, axis=0, dtype=np.float64))
        self.shares = (np.bincount(split.y[bank], minlength=split.n_classes) / len(bank)).astype(
            "f"
        )
        one_hot = np.eye(split.n_classes, dtype=np.float32) - self.shares
        self.targets = [one_hot[split.y[rows]] for rows in self.banks]
        self.moments = [p.T @ t for p, t in zip(self.parts, self.targets, strict=True)]
        self.total_moment = np.sum(self.moments, axis=0, dtype=np.float64)

        self.penalty, self.error = PENALTIES[0], np.inf
        for penalty in PENALTIES:
            try:
                # Enough folds for some thousands of rows choose the penalty.
                error = self._error(penalty, int(np.clip(count * 1500 // len(bank), 2, count)))
            except np.linalg.LinAlgError:  # the penalty is now smaller than the rounding
                break
            if error > self.error:
                break
            self.penalty, self.error = penalty, error

    def scores(self, relabel: Relabel | None = None) -> np.ndarray:
        """Out-of-fold scores (n, K).

        With `relabel`, each fold's model trains again on `relabel(scores, y)` of its own training
        rows. Those scores are leave-one-out, and nothing in them comes from the fold's labels.
        """
        scores = np.empty((len(self.split.y), self.split.n_classes), np.float32)
        for fold, (bank, others) in enumerate(zip(self.banks, self.others, strict=True)):
            factor = self._factor(self.total - self.grams[fold], self.penalty)
            weights = _solve(factor, self.total_moment - self.moments[fold])
            if relabel is not None:
                weights = self._self_trained(fold, factor, weights, relabel)
            scores[bank] = self.parts[fold] @ weights
            for start in range(0, len(others), BLOCK_ROWS):
                rows = others[start : start + BLOCK_ROWS]
                scores[rows] = self._inputs(rows) @ weights
        return (scores + self.shares).clip(-1, 2)

    def _self_trained(
        self, fold: int, factor: Factor, weights: np.ndarray, relabel: Relabel
    ) -> np.ndarray:
        targets = {at: one for at, one in enumerate(self.targets) if at != fold and len(one)}
        for _ in range(self.split.constants.self_training_rounds if targets else 0):
            for at, own in targets.items():
                leverage = self._leverages[at]
                scores = (self.parts[at] @ weights - leverage * own) / (1 - leverage) + self.shares
                targets[at] = relabel(scores, self.split.y[self.banks[at]]) - self.shares
            weights = _solve(factor, np.sum([self.parts[at].T @ t for at, t in targets.items()], 0))
        return weights

    @cached_property
    def _leverages(self) -> list[np.ndarray]:
        root = self._factor(self.total.copy(), self.penalty)[0].astype(np.float32)
        whitened = (solve_triangular(root, p.T, trans="T", check_finite=False) for p in self.parts)
        return [np.square(one).sum(axis=0).clip(max=0.99)[:, None] for one in whitened]

    def _error(self, penalty: float, folds: int) -> float:
        misses = []
        for fold in range(folds):
            factor = self._factor(self.total - self.grams[fold], penalty)
            fitted = self.parts[fold] @ _solve(factor, self.total_moment - self.moments[fold])
            misses.append(fitted.clip(-1, 2) - self.targets[fold])
        return float(np.mean(np.concatenate(misses) ** 2)) if sum(map(len, misses)) else 0.0

    def _factor(self, gram: np.ndarray, penalty: float) -> Factor:
        unit = np.trace(self.total) / len(self.total) + 1e-6
        gram[np.diag_indices(len(gram) - 1)] += penalty * unit
        gram[-1, -1] += 1
        return cho_factor(gram, overwrite_a=True, check_finite=False)

    def _inputs(self, rows: np.ndarray) -> np.ndarray:
        """Centred, with a last column for the intercept."""
        inputs = np.ones((len(rows), len(self.centre) + 1), np.float32)
        np.subtract(self.expand(self.split.x[rows]), self.centre, out=inputs[:, :-1])
        return inputs


def _solve(factor: Factor, moment: np.ndarray) -> np.ndarray:
    return cho_solve(factor, moment, check_finite=False).astype(np.float32)


def linear_ridge(split: TrainingSplit) -> Ridge:
    width = split.x.shape[1]
    most_rows = max(MOST_KERNEL_ROWS, MOST_ENTRIES // max(width, split.n_classes))
    if width <= WIDEST:
        return Ridge(split, lambda x: x, most_rows)
    axes = split.random().standard_normal((width, WIDEST), np.float32)
    return Ridge(split, lambda x: x @ axes, most_rows)


def kernel_ridge(split: TrainingSplit) -> Ridge:
    """On a Gaussian kernel's Nyström features, at the better of two widths."""

    def fit(split: TrainingSplit, narrowness: float) -> Ridge:
        count = min(split.constants.landmarks, max(100, len(split.labelled) // 6))
        expand = _nystroem(split.x[split.labelled[:count]], narrowness)
        return Ridge(split, expand, MOST_KERNEL_ROWS)

    pilot = split.sample(PILOT_ROWS)
    return fit(split, min((1.0, 4.0), key=lambda narrowness: fit(pilot, narrowness).error))


def _nystroem(landmarks: np.ndarray, narrowness: float) -> Expand:
    """Unlike scikit-learn's, this stays in float32 and drops directions that are only rounding."""
    gamma = narrowness / (2 * float(landmarks.var(axis=0).sum()) + 1e-12)
    exact = landmarks.astype(np.float64)
    spread, axes = np.linalg.eigh(np.exp(-gamma * squared_distances(exact, exact)))
    kept = spread > 1e-6 * spread[-1]
    whiten = (axes[:, kept] / np.sqrt(spread[kept])).astype(np.float32)
    return lambda x: np.exp(-(gamma * squared_distances(x, landmarks)).clip(0, 30)) @ whiten
