"""How far the review has come, and whether going on pays."""

from typing import Any

import numpy as np

from labelproof.io.dataset import UNLABELLED
from labelproof.labels.constants import CONSTANTS
from labelproof.review.session.queue import Queue

MOST_PAIRS = 8


def progress(queue: Queue) -> dict[str, Any]:
    ledger, given, picked = queue.ledger, queue.material.given, queue.material.picked
    labelled = ledger.answers != UNLABELLED
    changed = labelled & (given != UNLABELLED) & (ledger.answers != given)
    counted = {
        "answered": queue.answered,
        "changed": changed,
        "kept": labelled & (ledger.answers == given),
        "new": labelled & (given == UNLABELLED),
        "dropped": ledger.dropped,
        "picked": picked,
        "picks_answered": picked & queue.answered,
    }
    figures = {name: int(np.count_nonzero(mask)) for name, mask in counted.items()}
    return figures | {
        "astray": ledger.astray,
        "kinds": queue.counts(),
        "estimate": _estimate(queue),
    }


def _estimate(queue: Queue) -> dict[str, Any] | None:
    if queue.ranking is None:
        return None
    found, spots = queue.ranking.issues, queue.spots
    interval, labels = found.noise_interval, int(found.counted.sum())
    return {
        "left": round(found.errors_left),
        "interval": interval and [int(interval[0] * labels), int(np.ceil(interval[1] * labels))],
        "spot_checks": len(found.annotations.spot_checks),
        "first": len(spots.first),
        "first_done": spots.first_done,
        "opening": len(spots.opening()),
        "held_up_by": spots.skipped[:1].tolist(),
        "p_next": queue.p_next,
        "pays": queue.p_next >= CONSTANTS.least_suspect,
        "pairs": _pairs(queue),
    }


def _pairs(queue: Queue) -> list[tuple[str, str, int]]:
    """The commonest changes among the suspects that are left: each is a grid's worth of work."""
    assert queue.ranking is not None
    rows, names = np.flatnonzero(queue.kinds["suspects"]), queue.ledger.names
    codes = queue.material.given[rows] * len(names) + queue.ranking.alternative[rows]
    pairs, counts = np.unique(codes, return_counts=True)
    top = np.argsort(-counts, kind="stable")[:MOST_PAIRS]
    return [
        (names[pairs[at] // len(names)], names[pairs[at] % len(names)], int(counts[at]))
        for at in top
    ]
