"""Features, labels and groups for estimating label noise."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.io.layout import Layout
from labelproof.labels.annotations import Annotations
from labelproof.labels.confounders import Confounder, find_confounders, regrouped
from labelproof.labels.constants import CONSTANTS, Constants
from labelproof.labels.scorers.folds import TrainingSplit
from labelproof.labels.sketch import sketch
from labelproof.rows.groups import first_copies

COARSE_SIDE, IMAGES_AT_ONCE = 12, 256


@dataclass(frozen=True, eq=False)
class Inputs:
    """`x` holds encoded rows or uint8 images, if there are any features.

    `table` says that its columns mean something one by one, so that trees can use them. `copy_of`
    is each row's first copy, or -1. Rows that share a number in `groups` never score each other.
    The labels of `hidden` rows are judged, but train no scorer, and no scorer sees the
    `confounders`. `thorough` is as in `TrainingSplit`.
    """

    annotations: Annotations
    n_classes: int
    x: np.ndarray | None = None
    table: bool = False
    copy_of: np.ndarray | None = None
    groups: np.ndarray | None = None
    hidden: np.ndarray | None = None
    seed: int = 0
    constants: Constants = CONSTANTS
    thorough: bool = False
    confounders: tuple[Confounder, ...] = ()

    def without_confounders(self, data: Dataset, layout: Layout | None) -> "Inputs":
        """Look for them among the columns of `data`, which were encoded as `layout` says."""
        if layout is None or layout.source is None or not isinstance(data.x, pd.DataFrame):
            return self
        groups = (split := self.split()).groups
        for one in (found := find_confounders(data, split, layout.source)):
            groups = regrouped(groups, data.x[one.name]) if one.is_group else groups
        return replace(self, groups=groups, confounders=tuple(found))

    @cached_property
    def vectors(self) -> np.ndarray | None:
        return self.x if self.x is None or self.x.ndim == 2 else _coarse_pixels(self.x)

    @property
    def coarse(self) -> bool:
        """Whether `vectors` are images that were averaged down."""
        return self.x is not None and self.x.ndim > 2 and max(self.x.shape[1:3]) > COARSE_SIDE

    @cached_property
    def sketch(self) -> np.ndarray | None:
        return sketch(self.vectors)

    @cached_property
    def clean(self) -> np.ndarray:
        """The hidden rows that have an answer and no label: they teach as checked rows alone."""
        hidden = False if self.hidden is None else self.hidden
        return hidden & self.annotations.checked & (self.annotations.given == UNLABELLED)

    @cached_property
    def first_copy(self) -> np.ndarray:
        return first_copies(self.copy_of, len(self.annotations.given))

    @cached_property
    def training_labels(self) -> np.ndarray:
        """The labels as first given, and once for each set of copies."""
        annotations = self.annotations
        y = np.where(annotations.given == UNLABELLED, annotations.answers, annotations.given)
        y[annotations.dropped] = UNLABELLED
        if self.hidden is not None:
            y[self.hidden] = UNLABELLED
        if self.copy_of is not None and (self.copy_of >= 0).any():
            y[pd.Index(self.first_copy * (self.n_classes + 1) + y).duplicated()] = UNLABELLED
        return y

    def split(self, y: np.ndarray | None = None) -> TrainingSplit:
        """The scorers' data, with `y` in place of the training labels."""
        assert self.vectors is not None
        y = self.training_labels if y is None else y
        groups = self.first_copy if self.groups is None else self.groups
        x = self.vectors.copy() if self.confounders else self.vectors
        for confounder in self.confounders:
            x[:, confounder.dimensions] = 0
        return TrainingSplit(x, y, self.n_classes, groups, self.seed, self.constants, self.thorough)


def _coarse_pixels(images: np.ndarray) -> np.ndarray:
    """Each image, averaged down to a few hundred numbers."""
    down, across = (_averaging(side) for side in images.shape[1:3])
    blocks = [
        down @ np.moveaxis(images[at : at + IMAGES_AT_ONCE], 3, 1).astype(np.float32) @ across.T
        for at in range(0, len(images), IMAGES_AT_ONCE)
    ]
    return np.concatenate(blocks).reshape(len(images), -1) / 64 - 2


def _averaging(side: int) -> np.ndarray:
    size = min(side, COARSE_SIDE)
    inside = np.arange(side) * size // side == np.arange(size)[:, None]
    return (inside / inside.sum(axis=1, keepdims=True)).astype(np.float32)
