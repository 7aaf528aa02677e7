"""Labelled rows to ask about again, by the label posterior."""

import numpy as np

from labelproof._util.blocks import per_row
from labelproof.io.dataset import UNLABELLED
from labelproof.labels.inputs import Inputs
from labelproof.labels.issues import find_issues
from labelproof.labels.judge import judge
from labelproof.labels.posterior import bayes


def rows_to_ask_about(inputs: Inputs, offered: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The best `n` of the rows in the mask `offered`, and their scores.

    With single labels, the score is how far the likeliest other class leads the label. With votes,
    it is the value of one more vote.
    """
    judged, annotations = judge(inputs), inputs.annotations
    issues = find_issues(judged.posterior, annotations, inputs.sketch, inputs.first_copy)
    # The answers' likelihood of each class, which counts in any other view of the row too.
    evidence = (issues.posterior + 1e-30) / (judged.posterior + 1e-30)
    if judged.consensus is None:
        rows = issues.order[offered[issues.order]]
        probs, at = bayes(judged.class_probs(rows), evidence[rows]), np.arange(len(rows))
        scores = probs[at, issues.alternative[rows]] - probs[at, annotations.given[rows]]
    else:
        rows = np.random.default_rng(inputs.seed).permutation(np.flatnonzero(offered))
        posterior = bayes(judged.consensus.posterior, evidence)
        scores = vote_values(posterior, judged.consensus.matrix)[rows]
    best = np.argsort(-scores, kind="stable")[:n]
    return rows[best], scores[best]


def vote_values(posterior: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The fall (n,) in each row's Brier score that a vote with the confusion `matrix` should bring.

    Unlike the gain in accuracy, it is above zero even where no single vote could turn the row.
    """

    def value(p: np.ndarray) -> np.ndarray:
        return np.sum((p**2 @ matrix**2) / (p @ matrix + 1e-300), axis=1) - np.vecdot(p, p)

    return per_row(value, posterior).clip(0)


def overturned_labels(inputs: Inputs) -> np.ndarray:
    """The labels (n,), changed where the answers have changed a row's likeliest class."""
    y, before = inputs.annotations.labels, judge(inputs).posterior
    after = find_issues(before, inputs.annotations, inputs.sketch).suggested
    return np.where((y == UNLABELLED) | (after == before.argmax(axis=1)), y, after)
