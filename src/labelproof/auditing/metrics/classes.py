"""What accuracy hides where some classes are rare: each class's precision and recall."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelproof._util.stats.intervals import Estimate, undefined, wilson
from labelproof.auditing.metrics.answers import NO_LABELS, Answers
from labelproof.io.dataset import Label


def class_figures(answers: Answers, classes: Sequence[Label]) -> dict[str, Any]:
    """`balanced_accuracy`, `majority_accuracy` and `per_class`, on the labelled rows."""
    y, predicted = answers.y[answers.labelled], answers.predicted[answers.labelled]
    rows, answered, right = (
        np.bincount(numbers, minlength=len(classes)).tolist()
        for numbers in (y, predicted, y[y == predicted])
    )
    recalls = _shares(right, rows, "No test row has this label.")
    precisions = _shares(right, answered, "The model gave this answer to no labelled row.")
    if len(y):
        balanced, majority = _mean(recalls), wilson(max(rows), len(y))
    else:
        balanced = majority = undefined(NO_LABELS)
    return {
        **balanced.fields("balanced_accuracy"),
        **majority.fields("majority_accuracy"),
        "per_class": {
            str(name): {"rows": count, **precision.fields("precision"), **recall.fields("recall")}
            for name, count, precision, recall in zip(
                classes, rows, precisions, recalls, strict=True
            )
        },
    }


def _shares(counts: list[int], totals: list[int], reason: str) -> list[Estimate]:
    return [
        wilson(count, total) if total else undefined(reason)
        for count, total in zip(counts, totals, strict=True)
    ]


def _mean(shares: list[Estimate]) -> Estimate:
    """Of the defined shares. Their reaches add in squares, so a recall of 0 or 1 still varies."""
    value, low, high = np.array([(one.value, *one.interval) for one in shares if one.interval]).T
    down, up = (np.linalg.norm(end - value) / len(value) for end in (low, high))
    return Estimate(value.mean(), (value.mean() - down, value.mean() + up))
