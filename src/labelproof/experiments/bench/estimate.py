"""A dry run: the cells of a grid, and roughly how long they will take on this machine."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import torch

from labelproof.experiments.bench.gridfile import Task, located
from labelproof.experiments.bench.materials import DataCache
from labelproof.experiments.bench.trials import IDENTITY, Trial
from labelproof.features.fit import fit_encoder, split_name
from labelproof.features.pixels import LARGEST_SIDE
from labelproof.features.scaling import spread_rows
from labelproof.io.dataset import Dataset
from labelproof.io.layout import Layout
from labelproof.io.named.catalogue import set_name
from labelproof.nn.device import pick_device
from labelproof.training.contract import Schedule, TrainingSet, learners
from labelproof.training.learners.ce import CrossEntropy

# A cell's time as a rough multiple of plain cross-entropy's, from the grids in benchmarks/.
_COSTS = {"ce": 1.0, "gce": 1.0, "gce+cl": 1.0, "mixup": 1.2, "auto": 2.0, "l2b": 2.0, "rrl": 3.0}
_OTHER_COST, _VMR_COST = 4.5, 1.15
_AFTER_SHARED_EPOCHS = 0.6
_SECONDS_AROUND_TRAINING = 0.5
_EMBEDDING_WIDTH = 384
_TIMED_SIDE, _TIMED_ROWS = 32, 2048
# So that a dry run downloads nothing: the rows and the side of each named training set.
_NAMED = {"cifar10": (50_000, 32), "animal10n": (50_000, 64), "food101n": (310_009, LARGEST_SIDE)}


@dataclass(frozen=True)
class _Size:
    """A training set as a net sees it."""

    rows: int
    shape: tuple[int, ...]

    def blank(self, rows: int) -> TrainingSet:
        """Random rows of this shape, in ten classes."""
        x = np.random.default_rng(0).integers(256, size=(rows, *self.shape), dtype=np.uint8)
        layout = Layout("images" if len(self.shape) == 3 else "embeddings")
        inputs = x if layout.kind == "images" else x.astype(np.float32) / 128 - 1
        return TrainingSet(inputs, np.arange(rows) % 10, 10, layout, np.zeros(rows, bool))


def forecast(
    trials: Sequence[Trial], taken: Sequence[float | None], cache: DataCache, device: str
) -> pd.DataFrame:
    """A row per cell, with `finished` and `seconds`. `taken` has the finished cells' own times."""
    sizes: dict[Task, _Size] = {}
    for trial in trials:
        with located(trial.block.place):
            sizes[trial.task] = sizes.get(trial.task) or _size(trial.task, cache)
    cells = pd.DataFrame([trial.identity for trial in trials], columns=IDENTITY)
    guess = pd.Series([_seconds(trial, sizes[trial.task], device) for trial in trials])
    guess[cells.duplicated([name for name in IDENTITY if name != "vmr"])] *= _AFTER_SHARED_EPOCHS
    measured = pd.Series(taken, dtype=float)
    # Finished cells correct the guess: those of the same data and learner, or learner, or any.
    error = measured / guess
    alike = error.groupby([cells.data, cells.learner]).transform("mean")
    alike = alike.fillna(error.groupby(cells.learner).transform("mean"))
    correction = alike.fillna(error.mean()).fillna(1)
    return cells.assign(finished=measured.notna(), seconds=measured.fillna(guess * correction))


def names_public_sets(task: Task) -> bool:
    sources = [task.data, task.test, *(source for _, source in (*task.near, *task.far))]
    return any(map(set_name, sources))


def _size(task: Task, cache: DataCache) -> _Size:
    name, side = split_name(task.encoder or "pixels")
    if public := set_name(task.data):
        rows, own_side = _NAMED.get(public, _NAMED["cifar10"])
        shape = (side or own_side, side or own_side, 3) if name == "pixels" else (_EMBEDDING_WIDTH,)
        return _Size(min(rows, task.rows or rows), shape)
    data = cache.training(task)
    pretrained = name not in ("pixels", "tfidf")
    return _Size(len(data), (_EMBEDDING_WIDTH,) if pretrained else _shape(data, task.encoder))


def _shape(data: Dataset, encoder: str | None) -> tuple[int, ...]:
    sample = data.take(spread_rows(len(data), 500 if data.kind == "table" else 8))
    return fit_encoder(sample, encoder)(sample).shape[1:]


def _seconds(trial: Trial, size: _Size, device: str) -> float:
    learner, recipe = learners[trial.learner](), trial.recipe
    schedule = learner if hasattr(learner, "default_epochs") else CrossEntropy()
    epochs = recipe.epochs or (
        schedule.paper_epochs if recipe.preset else schedule.default_epochs(_labels_only(size))  # type: ignore[attr-defined]
    )
    net = recipe.net or (CrossEntropy.paper_net if recipe.preset and len(size.shape) == 3 else None)
    cost = _COSTS.get(trial.learner, _OTHER_COST) * (_VMR_COST if trial.vmr else 1)
    timed = size
    if len(size.shape) == 3:
        # A large net takes minutes for a few large images, so small ones are timed.
        height, width = (min(side, _TIMED_SIDE) for side in size.shape[:2])
        timed = _Size(min(size.rows, _TIMED_ROWS), (height, width, size.shape[2]))
    cost *= math.prod(size.shape) / math.prod(timed.shape)
    return _SECONDS_AROUND_TRAINING + cost * epochs * size.rows * _row_seconds(timed, net, device)


def _labels_only(size: _Size) -> TrainingSet:
    few = size.blank(1)
    return TrainingSet(few.x, np.zeros(size.rows, int), 10, few.layout, few.verified)


@cache
def _row_seconds(size: _Size, net: str | None, device: str) -> float:
    """Cross-entropy's time for one row, on one thread, as the difference of two short runs."""
    slow = len(size.shape) == 3 and pick_device(device).type == "cpu"
    data, threads = size.blank(min(size.rows, 16 if slow else _TIMED_ROWS)), torch.get_num_threads()
    torch.set_num_threads(1)
    times = []
    try:
        for epochs in (1, 1, 3):  # The first only warms up.
            started = time.perf_counter()
            CrossEntropy(judges_labels=False).run(data, Schedule(net, epochs, device=device))
            times.append(time.perf_counter() - started)
    finally:
        torch.set_num_threads(threads)
    return max(times[2] - times[1], times[2] / 4) / (2 * len(data.y))
