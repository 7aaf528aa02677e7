"""AUROC, FPR95 and average precision of a score, for OOD rows against in-distribution (ID) rows.

Scores come sorted. That makes each metric a binary search, three to four times as fast as
scikit-learn's, and gives the terms that the intervals need.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelproof._util.stats.intervals import DRAWS, Estimate, normal, percentile, variance_of_mean

METRICS = ("auroc", "fpr95", "fpr95_ood_positive", "aupr_in", "aupr_out")


def placements(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The share of sorted `others` below each value, with a tie counted half (DeLong's terms)."""
    below = others.searchsorted(values, "left") + others.searchsorted(values, "right")
    return below / (2 * len(others))


def auroc(inside: np.ndarray, *outside: np.ndarray) -> Estimate:
    """The mean AUROC over OOD sets, with DeLong's interval. The sets share the rows `inside`."""
    wins = [placements(ood, inside) for ood in outside]
    losses = np.sum([placements(inside, ood) for ood in outside], axis=0)
    variance = sum(map(variance_of_mean, [*wins, losses])) / len(outside) ** 2
    # Rounded, so that equal areas are tied whatever the order of their sums.
    return normal(np.mean([one.mean() for one in wins]).round(14), variance, 0, 1)


def rank95(n: int) -> int:
    """⌈0.95 n⌉, in integers."""
    return -(-19 * n // 20)


def fpr95(inside: np.ndarray, *outside: np.ndarray, seed: int) -> Estimate:
    """The mean share of OOD rows let through by the threshold that keeps 95% of `inside`."""
    rng, k = np.random.default_rng(seed), rank95(len(inside))
    value = np.mean([ood.searchsorted(inside[k - 1], "right") / len(ood) for ood in outside])
    limits = order_statistic_draws(inside, k, rng)
    draws = [
        share_draws(ood.searchsorted(limits, "right"), len(ood), rng.normal(size=DRAWS))
        for ood in outside
    ]
    return percentile(float(value), np.mean(draws, axis=0))


def fpr95_ood_positive(inside: np.ndarray, *outside: np.ndarray, seed: int) -> Estimate:
    """The mean share of `inside` lost to the threshold that catches 95% of an OOD set."""
    rng, n = np.random.default_rng(seed), len(inside)
    ranked = [(ood, len(ood) + 1 - rank95(len(ood))) for ood in outside]
    value = np.mean([(n - inside.searchsorted(ood[k - 1])) / n for ood, k in ranked])
    noise = rng.normal(size=DRAWS)  # one for all sets, since they share the rows inside
    limits = np.array([order_statistic_draws(ood, k, rng) for ood, k in ranked])
    draws = share_draws(n - inside.searchsorted(limits), n, noise)
    return percentile(float(value), draws.mean(axis=0))


def order_statistic_draws(ordered: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """The k-th smallest of bootstrap samples, without drawing them: its quantile is Beta."""
    n = len(ordered)
    return ordered[np.minimum((n * rng.beta(k, n + 1 - k, DRAWS)).astype(int), n - 1)]


def share_draws(counts: np.ndarray, total: int, noise: np.ndarray) -> np.ndarray:
    """Shares moved by standard normal `noise` on the arcsine scale, where even 0 and 1 can vary."""
    angle = np.arcsin(np.sqrt((counts + 3 / 8) / (total + 3 / 4)))
    return np.sin(np.clip(angle + noise / np.sqrt(4 * total + 2), 0, np.pi / 2)) ** 2


def average_precision(negatives: np.ndarray, positives: np.ndarray) -> float:
    """The mean, over the positives, of the precision of flagging all that score as high."""
    hits = len(positives) - positives.searchsorted(positives)
    return float(np.mean(hits / (hits + len(negatives) - negatives.searchsorted(positives))))


def detection_figures(
    inside: np.ndarray, outside: Sequence[np.ndarray], seed: int
) -> dict[str, Any]:
    """Every metric of one OOD set, or its mean over several."""
    flipped = -inside[::-1]
    return {
        **auroc(inside, *outside).fields("auroc"),
        **fpr95(inside, *outside, seed=seed).fields("fpr95"),
        **fpr95_ood_positive(inside, *outside, seed=seed).fields("fpr95_ood_positive"),
        "aupr_in": float(np.mean([average_precision(-ood[::-1], flipped) for ood in outside])),
        "aupr_out": float(np.mean([average_precision(inside, ood) for ood in outside])),
        "aupr_in_chance": float(np.mean([len(inside) / (len(inside) + len(o)) for o in outside])),
        "aupr_out_chance": float(np.mean([len(o) / (len(inside) + len(o)) for o in outside])),
    }


def no_detection_figures(reason: str) -> dict[str, Any]:
    intervals = [f"{name}_interval" for name in METRICS[:3]]
    names = [*METRICS, "aupr_in_chance", "aupr_out_chance", *intervals]
    return dict.fromkeys(names) | {"reason": reason}
