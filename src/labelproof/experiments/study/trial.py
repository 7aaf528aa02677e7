"""One trial: fit, record, acquire, and again, until the budget is spent."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from labelproof._util.seeds import stream
from labelproof.active.opinions import Opinions, parse_plan
from labelproof.active.round import Round, pick
from labelproof.active.solver.logistic import Logistic
from labelproof.experiments.study.design import Choices
from labelproof.experiments.study.noise import Oracle
from labelproof.experiments.study.split import Split

FALSE_POSITIVE_PERCENTS = (1, 2, 5, 10)
TPR_METRICS = {f"tpr_at_{percent}": percent for percent in FALSE_POSITIVE_PERCENTS}
TEST_METRICS = ("balanced_accuracy", "average_precision", *TPR_METRICS)
RECORDED = (*TEST_METRICS, "exposure", "c")


def run_trial(
    split: Split,
    first: np.ndarray,
    oracle: Oracle,
    rates: np.ndarray,
    plan: str,
    budgets: Sequence[int],
    choices: Choices,
) -> np.ndarray:
    """`RECORDED` at each budget. The `first` rows get right labels, and the rest the oracle's.

    The learner and the strategy see the pool's inputs and the labels bought, and nothing else.
    """
    strategy, ask_again = parse_plan(plan)
    sizes, free_intercept = (split.classes, split.x.shape[1]), choices.intercept == "free"
    learner = Logistic(*sizes, split.seed, c_grid=choices.c_grid, free_intercept=free_intercept)
    opinions = Opinions(len(split.y), split.classes, first, split.y[first])
    free, rng = np.ones(len(split.y), bool), stream(split.seed, "strategy")
    fits, wrong = [], [0]
    for batch in [*np.diff(budgets).tolist(), 0]:
        rows, y = opinions.majority()
        fits.append(fit := learner.fit(split.x[rows], y))
        if not batch:
            break
        free[opinions.rows] = False
        state = Round(split.x, rows, y, free.nonzero()[0], fit if (y != y[0]).any() else None, rng)
        again = ask_again(opinions, fit, batch)
        new = pick(strategy, state, batch - len(again)).rows
        asked = np.concatenate([again, new])
        labels = oracle.ask(asked, opinions.counts[asked].sum(axis=1), rates)
        opinions.add(again, new, labels)
        wrong.append(wrong[-1] + int((labels != split.y[asked]).sum()))

    logits = np.stack([fit.logits(split.x_test) for fit in fits])
    counted = np.array(budgets) - (len(first) if choices.exposure == "acquired" else 0)
    exposure = np.divide(wrong, counted, out=np.full(len(fits), np.nan), where=counted > 0)
    scores = score_checkpoints(logits, split.y_test, split.positive)
    return np.column_stack([scores, exposure, [fit.c for fit in fits]])


def score_checkpoints(logits: np.ndarray, y: np.ndarray, positive: int) -> np.ndarray:
    """`TEST_METRICS` for logits (checkpoints, K, n), with each class in `y` against the rest."""
    counts = np.bincount(y)
    if logits.shape[1] == 2:
        # The difference ranks as the probability does, and never rounds to a tie at 0 or 1.
        difference = logits[:, 1] - logits[:, 0]
        predicted = difference > 0
        ranking = _ranking(difference if positive else -difference, y == positive)
    else:
        predicted, probabilities = logits.argmax(axis=1), softmax(logits, axis=1)
        ranking = np.mean([_ranking(probabilities[:, k], y == k) for k in np.unique(y)], axis=0)
    balanced = (predicted == y) @ (1 / counts[y]) / np.count_nonzero(counts)
    return np.column_stack([balanced, ranking])


def _ranking(scores: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Average precision, then the highest true-positive rate within each false-positive limit.

    scikit-learn's functions give the same, but would take several times as long as the trial.
    """
    # Negated, so that the best come first.
    positives = np.sort(-scores.compress(is_positive, axis=1))
    negatives = np.sort(-scores.compress(~is_positive, axis=1))
    first_too_many = [negatives.shape[1] * percent // 100 for percent in FALSE_POSITIVE_PERCENTS]
    results = np.empty((len(scores), 1 + len(first_too_many)))
    for result, good, bad in zip(results, positives, negatives, strict=True):
        hits = good.searchsorted(good, "right")
        result[0] = (hits / (hits + bad.searchsorted(good, "right"))).sum()
        result[1:] = good.searchsorted(bad[first_too_many])
    return results / positives.shape[1]
