"""Trees, for tables: a forest, and gradient boosting."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from labelproof._util.progress import track
from labelproof.labels.scorers.folds import TrainingSplit

if TYPE_CHECKING:
    from lightgbm import Booster

IN_BAG = 0.63
# The most rounds and the learning rate: for a pilot, for scoring, and for a model's own trees.
PILOT, QUICK, THOROUGH, PATIENCE = (10, 0.2), (80, 0.2), (300, 0.12), 8
MOST_ROWS_BY_TREES, MOST_WATCHED_ROWS = 400_000, 20_000  # rows × trees in a round


def forest_scores(split: TrainingSplit) -> np.ndarray:
    """Log probabilities from the extremely randomised trees that did not draw the row's group."""
    from sklearn.tree import ExtraTreeClassifier

    x, y, random = np.require(split.x, np.float32, "C"), split.y, split.random()
    votes = np.full((len(y), split.n_classes), 1e-6, np.float32)
    for _ in range(split.constants.forest_trees):
        drawn = (random.random(split.groups.max() + 1) < IN_BAG)[split.groups]
        inside, outside = split.labelled[drawn[split.labelled]], np.flatnonzero(~drawn)
        if len(inside) and len(outside):
            tree = ExtraTreeClassifier(
                min_samples_leaf=3,
                max_features=min(0.4, 3 / np.sqrt(x.shape[1])),
                random_state=random.integers(2**31),
            ).fit(x[inside], y[inside], check_input=False)
            votes[np.ix_(outside, tree.classes_)] += tree.predict_proba(x[outside], False)
    return np.log(votes / votes.sum(axis=1, keepdims=True) + 0.01)


@dataclass(frozen=True, eq=False)
class Boosted:
    """`scores` (n, K) has each row's logits from the member that did not train on its fold."""

    members: list["Booster"]
    scores: np.ndarray
    folds: np.ndarray

    def take(self, rows: np.ndarray) -> "Boosted":
        return Boosted(self.members, self.scores[rows], self.folds[rows])


def boost(split: TrainingSplit, weights: np.ndarray | None = None) -> Boosted:
    count = 5 if split.thorough and min(len(split.labelled), _most_rows(split)) < 10_000 else 3
    folds, members = split.folds(count), []
    scores = np.zeros((len(split.x), split.n_classes), np.float32)
    boosters = _boosters(split, folds, THOROUGH if split.thorough else QUICK, weights)
    for fold in track(range(count), "Boosting folds"):
        members.append(next(boosters))
        scores[folds == fold] = _logits(members[-1], split.x[folds == fold])
    return Boosted(members, scores, folds)


def boost_briefly(split: TrainingSplit) -> tuple[np.ndarray, np.ndarray]:
    """A third of the labelled rows, and their logits after a few rounds on the others."""
    folds = split.folds(3)
    rows = split.labelled[folds[split.labelled] == 0]
    return rows, _logits(next(_boosters(split, folds, PILOT)), split.x[rows])


def trees_per_round(split: TrainingSplit) -> int:
    return 1 if split.n_classes == 2 else split.n_classes


def _most_rows(split: TrainingSplit) -> int:
    return MOST_ROWS_BY_TREES // trees_per_round(split)


def _boosters(
    split: TrainingSplit,
    folds: np.ndarray,
    pace: tuple[int, float],
    weights: np.ndarray | None = None,
) -> Iterator["Booster"]:
    """For each fold in turn, the trees that trained on the others."""
    import lightgbm

    rows = np.sort(split.labelled[: _most_rows(split)])
    (rounds, rate), by_tree = pace, float(np.clip(50 / split.x.shape[1], 0.5, 1))
    settings = {
        "objective": "binary" if split.n_classes == 2 else "multiclass",
        "num_class": trees_per_round(split),
        "learning_rate": rate,
        "num_leaves": int(np.clip(len(rows) // 200, 6, 31)),
        "feature_fraction": by_tree,  # which saves time on a wide table, as the next does not
        "feature_fraction_bynode": 0.5 / by_tree,
        "lambda_l2": 5.0,
        "max_delta_step": 2.0,
        "max_bin": 127 if split.thorough else 63,
        "use_missing": False,
        "seed": split.seed % 2**31,
        "deterministic": True,
        "force_row_wise": True,
        "verbosity": -1,
    }
    weight = None if weights is None else weights[rows]
    whole = lightgbm.Dataset(split.x[rows], split.y[rows], weight=weight, params=settings)
    for fold in range(folds.max() + 1):
        inside = folds[rows] != fold
        watched = split.random().permutation(np.flatnonzero(~inside))[:MOST_WATCHED_ROWS]
        # Stopping on the fold's own labels keeps the trees from memorising wrong ones.
        yield lightgbm.train(
            settings,
            whole.subset(np.flatnonzero(inside).tolist()),
            rounds,
            valid_sets=[whole.subset(watched.tolist())],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False, min_delta=1e-4)],
        )


def _logits(booster: "Booster", x: np.ndarray) -> np.ndarray:
    logits = np.asarray(booster.predict(x, raw_score=True), np.float32)
    return logits if logits.ndim == 2 else np.column_stack([0 * logits, logits])
