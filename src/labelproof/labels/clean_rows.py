"""Class probabilities and the transition matrix, corrected by a clean set."""

from dataclasses import replace

import numpy as np

from labelproof.io.dataset import UNLABELLED
from labelproof.labels.annotations import Annotations
from labelproof.labels.answers import fit_answer_model
from labelproof.labels.inputs import Inputs
from labelproof.labels.judge import LabelPosterior
from labelproof.labels.posterior import bayes, joint_counts, likelihood

EM_STEPS = 20


def corrected_probs(
    probs: np.ndarray, answers: np.ndarray, vectors: np.ndarray | None, rows: np.ndarray
) -> np.ndarray:
    """The answer model without labels or votes, fitted on `rows`, which are a random sample."""
    unlabelled = replace(Annotations.unchecked(np.full(len(probs), UNLABELLED)), answers=answers)
    return fit_answer_model(probs, unlabelled, vectors, rows, np.zeros(len(rows), bool)).posterior()


def with_clean_rows(judged: LabelPosterior, inputs: Inputs, rows: np.ndarray) -> LabelPosterior:
    """The posterior once `rows`, which have an answer and no label, have corrected the scores.

    They show nothing of the labels, so EM then fits the transition matrix to the other rows.
    """
    if not len(rows) or judged.stack is None:
        return judged
    before, given = judged.class_probs(slice(None)), inputs.annotations.given
    probs = corrected_probs(before, inputs.annotations.answers, inputs.sketch, rows) + 1e-30
    if inputs.annotations.votes is not None:
        return replace(judged, posterior=bayes(probs / before, judged.posterior), probs=probs)
    transition, y = 0.9 * judged.transition + 0.1 / inputs.n_classes, inputs.training_labels
    for _ in range(EM_STEPS):
        counts = joint_counts(bayes(probs, likelihood(transition, y)), y) + judged.transition
        transition = counts / counts.sum(axis=1, keepdims=True)
    posterior = bayes(probs, likelihood(transition, given))
    return replace(judged, posterior=posterior, transition=transition, probs=probs)
