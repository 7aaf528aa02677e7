"""Uncertainty collapse: how far a model's mistakes score like OOD rows. OOD scores come sorted."""

from typing import Any

import numpy as np

from labelproof._util.stats import intervals
from labelproof._util.stats.intervals import Estimate, normal, undefined, variance_of_mean, wilson
from labelproof.auditing.metrics import detection
from labelproof.auditing.metrics.detection import auroc, placements
from labelproof.auditing.metrics.predictions import Predictions

FEW_ROWS = 30
GROUPS = {
    "correct_high": "correct, high confidence",
    "correct_low": "correct, low confidence",
    "wrong_high": "wrong, high confidence",
    "wrong_low": "wrong, low confidence",
}
WEAKEST_AUROC = 0.55  # at or below this there is no separation for mistakes to lose
NO_MISTAKES = "The model made no mistakes on the test rows."


def high_confidence(predictions: Predictions) -> np.ndarray:
    """Mask of the rows at or above the median confidence of all test rows. Ties go high."""
    return predictions.uncertainty <= np.quantile(predictions.uncertainty, 0.5, method="lower")


def group_masks(predictions: Predictions) -> dict[str, np.ndarray]:
    high, correct, wrong = high_confidence(predictions), predictions.correct, predictions.wrong
    masks = correct & high, correct & ~high, wrong & high, wrong & ~high
    return dict(zip(GROUPS, masks, strict=True))


def group_auroc(group: np.ndarray, ood: np.ndarray) -> Estimate:
    return auroc(np.sort(group), ood) if len(group) else undefined("The group has no rows.")


def diagnose(
    predictions: Predictions, inside: np.ndarray, ood: np.ndarray, seed: int
) -> dict[str, Any]:
    """The five groups and the three collapse metrics. Some test row must have a label."""
    n = int(predictions.labelled.sum())
    correct, wrong = np.sort(inside[predictions.correct]), np.sort(inside[predictions.wrong])
    groups: dict[str, dict[str, Any]] = {
        name: {
            "rows": int(mask.sum()),
            **wilson(int(mask.sum()), n).fields("share"),
            **group_auroc(inside[mask], ood).fields("auroc"),
        }
        for name, mask in group_masks(predictions).items()
    }
    low_share = overlap = undefined(NO_MISTAKES)
    if len(wrong):
        low_share, overlap = wilson(groups["wrong_low"]["rows"], len(wrong)), c_score(wrong, ood)
    return {
        "groups": groups | {"ood": {"rows": len(ood)}},
        **group_auroc(correct, ood).fields("correct_auroc"),
        **group_auroc(wrong, ood).fields("wrong_auroc"),
        **low_share.fields("low_share_of_wrong"),
        **r_collapse(correct, wrong, ood).fields("r_collapse"),
        **overlap.fields("c_score"),
        **m_collapse(wrong, ood, n, seed).fields("m_collapse"),
    }


def r_collapse(correct: np.ndarray, wrong: np.ndarray, ood: np.ndarray) -> Estimate:
    """The separation from OOD that mistakes lose, with a delta-method interval."""
    if not len(correct) or not len(wrong):
        return undefined("It needs both correct and wrong predictions.")
    over_correct, over_wrong = placements(ood, correct), placements(ood, wrong)
    if over_correct.mean() <= WEAKEST_AUROC:
        return undefined("The score barely separates even correct predictions from OOD rows.")
    margin = over_correct.mean() - 0.5
    kept = (over_wrong.mean() - 0.5) / margin
    variance = (
        variance_of_mean(over_wrong - kept * over_correct)
        + variance_of_mean(placements(wrong, ood))
        + variance_of_mean(kept * placements(correct, ood))
    )
    return normal(1 - kept, variance / margin**2)


def c_score(wrong: np.ndarray, ood: np.ndarray) -> Estimate:
    """One minus the one-sided Kolmogorov distance. The interval is that at the best threshold."""
    kept = wrong.searchsorted(wrong, "right") / len(wrong)
    missed = ood.searchsorted(wrong, "right") / len(ood)
    best = np.argmax(kept - missed)
    variance = sum(variance_of_mean(scores <= wrong[best]) for scores in (wrong, ood))
    return normal(1 - (kept[best] - missed[best]), variance, 0, 1)


def m_collapse(wrong: np.ndarray, ood: np.ndarray, n: int, seed: int) -> Estimate:
    """The share of n rows that are wrong and score as high as the median OOD row."""
    rng, middle = np.random.default_rng(seed), (len(ood) + 1) // 2
    value = (len(wrong) - wrong.searchsorted(ood[middle - 1])) / n
    counts = len(wrong) - wrong.searchsorted(detection.order_statistic_draws(ood, middle, rng))
    return intervals.percentile(
        value, detection.share_draws(counts, n, rng.normal(size=intervals.DRAWS))
    )
