"""The dimension and drift of the features of correct predictions, mistakes and OOD rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelproof._util.blocks import unit
from labelproof._util.neighbors.search import nearest_others
from labelproof.auditing.metrics.predictions import Predictions

NEIGHBORS = 20
POOL_ROWS, DRAWN_ROWS, PLOTTED_ROWS = 10_000, 2000, 600  # the most of each group
RATIO_DRAWS, DIMENSION_DRAWS, SHUFFLES = 20, 3, 50


@dataclass(frozen=True, eq=False)
class Projection:
    """A sample of each group on the two principal axes, which hold `explained` of the variance."""

    points: dict[str, np.ndarray]
    explained: float


def describe_features(
    features: np.ndarray, predictions: Predictions, ood: Mapping[str, np.ndarray], seed: int
) -> tuple[dict[str, Any], Projection | None]:
    """audit.json's `geometry`, and a projection. `ood` holds the "far" and the "near" features."""
    rng = np.random.default_rng(seed)
    masks = {"correct": predictions.correct, "wrong": predictions.wrong}
    if not predictions.labelled.any():
        masks = {"test": ~predictions.labelled}
    rows = {name: _sample(np.flatnonzero(mask), POOL_ROWS, rng) for name, mask in masks.items()}
    groups = {name: features[positions] for name, positions in rows.items()}
    groups |= {kind: _sample(h, POOL_ROWS, rng) for kind, h in ood.items()}

    size = min([DRAWN_ROWS, *(len(h) for h in groups.values() if len(h) > NEIGHBORS)])
    predicted = predictions.predicted[np.concatenate(list(rows.values()))]
    summary: dict[str, Any] = {
        "rows_per_draw": size,
        "groups": {name: _dimensions(h, size, rng) for name, h in groups.items()},
        "drift": {kind: _drift(groups, predicted, kind, rng) for kind in ood},
    }
    shown = {name: h for name, h in groups.items() if name != "near" or "far" not in groups}
    return summary, project({name: _sample(h, PLOTTED_ROWS, rng) for name, h in shown.items()})


def participation_ratio(h: np.ndarray) -> float | None:
    """tr(S)² / ‖S‖², for the covariance S. None if all rows are the same."""
    if not np.ptp(h, axis=0).any():
        return None
    centred = h - h.mean(axis=0, dtype=np.float64)
    scatter = centred @ centred.T if len(h) < h.shape[1] else centred.T @ centred
    return float(np.trace(scatter) ** 2 / np.square(scatter).sum())


def intrinsic_dimension(h: np.ndarray) -> float | None:
    """Levina and Bickel's estimate. It needs over 20 distinct rows, at unequal distances."""
    h = np.array(list({row.tobytes(): row for row in h}.values()), np.float64)
    same = 1e-9 * np.median(np.linalg.norm(h, axis=1))
    while len(h) > NEIGHBORS:
        others = nearest_others(h, NEIGHBORS).positions
        # By subtraction, since the search's product loses the digits of small distances.
        distances = np.column_stack([np.linalg.norm(h[rows] - h, axis=1) for rows in others.T])
        repeats = ((distances <= same) & (others < np.arange(len(h))[:, None])).any(axis=1)
        if not repeats.any():
            distances.sort(axis=1)
            mean = np.log(distances[:, -1:] / distances[:, :-1]).mean()
            return float(1 / mean) if mean > 1e-9 else None
        h = h[~repeats]
    return None


def project(groups: Mapping[str, np.ndarray]) -> Projection | None:
    """PCA of the groups' features at length 1. None if they do not span a plane."""
    from sklearn.decomposition import PCA

    directions = {name: unit(h) for name, h in groups.items() if len(h)}
    stacked = np.concatenate(list(directions.values()))
    if stacked.shape[1] < 2 or stacked.var(axis=0).sum() < 1e-20:
        return None
    pca = PCA(2, random_state=0).fit(stacked)
    points = {name: pca.transform(h) for name, h in directions.items()}
    return Projection(points, float(pca.explained_variance_ratio_.sum()))


def _dimensions(h: np.ndarray, size: int, rng: np.random.Generator) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for measure, draws in (
        (participation_ratio, RATIO_DRAWS),
        (intrinsic_dimension, DIMENSION_DRAWS),
    ):
        draws = 0 if len(h) <= NEIGHBORS else 1 if len(h) == size else draws
        values = [measure(_sample(h, size, rng)) for _ in range(draws)]
        defined = [value for value in values if value is not None]
        figures[measure.__name__] = float(np.mean(defined)) if defined else None
        if not defined:
            figures[f"{measure.__name__}_reason"] = f"It needs more than {NEIGHBORS} distinct rows."
    return figures


def _drift(
    groups: Mapping[str, np.ndarray], predicted: np.ndarray, kind: str, rng: np.random.Generator
) -> dict[str, Any]:
    """The cosine between the directions from correct rows to mistakes and to OOD rows."""
    if len(groups.get("correct", ())) < 2 or not len(groups["wrong"]):
        reason = "It needs both correct and wrong predictions."
        return {"cosine": None, "baseline": None, "baseline_interval": None, "reason": reason}
    directions = unit(np.concatenate([groups["correct"], groups["wrong"]]))
    ood_mean = unit(groups[kind]).mean(axis=0)

    def mean(rows: np.ndarray) -> np.ndarray:
        return np.bincount(rows, minlength=len(directions)) @ directions / len(rows)

    def cosine(wrong: np.ndarray) -> float:
        # Each direction starts from its own half, since shared noise would inflate the cosine.
        first, second = map(mean, np.array_split(rng.permutation(np.flatnonzero(~wrong)), 2))
        return float(unit(mean(np.flatnonzero(wrong)) - first) @ unit(ood_mean - second))

    # The first labelling is the real one. The others shuffle it within each predicted class.
    wrong = np.arange(len(predicted)) >= len(groups["correct"])
    labellings = np.tile(wrong, (1 + SHUFFLES, 1))
    for shuffled in labellings[1:]:
        shuffled[np.lexsort([rng.random(len(wrong)), predicted])] = wrong[np.argsort(predicted)]
    observed, *baseline = map(cosine, labellings)
    return {
        "cosine": observed,
        "baseline": float(np.mean(baseline)),
        "baseline_interval": np.quantile(baseline, [0.025, 0.975]).tolist(),
    }


def _sample(values: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return values if len(values) <= most else values[rng.choice(len(values), most, replace=False)]
