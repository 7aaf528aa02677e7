"""The transition matrix under a Gaussian mixture of the scores (Lawrence and Schölkopf, 2001).

People err most where classes meet, which passes for overlap in the flip rates. But the scores then
cluster more tightly than the labels bear out.
"""

import numpy as np
from scipy.special import expit, logsumexp

from labelproof.labels.posterior import bayes, joint_counts, likelihood
from labelproof.labels.stacking import softmax

EM_STEPS = 10


def mixture_transition(
    logits: np.ndarray, y: np.ndarray, flips: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """The matrix that EM finds, its probability against `flips` by BIC, and the clusters' overlap.

    That is the share of rows which the scores alone would put in the wrong cluster.
    """
    n, n_classes = logits.shape
    pairs, price = n_classes * (n_classes - 1), np.log(max(n / n_classes, 2)) / 2
    if pairs * price > n * np.log(n_classes):  # which is all that the labels could add
        return flips, 0.0, 1.0
    points = logits - logits.mean(axis=1, keepdims=True)
    points -= points.mean(axis=0)
    scatter = points.T.astype(np.float64) @ points

    def fit(
        classes: np.ndarray, transition: np.ndarray, free: bool
    ) -> tuple[np.ndarray, float, float]:
        for _ in range(EM_STEPS):
            sizes = classes.sum(axis=0, dtype=np.float64) + 1e-6
            means = classes.T @ points / sizes[:, None]
            within = (scatter - (means.T * sizes) @ means) / n
            within += (1e-4 * np.trace(scatter) / points.size + 1e-9) * np.eye(n_classes)
            slopes = np.linalg.solve(within, means.T)
            offsets = np.log(sizes / n) - np.vecdot(means, slopes.T) / 2
            alone = points @ slopes.astype(np.float32) + offsets.astype(np.float32)
            joint = alone + np.log(likelihood(transition, y) + 1e-30)
            classes = softmax(joint, axis=1)
            if free:
                counts = joint_counts(classes, y) + 1e-3 * flips
                transition = counts / counts.sum(axis=1, keepdims=True)
        spread = np.trace(np.linalg.solve(within, scatter)) + n * np.linalg.slogdet(within)[1]
        overlap = 1 - float(softmax(alone, axis=1).max(axis=1).mean())
        return transition, logsumexp(joint, axis=1).sum(dtype=np.float64) - spread / 2, overlap

    probs = softmax(logits, axis=1)
    # EM cannot move a rate away from 0, so it starts off the given matrix.
    transition, fitted, overlap = fit(probs, 0.9 * flips + 0.1 / n_classes, free=True)
    fixed = fit(bayes(probs, likelihood(flips, y)), flips, free=False)[1]
    # Where few rates rise by a row or more, naming those costs less than stating them all.
    raised = np.sum((transition - flips) * probs.sum(axis=0)[:, None] >= 1)
    penalty = min(pairs * price, max(1, raised) * (price + np.log(pairs)))
    return transition, float(expit(fitted - fixed - penalty)), overlap
