"""How well a score tells OOD rows from in-distribution rows. Scores come sorted, in float64."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelproof._util.stats import intervals
from labelproof._util.stats.intervals import DRAWS, Estimate

FIGURES = ("auroc", "fpr95", "fpr95_ood_positive", "aupr_in", "aupr_out")


def half_wins(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Twice the number of sorted `others` below each value, with a tie counted once."""
    return others.searchsorted(values, "left") + others.searchsorted(values, "right")


def auroc(inside: np.ndarray, *outside: np.ndarray) -> Estimate:
    """The mean AUROC over OOD sets, with DeLong's interval. The sets share the rows `inside`."""
    areas, variance, beaten = [], 0.0, np.zeros(len(inside))
    for ood in outside:
        wins = half_wins(ood, inside)
        areas.append(int(wins.sum()) / (2 * len(inside) * len(ood)))
        variance += intervals.variance_of_mean(wins / (2 * len(inside)))
        beaten += half_wins(inside, ood) / (2 * len(ood))
    variance += intervals.variance_of_mean(beaten)
    return intervals.normal(float(np.mean(areas)), variance / len(outside) ** 2, 0, 1)


def rank95(n: int) -> int:
    """⌈0.95 n⌉, in integers."""
    return -(-19 * n // 20)


def fpr95(inside: np.ndarray, *outside: np.ndarray, seed: int | None = None) -> Estimate:
    """The mean share of OOD rows let through by the threshold that keeps 95% of `inside`."""
    k = rank95(len(inside))
    value = np.mean([ood.searchsorted(inside[k - 1], "right") / len(ood) for ood in outside])
    if seed is None:
        return Estimate(float(value))
    rng = np.random.default_rng(seed)
    limits = intervals.order_statistic_draws(inside, k, rng)
    draws = [
        intervals.share_draws(ood.searchsorted(limits, "right"), len(ood), rng.normal(size=DRAWS))
        for ood in outside
    ]
    return intervals.from_draws(float(value), np.mean(draws, axis=0))


def fpr95_ood_positive(
    inside: np.ndarray, *outside: np.ndarray, seed: int | None = None
) -> Estimate:
    """The mean share of `inside` lost to the threshold that catches 95% of an OOD set."""
    n = len(inside)
    ranked = [(ood, len(ood) + 1 - rank95(len(ood))) for ood in outside]
    value = float(np.mean([(n - inside.searchsorted(ood[k - 1])) / n for ood, k in ranked]))
    if seed is None:
        return Estimate(value)
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=DRAWS)  # one for all sets, since they share the rows inside
    limits = np.array([intervals.order_statistic_draws(ood, k, rng) for ood, k in ranked])
    draws = intervals.share_draws(n - inside.searchsorted(limits), n, noise)
    return intervals.from_draws(value, draws.mean(axis=0))


def average_precision(negatives: np.ndarray, positives: np.ndarray) -> float:
    """The mean, over the positives, of the precision of flagging all that score as high."""
    hits = len(positives) - positives.searchsorted(positives)
    return float(np.mean(hits / (hits + len(negatives) - negatives.searchsorted(positives))))


def detection_figures(
    inside: np.ndarray, outside: Sequence[np.ndarray], seed: int | None
) -> dict[str, Any]:
    """The fields of one OOD set, or of the mean over several. No seed, no bootstrap."""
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
    return {
        **dict.fromkeys([*FIGURES, "aupr_in_chance", "aupr_out_chance"]),
        **dict.fromkeys(f"{name}_interval" for name in FIGURES[:3]),
        "reason": reason,
    }
