"""Arithmetic on probabilities (n, K) of each row's true class."""

import numpy as np
from scipy import sparse

from labelproof._util.blocks import row_blocks
from labelproof.io.dataset import UNLABELLED


def likelihood(transition: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The chance (n, K) of each row's label under each true class. No label says nothing."""
    return np.vstack([transition.T, np.ones(len(transition))], dtype=np.float32)[y]


def bayes(probs: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    joint = probs * evidence
    joint /= joint.sum(axis=1, keepdims=True)
    return joint


def joint_counts(posterior: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The expected number (K, K) of rows of each true class (down) with each label (across)."""
    labelled = np.flatnonzero(y >= 0)
    ones = np.ones(len(labelled), posterior.dtype)
    by_label = sparse.csr_array((ones, (y[labelled], labelled)), posterior.shape[::-1])
    return (by_label @ posterior).T.astype(np.float64)


def against(posterior: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probability of the classes other than `y`, and the likeliest of them."""
    total, best = np.empty(len(y)), np.empty(len(y), np.int64)
    for rows in row_blocks(posterior, 1024):
        # Summing the other classes keeps tiny values apart, where 1 - p would round them to 0.
        others, labelled = posterior[rows].copy(), np.flatnonzero(y[rows] != UNLABELLED)
        others[labelled, y[rows][labelled]] = 0
        total[rows], best[rows] = others.sum(axis=1), others.argmax(axis=1)
    return total.clip(0, 1), best


def set_p_wrong(posterior: np.ndarray, rows: np.ndarray, y: np.ndarray, wrong: np.ndarray) -> None:
    """Give the other classes of these labelled rows the total `wrong`, in their proportions."""
    posterior[rows, y[rows]] = 0
    scale = np.ones(len(posterior))
    scale[rows] = wrong / (posterior.sum(axis=1, dtype=np.float64)[rows] + 1e-37)
    posterior *= scale[:, None]
    posterior[rows, y[rows]] = 1 - wrong


def keep_labels(posterior: np.ndarray, y: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Make the `kept` rows certain of their label in `y`, in place."""
    posterior[kept] = 0
    posterior[kept, y[kept]] = 1
    return posterior
