"""The numbers behind the figures about labels, which the page draws as plain HTML."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelproof.io.dataset import Label
from labelproof.labels.issues import LabelIssues

MOST_CLASSES, MIX_UPS_SHOWN, BINS = 12, 6, 20


def confusion(counts: np.ndarray, classes: Sequence[Label]) -> dict[str, Any]:
    """Each true class's shares of the labels. Of many classes, those most often mixed up."""
    wrong = counts.sum(axis=0) + counts.sum(axis=1) - 2 * np.diag(counts)
    shown = np.sort(np.argsort(-wrong, kind="stable")[:MOST_CLASSES])
    shares = (counts[shown] / counts[shown].sum(axis=1, keepdims=True).clip(1e-12))[:, shown]
    names = [classes[number] for number in shown]
    return {"classes": names, "shares": shares.tolist(), "whole": len(shown) == len(classes)}


def mix_ups(counts: np.ndarray, classes: Sequence[Label]) -> list[dict[str, Any]]:
    wrong = counts - np.diag(np.diag(counts))
    largest = np.unravel_index(np.argsort(-wrong, axis=None)[:MIX_UPS_SHOWN], wrong.shape)
    return [
        {
            "true": classes[true],
            "given": classes[given],
            "rows": round(wrong[true, given]),
            "share": wrong[true, given] / counts[true].sum(),
        }
        for true, given in zip(*largest, strict=True)
        if wrong[true, given] >= 1
    ]


def doubt_bars(found: LabelIssues) -> list[dict[str, Any]]:
    """Heights follow the square root, or the sure rows would flatten all others."""
    bins = (found.p_wrong[found.annotations.unreviewed] * BINS).astype(int).clip(0, BINS - 1)
    rows = np.bincount(bins, minlength=BINS)
    suspects = np.bincount(bins, found.suspect[found.annotations.unreviewed], BINS)
    return [
        {
            "low": number / BINS,
            "high": (number + 1) / BINS,
            "rows": int(rows[number]),
            "height": float(np.sqrt(rows[number] / max(1, rows.max()))),
            "suspect": bool(suspects[number] > rows[number] / 2),
        }
        for number in range(BINS)
    ]
