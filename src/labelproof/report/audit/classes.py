"""An audit's per-class rows, and sentences for when accuracy misleads."""

from typing import Any

from labelproof.report.page import Summary, percent

SMALL_GAIN = 0.05
POOR_RECALL, RECALL_GAP = 0.5, 0.25
MAX_NAMED = 3


def class_rows(summary: Summary) -> list[dict[str, Any]]:
    """The classes that occur as a label or a prediction, the most surely missed first."""
    least = max(POOR_RECALL, (summary["accuracy"] or 0) - RECALL_GAP)
    rows = [
        {"name": name, "poor": bool(one["rows"]) and one["recall"] < least, **one}
        for name, one in summary["per_class"].items()
        if one["rows"] or one["precision"] is not None
    ]
    return sorted(rows, key=lambda one: (not one["poor"], (one["recall_interval"] or [2])[-1]))


def class_findings(summary: Summary) -> list[str]:
    rows = [one for one in class_rows(summary) if one["rows"]]
    if len(rows) < 2:
        return []
    largest, baseline = max(rows, key=lambda one: one["rows"])["name"], summary["majority_accuracy"]
    text = (
        f"Balanced accuracy: {percent(summary['balanced_accuracy'])}. Always predicting "
        f"{largest!r}, the largest class, has an accuracy of {percent(baseline)}."
    )
    if (gain := summary["accuracy"] - baseline) < min(SMALL_GAIN, (1 - baseline) / 2):
        text += f" The model {'barely beats' if gain > 0 else 'is no better than'} guessing."
    poor = [
        f"{one['name']!r} ({percent(one['recall'], 0)} of {one['rows']:,} rows)"
        for one in rows
        if one["poor"]
    ]
    rest = f" and {len(poor) - MAX_NAMED:,} more" if len(poor) > MAX_NAMED else ""
    return [text, f"Recall is poor for {', '.join(poor[:MAX_NAMED])}{rest}."] if poor else [text]
