"""The shape of the features of right answers, wrong answers and OOD rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelproof._util.blocks import row_blocks, squared_norms, unit
from labelproof._util.neighbors.search import nearest_others
from labelproof.auditing.metrics.answers import Answers

NEIGHBOURS = 20
MOST_ROWS = 2000  # of each group, in one draw
POOL_ROWS = 10_000  # of each group, to draw from
RATIO_DRAWS, DIMENSION_DRAWS, SHUFFLES = 20, 3, 50
PLOTTED_ROWS = 600


@dataclass(frozen=True, eq=False)
class Projection:
    """A sample of each group on the two principal axes, which hold `explained` of the variance."""

    points: dict[str, np.ndarray]
    explained: float


def describe_features(
    features: np.ndarray, answers: Answers, ood: Mapping[str, Sequence[np.ndarray]], seed: int
) -> tuple[dict[str, Any], Projection | None]:
    """`ood` holds the features of the "near" sets and of the "far" sets, where there are any."""
    rng = np.random.default_rng(seed)
    masks = {"correct": answers.correct, "wrong": answers.wrong}
    if not answers.labelled.any():
        masks = {"test": ~answers.labelled}
    rows = {name: _sample(np.flatnonzero(mask), POOL_ROWS, rng) for name, mask in masks.items()}
    groups = {name: features[positions] for name, positions in rows.items()}
    groups |= {kind: _pool(sets, rng) for kind, sets in ood.items()}

    size = min([MOST_ROWS, *(len(h) for h in groups.values() if len(h) > NEIGHBOURS)])
    summary: dict[str, Any] = {
        "rows_per_draw": size,
        "groups": {name: _dimensions(h, size, rng) for name, h in groups.items()},
        "drift": {kind: _drift(groups, rows, answers.predicted, kind, rng) for kind in ood},
    }
    shown = {name: h for name, h in groups.items() if name != "near" or "far" not in groups}
    return summary, project({name: _sample(h, PLOTTED_ROWS, rng) for name, h in shown.items()})


def participation_ratio(h: np.ndarray) -> float | None:
    """tr(S)² / ‖S‖², for the covariance S. None if all rows are the same."""
    centred = h - h.mean(axis=0, dtype=np.float64)
    if not np.ptp(h, axis=0).any():
        return None
    centred = (centred / np.abs(centred).max()).astype(np.float32)
    scatter = centred @ centred.T if len(h) < h.shape[1] else centred.T @ centred
    return float(np.trace(scatter, dtype=float) ** 2 / np.square(scatter, dtype=float).sum())


def intrinsic_dimension(h: np.ndarray) -> float | None:
    """Levina and Bickel's estimate. It needs over 20 distinct rows, at unequal distances."""
    h = h.astype(np.float64)
    same = 1e-9 * np.median(np.sqrt(squared_norms(h)))
    h = h[list({row.tobytes(): place for place, row in enumerate(h)}.values())]
    while len(h) > NEIGHBOURS:
        others, distances = _nearest_distances(h)
        repeats = ((distances <= same) & (others < np.arange(len(h))[:, None])).any(axis=1)
        if not repeats.any():
            distances.sort(axis=1)
            mean = np.log(distances[:, -1:] / distances[:, :-1]).mean()
            return float(1 / mean) if mean > 1e-9 else None
        h = h[~repeats]
    return None


def project(groups: Mapping[str, np.ndarray]) -> Projection | None:
    from scipy.linalg import eigh

    directions = {name: unit(h) for name, h in groups.items() if len(h)}
    stacked = np.concatenate(list(directions.values()))
    centre, d = stacked.mean(axis=0), stacked.shape[1]
    scatter = (stacked - centre).T @ (stacked - centre)
    if d < 2 or np.trace(scatter) < 1e-20:
        return None
    variances, axes = eigh(scatter, subset_by_index=(d - 2, d - 1))
    points = {name: (h - centre) @ axes[:, ::-1] for name, h in directions.items()}
    return Projection(points, float(variances.sum() / np.trace(scatter)))


def _nearest_distances(h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    others = nearest_others(h, NEIGHBOURS).positions
    # By subtraction, since the search's product loses the digits of small distances.
    squares = [squared_norms(h[others[rows]] - h[rows, None]) for rows in row_blocks(h, 16)]
    return others, np.sqrt(np.concatenate(squares))


def _dimensions(h: np.ndarray, size: int, rng: np.random.Generator) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for name, measure, draws in (
        ("participation_ratio", participation_ratio, RATIO_DRAWS),
        ("intrinsic_dimension", intrinsic_dimension, DIMENSION_DRAWS),
    ):
        draws = 0 if len(h) <= NEIGHBOURS else 1 if len(h) == size else draws
        values = [measure(_sample(h, size, rng)) for _ in range(draws)]
        defined = [value for value in values if value is not None]
        figures[name] = float(np.mean(defined)) if defined else None
        if not defined:
            figures[f"{name}_reason"] = f"It needs more than {NEIGHBOURS} distinct rows."
    return figures


def _drift(
    groups: Mapping[str, np.ndarray],
    rows: Mapping[str, np.ndarray],
    predicted: np.ndarray,
    kind: str,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The cosine between the ways from right answers to wrong ones and to OOD rows."""
    if len(groups.get("correct", ())) < 2 or not len(groups["wrong"]):
        reason = "It needs both right and wrong answers."
        return {"cosine": None, "baseline": None, "baseline_interval": None, "reason": reason}
    directions = unit(np.concatenate([groups["correct"], groups["wrong"]]))
    classes = predicted[np.concatenate([rows["correct"], rows["wrong"]])]
    wrong = np.arange(len(classes)) >= len(rows["correct"])
    target = unit(groups[kind]).mean(axis=0)

    labellings = [wrong]
    for _ in range(SHUFFLES):
        shuffled = np.empty_like(wrong)
        shuffled[np.lexsort([rng.random(len(wrong)), classes])] = wrong[np.argsort(classes)]
        labellings.append(shuffled)
    weights = np.array([_drift_weights(labelling, rng) for labelling in labellings])
    to_wrong, other_half = weights[:, 0] @ directions, weights[:, 1] @ directions
    cosines = np.vecdot(unit(to_wrong), unit(target - other_half))
    return {
        "cosine": float(cosines[0]),
        "baseline": float(cosines[1:].mean()),
        "baseline_interval": np.quantile(cosines[1:], [0.025, 0.975]).tolist(),
    }


def _drift_weights(wrong: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Weights on rows for: the wrong mean less one half's mean, and the other half's mean."""
    first, second = np.array_split(rng.permutation(np.flatnonzero(~wrong)), 2)
    weights = np.stack([wrong / wrong.sum(), np.zeros(len(wrong))])
    weights[0, first], weights[1, second] = -1 / len(first), 1 / len(second)
    return weights


def _sample(values: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return values if len(values) <= most else values[rng.choice(len(values), most, replace=False)]


def _pool(sets: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    share = POOL_ROWS / sum(map(len, sets))
    return np.concatenate([_sample(h, int(np.ceil(share * len(h))), rng) for h in sets])
