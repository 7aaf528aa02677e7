"""Test metrics, from logits (K, n). With more than two classes, each class against the rest."""

import numpy as np

from labelproof.active.solver.newton_cg import softmax

FALSE_POSITIVE_PERCENTS = (1, 2, 5, 10)
TEST_METRICS = (
    "balanced_accuracy",
    "average_precision",
    *(f"tpr_at_{percent}" for percent in FALSE_POSITIVE_PERCENTS),
)


def score_checkpoints(logits: np.ndarray, y: np.ndarray, positive: int) -> np.ndarray:
    """`TEST_METRICS` for logits (checkpoints, K, n), over the classes that `y` holds."""
    counts = np.bincount(y)
    if logits.shape[1] == 2:
        # The difference ranks as the probability does, and never rounds to a tie at 0 or 1.
        difference = logits[:, 1] - logits[:, 0]
        predicted = difference > 0
        ranking = _ranking(difference if positive else -difference, y == positive)
    else:
        predicted, probabilities = logits.argmax(axis=1), softmax(logits)
        ranking = np.mean([_ranking(probabilities[:, k], y == k) for k in np.unique(y)], axis=0)
    balanced = (predicted == y) @ (1 / counts[y]) / np.count_nonzero(counts)
    return np.column_stack([balanced, ranking])


def area(curves: np.ndarray, budgets: np.ndarray) -> np.ndarray:
    """The area under learning curves (..., checkpoints), divided by the span of the budgets."""
    return np.trapezoid(curves, budgets) / (budgets[-1] - budgets[0])


def _ranking(scores: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Average precision, then the highest true-positive rate within each false-positive limit."""
    # Negated, so that the best come first.
    positives = np.sort(-scores.compress(is_positive, axis=1))
    negatives = np.sort(-scores.compress(~is_positive, axis=1))
    first_too_many = [negatives.shape[1] * percent // 100 for percent in FALSE_POSITIVE_PERCENTS]
    results = np.empty((len(scores), 1 + len(first_too_many)))
    for result, good, bad in zip(results, positives, negatives, strict=True):
        tied = (good[1:] == good[:-1]).any()
        hits = good.searchsorted(good, "right") if tied else np.arange(1, len(good) + 1)
        result[0] = (hits / (hits + bad.searchsorted(good, "right"))).sum()
        result[1:] = good.searchsorted(bad[first_too_many])
    return results / positives.shape[1]
