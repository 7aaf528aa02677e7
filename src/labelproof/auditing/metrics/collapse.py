"""Do the model's mistakes look like novelty? Five groups of rows, and three summaries."""

from typing import Any

import numpy as np

from labelproof._util.stats import intervals
from labelproof._util.stats.intervals import DRAWS, Estimate, undefined
from labelproof.auditing.metrics.answers import NO_LABELS, Answers
from labelproof.auditing.metrics.detection import auroc, half_wins

FEW_ROWS = 30
GROUPS = {
    "correct_high": "right and more confident",
    "correct_low": "right and less confident",
    "wrong_high": "wrong and more confident",
    "wrong_low": "wrong and less confident",
}
WEAKEST_AUROC = 0.55  # at or below this there is no separation for mistakes to lose


def confident(answers: Answers) -> np.ndarray:
    """Rows at or above the median confidence of all test rows. Ties go high."""
    middle = (len(answers.doubt) - 1) // 2
    return answers.doubt <= np.partition(answers.doubt, middle)[middle]


def group_masks(answers: Answers) -> dict[str, np.ndarray]:
    high, correct, wrong = confident(answers), answers.correct, answers.wrong
    masks = correct & high, correct & ~high, wrong & high, wrong & ~high
    return dict(zip(GROUPS, masks, strict=True))


def group_auroc(group: np.ndarray, ood: np.ndarray) -> Estimate:
    """Against sorted OOD scores."""
    return auroc(np.sort(group), ood) if len(group) else undefined("The group has no rows.")


def why_no_diagnosis(answers: Answers, ood: np.ndarray, kind: str) -> str | None:
    if not len(ood):
        return f"No {kind} OOD set was given."
    return None if answers.labelled.any() else NO_LABELS


def wrong_auroc(answers: Answers, inside: np.ndarray, ood: np.ndarray, kind: str) -> Estimate:
    if reason := why_no_diagnosis(answers, ood, kind):
        return undefined(reason)
    if not answers.wrong.any():
        return undefined("The model made no mistakes on the test rows.")
    return group_auroc(inside[answers.wrong], ood)


def diagnose(
    answers: Answers, inside: np.ndarray, ood: np.ndarray, seed: int | None
) -> dict[str, Any]:
    """The diagnosis against the sorted, pooled scores `ood`. Some test row has a label."""
    n = int(answers.labelled.sum())
    correct, wrong = np.sort(inside[answers.correct]), np.sort(inside[answers.wrong])
    groups: dict[str, dict[str, Any]] = {}
    for name, mask in group_masks(answers).items():
        count = int(mask.sum())
        groups[name] = {
            "rows": count,
            **intervals.wilson(count, n).fields("share"),
            **group_auroc(inside[mask], ood).fields("auroc"),
        }
    if len(wrong):
        low_share = intervals.wilson(groups["wrong_low"]["rows"], len(wrong))
    else:
        low_share = undefined("There are no mistakes.")
    return {
        "groups": groups | {"ood": {"rows": len(ood)}},
        **group_auroc(correct, ood).fields("correct_auroc"),
        **group_auroc(wrong, ood).fields("wrong_auroc"),
        **low_share.fields("low_share_of_wrong"),
        **separation_lost(correct, wrong, ood).fields("r_collapse"),
        **overlap(wrong, ood).fields("c_score"),
        **collapsed_mass(wrong, ood, n, seed).fields("m_collapse"),
    }


def separation_lost(correct: np.ndarray, wrong: np.ndarray, ood: np.ndarray) -> Estimate:
    """R_collapse, with a delta-method interval: both of its AUROCs share the OOD rows."""
    if not len(correct) or not len(wrong):
        return undefined("It needs both right and wrong answers.")
    over_correct, over_wrong = (half_wins(ood, rows) / (2 * len(rows)) for rows in (correct, wrong))
    if over_correct.mean() <= WEAKEST_AUROC:
        return undefined("The score barely separates even the right answers from OOD rows.")
    margin = over_correct.mean() - 0.5
    kept = (over_wrong.mean() - 0.5) / margin
    variance = (
        intervals.variance_of_mean(over_wrong - kept * over_correct)
        + intervals.variance_of_mean(half_wins(wrong, ood) / (2 * len(ood)))
        + intervals.variance_of_mean(kept * half_wins(correct, ood) / (2 * len(ood)))
    )
    return intervals.normal(1 - kept, variance / margin**2)


def overlap(wrong: np.ndarray, ood: np.ndarray) -> Estimate:
    """C_score. Its interval is that of the two shares at the best threshold."""
    if not len(wrong):
        return undefined("There are no mistakes.")
    kept = wrong.searchsorted(wrong, "right") / len(wrong)
    missed = ood.searchsorted(wrong, "right") / len(ood)
    best = np.argmax(kept - missed)
    variance = sum(intervals.variance_of_mean(scores <= wrong[best]) for scores in (wrong, ood))
    return intervals.normal(1 - (kept[best] - missed[best]), variance, 0, 1)


def collapsed_mass(wrong: np.ndarray, ood: np.ndarray, n: int, seed: int | None) -> Estimate:
    """M_collapse: the share of n rows that are wrong and as novel as the median OOD row."""
    middle = (len(ood) + 1) // 2
    value = (len(wrong) - wrong.searchsorted(ood[middle - 1])) / n
    if seed is None:
        return Estimate(value)
    rng = np.random.default_rng(seed)
    counts = len(wrong) - wrong.searchsorted(intervals.order_statistic_draws(ood, middle, rng))
    return intervals.from_draws(value, intervals.share_draws(counts, n, rng.normal(size=DRAWS)))
