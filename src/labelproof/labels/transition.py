"""The transition matrix, from out-of-fold scores and the given labels."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from labelproof.labels.constants import CONSTANTS, Constants
from labelproof.labels.flip_rates import flip_rates
from labelproof.labels.mixture import mixture_transition
from labelproof.labels.posterior import likelihood
from labelproof.labels.scorers.choose import TREE_SCORERS
from labelproof.labels.stacking import Scores, Stack, fit_stack, sample_rows

MOST_ENTRIES = 3_000_000  # of the rows that the matrix is read from


class Transition(NamedTuple):
    """`matrix[t, g]` is the chance that a row of true class t is given the label g.

    `predictable` (K,) is near 0 for a class that the inputs do not predict. `agreement` is the
    share of the labels that the scores repeat. `mixture_weight` is how far the mixture counted.
    """

    matrix: np.ndarray
    predictable: np.ndarray
    agreement: float
    mixture_weight: float


def estimate_transition(
    scores: Mapping[str, Scores],
    y: np.ndarray,
    columns: float = np.inf,
    groups: np.ndarray | None = None,
    constants: Constants = CONSTANTS,
) -> Transition:
    """From the labelled rows. `columns` counts the features behind the scores, indicators aside."""
    n_classes = next(iter(scores.values())).shape[1]
    rows = np.random.default_rng(0).permutation(np.flatnonzero(y >= 0))
    rows = np.sort(rows[: max(MOST_ENTRIES // n_classes, 10 * n_classes)])
    members, y = [one[rows] for one in scores.values()], y[rows]
    few, identity = sample_rows(len(y), n_classes), np.eye(n_classes)
    stack = fit_stack([one[few] for one in members], likelihood(identity, y[few]))
    logits = stack.logits(members)
    agreement = float(np.mean(logits.argmax(axis=1) == y))
    matrix, predictable = flip_rates(logits, y, None if groups is None else groups[rows], constants)

    weight = 1 / (1 + (constants.gaussian_columns / np.clip(columns, 1, 1e6)) ** 2)
    if weight < 0.01:
        return Transition(matrix, predictable, agreement, 0.0)
    # Trees' scores bunch whatever the labels are.
    smooth = Stack(stack.weights * [name not in TREE_SCORERS for name in scores], stack.bias)
    mixed, evidence, overlap = mixture_transition(smooth.logits(members), y, matrix)
    weight *= evidence * max(0, 1 - (overlap / constants.most_overlap) ** 3)
    excess = weight * (mixed - matrix).clip(0) * (1 - identity) * predictable
    # Together, the two find no more wrong labels than there are that disagree with the scores.
    shares = np.bincount(logits.argmax(axis=1), minlength=n_classes) / len(y)
    room = max(0, shares @ np.diag(matrix) - agreement)
    excess *= min(1, room / (shares @ excess.sum(axis=1) + 1e-12))
    matrix = (matrix + excess - np.diag(excess.sum(axis=1))).clip(1e-9)
    matrix /= matrix.sum(axis=1, keepdims=True)
    return Transition(matrix, predictable, agreement, weight)
