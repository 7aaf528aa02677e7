"""A scorer's training split, and its stratified group folds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labelproof.io.dataset import UNLABELLED
from labelproof.labels.constants import CONSTANTS, Constants


@dataclass(frozen=True, eq=False)
class TrainingSplit:
    """Vectors `x` (n, d) and the labels to learn from. Every row is scored, labelled or not.

    Copies and grouped rows share a number in `groups`, and never score each other.
    `thorough` gives boosting the time that a model's own trees deserve.
    """

    x: np.ndarray
    y: np.ndarray
    n_classes: int
    groups: np.ndarray
    seed: int
    constants: Constants = CONSTANTS
    thorough: bool = False

    @cached_property
    def labelled(self) -> np.ndarray:
        """The labelled rows, in random order."""
        return self.random().permutation(np.flatnonzero(self.y != UNLABELLED))

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def folds(self, count: int) -> np.ndarray:
        return assign_folds(self.y, count, self.seed, self.groups)

    def sample(self, size: int) -> "TrainingSplit":
        return self.take(self.labelled[:size])

    def take(self, rows: np.ndarray) -> "TrainingSplit":
        return replace(self, x=self.x[rows], y=self.y[rows], groups=self.groups[rows])


def assign_folds(
    y: np.ndarray, count: int, seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """Each row's fold. A group stays whole, and every class is spread evenly."""
    groups = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    labels = np.full(groups.max() + 1, UNLABELLED)
    np.maximum.at(labels, groups, y)
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    folds = np.empty(len(labels), np.int64)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % count
    return folds[groups]
