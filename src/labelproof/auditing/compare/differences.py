"""One model against another on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from labelproof._util.stats import intervals
from labelproof._util.stats.intervals import Estimate
from labelproof.auditing.metrics.answers import Answers
from labelproof.auditing.metrics.detection import half_wins


@dataclass(frozen=True, eq=False)
class Placements:
    """DeLong's components of the mean AUROC over OOD sets: one for each row, in the rows' order."""

    inside: np.ndarray
    outside: list[np.ndarray]

    @classmethod
    def of(cls, inside: np.ndarray, sets: Sequence[np.ndarray]) -> "Placements":
        beaten = [1 - _share_below(inside, ood) for ood in sets]
        return cls(np.mean(beaten, axis=0), [_share_below(ood, inside) for ood in sets])

    @property
    def auroc(self) -> float:
        return float(self.inside.mean())

    def gain_over(self, before: "Placements") -> Estimate:
        pairs = zip(self.outside, before.outside, strict=True)
        variance = sum(intervals.variance_of_mean(new - old) for new, old in pairs)
        variance /= len(self.outside) ** 2
        variance += intervals.variance_of_mean(self.inside - before.inside)
        return intervals.normal(self.auroc - before.auroc, variance, -1, 1)


def drawn_gain(before: np.ndarray, after: np.ndarray) -> Estimate:
    """From paired draws, of which the first is the figure itself."""
    value, draws = after[0] - before[0], after[1:] - before[1:]
    if np.isnan(value):
        return intervals.undefined("The figure is undefined for one of the models.")
    if np.isnan(draws).mean() > 0.05:
        return Estimate(value, None, "The figure is undefined in too many bootstrap draws.")
    return intervals.from_draws(value, draws[~np.isnan(draws)])


def change(before: float | None, after: float | None, gain: Estimate) -> dict[str, Any]:
    ends = {"before": before, "after": after}
    defined = {
        key: None if one is None or np.isnan(one) else float(one) for key, one in ends.items()
    }
    return defined | gain.fields("difference")


def shared_errors(first: Answers, second: Answers) -> dict[str, Any]:
    """How many rows both get wrong, against what independent errors would give."""
    n = int(first.labelled.sum())
    counts = [int(first.wrong.sum()), int(second.wrong.sum())]
    shared = int((first.wrong & second.wrong).sum())
    chance = counts[0] * counts[1] / n
    figures: dict[str, Any] = {
        "errors": counts,
        "shared": shared,
        "chance": chance,
        "lift": shared / chance if chance else None,
        "adjusted_overlap": (shared - chance) / room if (room := min(counts) - chance) else None,
        "p_value": float(stats.hypergeom.sf(shared - 1, n, *counts)),
    }
    return figures if room else figures | {"reason": "A model is always right, or always wrong."}


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    order, shares = np.argsort(values), np.empty(len(values))
    shares[order] = half_wins(values[order], np.sort(others)) / (2 * len(others))
    return shares
