import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from labelproof.labels.scorers.folds import TrainingSplit, assign_folds
from labelproof.labels.scorers.neighbors import neighbour_votes
from labelproof.labels.scorers.ridge import PENALTIES, kernel_ridge, linear_ridge
from labelproof.labels.scorers.trees import boost, forest_scores


def relabelled(scores, y):
    return softmax(3 * scores + 2 * np.eye(scores.shape[1])[y], axis=1).astype(np.float32)


SCORERS = {
    "linear": lambda split: linear_ridge(split).scores(),
    "kernel": lambda split: kernel_ridge(split).scores(),
    "self-trained": lambda split: linear_ridge(split).scores(relabelled),
    "neighbours": neighbour_votes,
    "forest": forest_scores,
    "boosting": lambda split: boost(split).scores,
}


def table(n, classes=3):
    x, y = make_classification(
        n, 8, n_informative=5, n_classes=classes, n_clusters_per_class=1, random_state=0
    )
    return x.astype(np.float32), y


def split_of(x, y, classes=3, units=None):
    return TrainingSplit(x, y, classes, np.arange(len(y)) if units is None else units, 0)


def test_the_ridge_equals_refitting_without_each_fold():
    x, y = table(600)
    split, unit = split_of(x, y), len(x) * (x.var(axis=0).sum() + 1) / 9
    folds = PredefinedSplit(split.folds(10))
    refits = [cross_val_predict(Ridge(p * unit), x, np.eye(3)[y], cv=folds) for p in PENALTIES]
    best = min(refits, key=lambda scores: np.mean((scores - np.eye(3)[y]) ** 2))
    assert SCORERS["linear"](split) == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("name", SCORERS)
@pytest.mark.parametrize("shape", [(300, 5), (90, 400)], ids=["long", "wide"])
@pytest.mark.parametrize("copies", [1, 3])
def test_no_scorer_sees_the_label_of_a_row_or_of_its_unit(name, shape, copies):
    random = np.random.default_rng(0)
    x, y = random.normal(size=shape).astype(np.float32), random.integers(3, size=shape[0])
    units = np.tile(np.arange(len(y)), copies)
    scores = SCORERS[name](split_of(x[units], y[units], units=units))
    assert np.mean(scores.argmax(axis=1) == y[units]) < 0.47


@pytest.mark.parametrize("name", SCORERS)
def test_unlabelled_rows_are_scored_too(name):
    x, y = table(400)
    scores = SCORERS[name](split_of(x, np.where(np.arange(400) < 200, y, -1), 4))
    assert np.mean(scores.argmax(axis=1)[200:] == y[200:]) > 0.7


def test_folds_keep_units_whole_and_spread_each_class():
    units = np.repeat(np.arange(60), 2)
    y = (units < 10).astype(int)
    folds = assign_folds(y, 5, 0, units)
    assert (folds[::2] == folds[1::2]).all()
    assert np.bincount(folds[y == 1]).tolist() == [4] * 5
