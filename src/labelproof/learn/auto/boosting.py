"""Gradient boosting, a model for each fold, so that every row has a held-out prediction."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from labelproof.core.progress import track
from labelproof.nets.trees import Trees


@dataclass(frozen=True, eq=False)
class Boosted:
    """`scores` (n, K) has each row's logits from the member that did not train on its fold."""

    members: list[Trees]
    scores: np.ndarray
    folds: np.ndarray


def assign_folds(y: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold, with every class spread evenly."""
    shuffled = np.random.default_rng(seed).permutation(len(y))
    folds = np.empty(len(y), np.int64)
    folds[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(y)) % count
    return folds


def boost(x: np.ndarray, y: np.ndarray, n_classes: int, seed: int) -> Boosted:
    count = 5 if len(y) < 50_000 else 3
    folds = assign_folds(y, count, seed)
    members, scores = [], np.empty((len(y), n_classes), np.float32)
    for fold in track(range(count), "Boosting folds"):
        inside = folds != fold
        # Stopping on the fold's own labels keeps the trees from memorising wrong ones.
        watched = np.flatnonzero(~inside & np.isin(y, y[inside]))
        watched = np.random.default_rng(seed).permutation(watched)[:20_000]
        booster = HistGradientBoostingClassifier(
            max_iter=300,
            max_features=0.5,
            l2_regularization=5.0,
            early_stopping=True,
            random_state=(seed + fold) % 2**32,
        ).fit(x[inside], y[inside], X_val=x[watched], y_val=y[watched])
        members.append(Trees.from_booster(booster, n_classes))
        scores[~inside] = members[-1](x[~inside])
    return Boosted(members, scores, folds)
