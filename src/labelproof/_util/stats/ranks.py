"""Rank correlations across a few models."""

from functools import cache
from itertools import permutations
from typing import Any

import numpy as np
from scipy import stats

EXACT_BELOW = 10


def rank_correlations(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """Spearman's rho and Kendall's tau-b, with two-sided p-values: exact for under ten pairs."""
    reason = None
    if len(first) < 3:
        reason = "It needs at least three models."
    elif np.isnan(first).any() or np.isnan(second).any():
        reason = "One of the figures is undefined."
    elif not np.ptp(first) or not np.ptp(second):
        reason = "One of the figures is the same for every model."
    if reason:
        return dict.fromkeys(("spearman", "spearman_p", "kendall", "kendall_p")) | {
            "reason": reason
        }
    rho, tau = stats.spearmanr(first, second), stats.kendalltau(first, second)
    p_values = rho.pvalue, tau.pvalue
    if len(first) < EXACT_BELOW:
        ranks = stats.rankdata(first), stats.rankdata(second)
        nulls = _null_statistics(*(tuple(np.sort(one)) for one in ranks))
        seen = _statistics(ranks[0], ranks[1][None])
        p_values = tuple(np.mean(null >= one - 1e-9) for null, one in zip(nulls, seen, strict=True))
    return {
        "spearman": float(rho.statistic),
        "spearman_p": float(p_values[0]),
        "kendall": float(tau.statistic),
        "kendall_p": float(p_values[1]),
    }


@cache
def _null_statistics(
    first: tuple[float, ...], second: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """They depend on the ties alone, so a table of correlations mostly shares one enumeration."""
    return _statistics(np.array(first), np.array(list(permutations(second)), np.float32))


def _statistics(first: np.ndarray, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sizes of the numerators of rho and tau, whose denominators no permutation changes."""
    left, right = np.triu_indices(len(first), 1)
    concordance = np.sign(orders[:, left] - orders[:, right]) @ np.sign(first[left] - first[right])
    return np.abs(orders @ (first - first.mean())), np.abs(concordance)
