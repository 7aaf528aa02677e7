"""Simulated label noise: each row's difficulty, its flip rate, and an annotator who errs so."""

import numpy as np
from scipy.optimize import bisect
from sklearn.decomposition import PCA
from sklearn.tree import DecisionTreeClassifier

from labelproof._util.seeds import stream
from labelproof.active.opinions import MOST_OPINIONS
from labelproof.active.strategies.baselines import closeness
from labelproof.experiments.study.split import Split

# A forest on hundreds of columns takes minutes, so it gets their principal components instead.
_MOST_COLUMNS, _COMPONENTS = 128, 32


def difficulty(split: Split, trees: int, rows_per_tree: int, folds: int) -> np.ndarray:
    """One minus the gap between a random forest's top two votes, out of bag or else out of fold.

    Each tree is dropped once it has voted: with many classes, whole forests would fill memory.
    """
    x, rng, everyone = split.x, stream(split.seed, "forest"), np.arange(len(split.y))
    if x.shape[1] > _MOST_COLUMNS:
        x = PCA(min(_COMPONENTS, len(x)), random_state=0).fit_transform(x)
    votes = np.zeros((len(x), split.classes))
    for fold in np.repeat(range(folds or 1), trees):
        training = everyone[everyone % folds != fold] if folds else everyone
        drawn = rng.choice(training, min(rows_per_tree, len(training)))
        bag, counts = np.unique(drawn, return_counts=True)
        tree = DecisionTreeClassifier(max_features="sqrt", random_state=int(rng.integers(2**31)))
        tree.fit(x[bag], split.y[bag], counts)
        unseen = np.delete(everyone, training if folds else bag)
        votes[unseen[:, None], tree.classes_] += tree.predict_proba(x)[unseen]
    return closeness((votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)).T)


def difficulty_rates(
    difficulty: np.ndarray, rate: float, steepness: float, cap: float
) -> np.ndarray:
    """η = min(cap, c · exp(steepness · d)), with c such that η averages `rate` over the pool."""
    curve = np.exp(steepness * difficulty)

    def excess(log_c: float) -> float:
        return float(np.minimum(cap, np.exp(log_c) * curve).mean() - rate)

    log_c = bisect(excess, np.log(rate) - steepness - 1, 0, xtol=1e-9)
    return np.minimum(cap, np.exp(log_c) * curve)


class Oracle:
    """Opinion k on a row is wrong if its uniform draw is under the row's η.

    A wrong opinion is any other class, equally likely. Oracles with the same `draws` share both
    the draw and the wrong class, so conditions differ in η alone. Opinions are independent.
    """

    def __init__(self, split: Split, draws: object = "shared") -> None:
        rng, shape = stream(split.seed, "noise", draws), (len(split.y), MOST_OPINIONS)
        self._y, self._uniform = split.y, rng.random(shape)
        self._wrong = (split.y[:, None] + rng.integers(1, split.classes, shape)) % split.classes

    def ask(self, rows: np.ndarray, earlier: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """A label for each of `rows`, which has had `earlier` opinions. `rates` is the pool's η."""
        flipped = self._uniform[rows, earlier] < rates[rows]
        return np.where(flipped, self._wrong[rows, earlier], self._y[rows])
