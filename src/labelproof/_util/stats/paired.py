"""Paired comparisons over seeds: a bootstrap interval, Wilcoxon's test and Holm's correction."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

RESAMPLES = 10_000


def resampled_means(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """Means of bootstrap resamples of the rows of `values` (n, ...), shape (RESAMPLES, ...)."""
    return np.tensordot(_resampling_weights(len(values), seed), values, axes=1)


@lru_cache(maxsize=2)
def _resampling_weights(n: int, seed: int) -> np.ndarray:
    draws = np.random.default_rng(seed).integers(n, size=(RESAMPLES, n))
    return np.array([np.bincount(rows, minlength=n) for rows in draws]) / n


def mean_interval(values: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean over rows, and the ends of its 95% percentile bootstrap interval."""
    low, high = np.quantile(resampled_means(values, seed), [0.025, 0.975], axis=0)
    return values.mean(axis=0), low, high


def wilcoxon_p(differences: np.ndarray) -> float:
    """The two-sided signed-rank test. Zeros are dropped, and nothing but zeros gives 1."""
    from scipy.stats import wilcoxon

    # Differences that are equal on paper differ in the last bit, which would break their ties.
    rounded = np.round(differences, 12)
    return float(wilcoxon(rounded[rounded != 0]).pvalue) if rounded.any() else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given. SciPy has only the FDR corrections."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)].tolist()
