"""L2 logistic regression, with C chosen afresh by cross-validation at every fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from labelproof.active.solver import newton_cg

C_GRID = (0.01, 0.1, 1.0, 10.0, 100.0)
FOLDS = 3
MOST_LABELS = 20_000  # More hardly move a linear model, so `next` fits to a sample.
_SUBSETS = np.arange(FOLDS + 1)[:, None]  # Each leaves one fold out, and the last leaves none.

# How far a training row's logit may be from the optimum. Folds only have to predict a class.
_FINAL_TOLERANCE, _FOLD_TOLERANCE = 1e-8, 1e-3
# A free intercept keeps this much penalty, so that a fold with one class still has a solution.
_TRACE_OF_PENALTY = 1e-12
_MOST_COLUMNS_FOR_NEWTON = 160

Solver = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, float], None]
"""`solver(x, y, used, penalties, weights, tolerance)` minimises log loss + ½ Σ penalty · w².

It does so for each subset of rows in `used` (subsets, n) and each row of `penalties`
(settings, d). The last column of `x` is all ones. With two classes, w is the difference between
the two rows of weights, as in binary logistic regression.
"""


@dataclass(frozen=True, eq=False)
class Fit:
    """`weights` is (K, d + 1), intercept last. `y` holds the training labels, and `held_out`
    (K, n) each training row's logits from the fold that did not see it."""

    weights: np.ndarray
    c: float
    y: np.ndarray
    held_out: np.ndarray

    def logits(self, x: np.ndarray) -> np.ndarray:
        """Shape (K, n), in the precision of `x`."""
        weights = self.weights.astype(x.dtype, copy=False)
        return weights[:, :-1] @ x.T + weights[:, -1:]

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        """Shape (K, n)."""
        return softmax(self.logits(x), axis=0)


class Logistic:
    """Fits a growing set of labels again and again, each time starting from the last solution.

    Two classes give binary logistic regression, and more give the multinomial model. The
    intercept is penalised like a weight, as in liblinear, unless it is `free`.
    """

    def __init__(
        self,
        classes: int,
        columns: int,
        seed: int,
        *,
        c_grid: Sequence[float] = C_GRID,
        free_intercept: bool = False,
    ) -> None:
        self._classes, self._grid = classes, sorted(c_grid)
        self._penalties = np.ones(columns + 1) / np.array(self._grid)[:, None]
        if free_intercept:
            self._penalties[:, -1] *= _TRACE_OF_PENALTY
        self._weights = np.zeros((FOLDS, len(self._grid), classes, columns + 1))
        self._rng, self._deck = np.random.default_rng(seed), np.empty(0, int)
        self._solve: Solver = newton_cg.minimise
        if classes == 2 and columns <= _MOST_COLUMNS_FOR_NEWTON:
            from labelproof.active.solver.newton import minimise

            self._solve = minimise

    def fit(self, x: np.ndarray, y: np.ndarray) -> Fit:
        """The C with the best mean balanced accuracy over the folds; the smallest among ties."""
        padded = np.ones((len(x), x.shape[1] + 1))
        padded[:, :-1] = x
        fold = self.folds(y)
        used, by_fold = fold != _SUBSETS, self._weights
        self._solve(padded, y, used[:FOLDS], self._penalties, by_fold, _FOLD_TOLERANCE)
        logits = (padded @ by_fold.reshape(-1, padded.shape[1]).T).reshape(-1, *by_fold.shape[:3])
        held_out = logits[np.arange(len(y)), fold]
        scores = self._worth(y, fold) @ (held_out.argmax(axis=2) == y[:, None])
        best = int(scores.round(12).argmax())

        final = by_fold[None, :, best].sum(axis=1, keepdims=True) / FOLDS
        penalty = self._penalties[best : best + 1]
        self._solve(padded, y, used[FOLDS:], penalty, final, _FINAL_TOLERANCE)
        return Fit(final[0, 0], self._grid[best], y, held_out[:, best].T)

    def folds(self, y: np.ndarray) -> np.ndarray:
        """Stratified: each class deals its rows in threes, one to each fold in a seeded order.

        Adding rows moves none of the earlier ones, which is what makes a warm start so close.
        """
        while len(self._deck) < len(y) + FOLDS * self._classes:
            hands = np.tile(np.arange(FOLDS), (256, 1))
            self._deck = np.append(self._deck, self._rng.permuted(hands, axis=1))
        return self._deck[place_in_class(y) + FOLDS * y]

    def _worth(self, y: np.ndarray, fold: np.ndarray) -> np.ndarray:
        """What getting each row right adds to the sum of the folds' balanced accuracies."""
        group = fold * self._classes + y
        sizes = np.bincount(group, minlength=FOLDS * self._classes)
        present = (sizes.reshape(FOLDS, -1) > 0).sum(axis=1)
        return 1 / (sizes[group] * present[fold])


def class_sample(y: np.ndarray, most: int) -> np.ndarray:
    """A mask of about `most` rows. Each class keeps its share, and at least a row for each fold."""
    return place_in_class(y) < np.maximum(np.bincount(y) * most // len(y), FOLDS)[y]


def place_in_class(y: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows have its class."""
    order = y.astype(np.int16).argsort(kind="stable")
    ranked = y[order]
    place = np.empty(len(y), int)
    place[order] = np.arange(len(y)) - ranked.searchsorted(ranked)
    return place
