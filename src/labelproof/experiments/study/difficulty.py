"""How hard each pool row is for a random forest that did not train on it."""

import numpy as np

from labelproof._util.seeds import stream
from labelproof.active.strategies.baselines import closeness
from labelproof.experiments.study.setup import PoolAndTest

# A forest on hundreds of columns takes minutes, so it gets their principal components instead.
_MOST_COLUMNS, _COMPONENTS = 128, 32


def difficulty(split: PoolAndTest, trees: int, rows_per_tree: int, folds: int) -> np.ndarray:
    """One minus the gap between the top two votes: out of bag, or out of fold if `folds` > 0."""
    x, rng = _narrowed(split.x), stream(split.seed, "forest")
    votes = np.zeros((len(x), split.classes))
    everyone = np.arange(len(x))
    for fold in range(folds or 1):
        held = everyone % folds == fold if folds else np.zeros(len(x), bool)
        training = everyone[~held]
        for _ in range(trees):
            bag = np.bincount(rng.choice(training, min(rows_per_tree, len(training))), None, len(x))
            _vote(x, split.y, bag, held if folds else bag == 0, votes, rng)
    return closeness((votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)).T)


def _vote(
    x: np.ndarray,
    y: np.ndarray,
    bag: np.ndarray,
    judged: np.ndarray,
    votes: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Grow one of `RandomForestClassifier`'s trees and drop it, so that no forest fills memory."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier

    drawn, rows = np.flatnonzero(bag), np.flatnonzero(judged)
    tree = DecisionTreeClassifier(max_features="sqrt", random_state=int(rng.integers(2**31)))
    with config_context(skip_parameter_validation=True):
        tree.fit(x[drawn], y[drawn], bag[drawn], check_input=False)
    votes[rows[:, None], tree.classes_] += tree.predict_proba(x[rows], check_input=False)


def _narrowed(x: np.ndarray) -> np.ndarray:
    if x.shape[1] > _MOST_COLUMNS:
        from sklearn.decomposition import PCA

        x = PCA(min(_COMPONENTS, len(x)), random_state=0).fit_transform(x)
    return np.ascontiguousarray(x, np.float32)
