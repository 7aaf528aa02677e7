"""From class probabilities and given labels to each row's posterior over its true class."""

import numpy as np


def label_posterior(probs: np.ndarray, y: np.ndarray, verified: np.ndarray) -> np.ndarray:
    """Posterior (n, K), by EM over the class-to-class noise matrix.

    `probs` (n, K) must come from a model that has not memorised these labels.
    """
    given = np.eye(probs.shape[1])[y]
    posterior = probs
    for _ in range(30):
        counts = posterior.T @ given + 1e-3
        posterior = probs * (counts / counts.sum(axis=1, keepdims=True)).T[y] + 1e-12 * given
        posterior /= posterior.sum(axis=1, keepdims=True)
        posterior[verified] = given[verified]
    return posterior
