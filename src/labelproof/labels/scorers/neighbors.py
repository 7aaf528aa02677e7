"""The labels of a row's nearest neighbours."""

import numpy as np

from labelproof._util.neighbors.search import nearest
from labelproof.labels.scorers.folds import TrainingSplit


def neighbour_votes(split: TrainingSplit) -> np.ndarray:
    """Each class's share among the nearest labelled rows of other folds, the nearest most."""
    folds = split.folds(split.constants.folds)
    votes = np.zeros((len(split.y), split.n_classes), np.float32)
    for fold in np.unique(folds):
        rows, bank = np.flatnonzero(folds == fold), split.labelled[folds[split.labelled] != fold]
        if count := min(split.constants.neighbours, len(bank)):
            labels = split.y[bank][nearest(split.x[rows], split.x[bank], count).positions]
            weights = 1 / np.arange(2, count + 2)
            for column, weight in zip(labels.T, weights / weights.sum(), strict=True):
                votes[rows, column] += weight
    return votes
