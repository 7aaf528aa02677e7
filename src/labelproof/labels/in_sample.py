"""Whether a user's probabilities come from a model that saw the labels that it scores."""

import numpy as np

from labelproof._util.errors import warn
from labelproof.io.dataset import UNLABELLED
from labelproof.labels.inputs import Inputs
from labelproof.labels.judge import judge_arrays

MOST_ROWS, PILOT_ROWS, FEWEST_ROWS = 100_000, 3000, 10
NEARLY_ALL, CLEARLY_WRONG = 0.97, 0.2

ADVICE = "Give out-of-sample probabilities, as from scikit-learn's cross_val_predict."


def are_usable(probs: np.ndarray, inputs: Inputs) -> bool:
    """False if they repeat labels that the features show to be wrong. Any doubt gets a note."""
    labelled = np.flatnonzero(inputs.training_labels != UNLABELLED)
    rows = np.sort(np.random.default_rng(0).permutation(labelled)[:MOST_ROWS])
    y, predicted = inputs.training_labels[rows], probs[rows].argmax(axis=1)
    agrees = predicted == y
    if _better_in_another_order(predicted, y, inputs.n_classes):
        warn(
            "The probabilities fit the labels far better with their columns in another order. "
            "An array's columns must follow the sorted classes. A table's may be named instead."
        )
        return True
    if inputs.vectors is not None:
        few = np.linspace(0, len(rows) - 1, min(len(rows), PILOT_ROWS)).astype(int)
        pilot = judge_arrays(inputs.vectors[rows[few]], y[few], inputs.n_classes, inputs.table)
        wrong = few[pilot.posterior[np.arange(len(few)), y[few]] < CLEARLY_WRONG]
        if len(wrong) >= FEWEST_ROWS and agrees[wrong].mean() > 0.5:
            warn(
                f"The probabilities agree with {agrees[wrong].mean():.0%} of the labels that a "
                "held-out model finds clearly wrong, so they look in-sample, and the labels were "
                f"judged without them. {ADVICE}"
            )
            return False
    if agrees.mean() >= NEARLY_ALL:
        warn(
            f"The probabilities agree with {agrees.mean():.1%} of the labels, so they look "
            "in-sample, unless the labels are clean and the task is easy. A model that was trained "
            f"on these rows repeats their wrong labels, so few would be found. {ADVICE}"
        )
    return True


def _better_in_another_order(predicted: np.ndarray, y: np.ndarray, n_classes: int) -> bool:
    from scipy.optimize import linear_sum_assignment

    counts = np.bincount(predicted * n_classes + y, minlength=n_classes**2).reshape(n_classes, -1)
    best = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return bool(best - np.trace(counts) > 0.15 * len(y) + 2 * np.sqrt(len(y)))
