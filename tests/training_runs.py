"""Small training sets, and runs to call a learner's parts in."""

from dataclasses import replace

import numpy as np
import torch

from labelproof.io.layout import Layout
from labelproof.labels.judge import judge
from labelproof.training.contract import LabelEstimates, Schedule, TrainingSet
from labelproof.training.loop.trainer import Trainer


def training_set(x, y, k=None, verified=(), kind="table"):
    marked = np.zeros(len(y), bool)
    marked[list(verified)] = True
    layout = Layout("images" if x.ndim == 4 else kind)
    return TrainingSet(x, np.asarray(y), int(k or max(y) + 1), layout, marked)


def blobs(sizes=(16, 16, 16), wrong=0.0, width=6, seed=0, **options):
    """Well separated classes with a share of labels changed, and the true labels."""
    random, k = np.random.default_rng(seed), len(sizes)
    truth = random.permutation(np.repeat(np.arange(k), sizes))
    x = random.normal(size=(len(truth), width)) + 5 * np.eye(k, width)[truth]
    changed = random.random(len(truth)) < wrong
    y = np.where(changed, (truth + random.integers(1, k, len(truth))) % k, truth)
    x = ((x - x.mean(0)) / x.std()).astype(np.float32)
    return training_set(x, y, k, **options), truth


def pictures(n=18, shape=(6, 8, 3)):
    y = np.arange(n) % 2
    x = np.random.default_rng(0).integers(0, 128, (n, *shape)) + 127 * y[:, None, None, None]
    return training_set(x.astype(np.uint8), y)


def with_estimates(data):
    """The same rows, judged once for all the learners that train on them."""
    inputs, rows = data.inputs(0), np.arange(len(data.y))
    return replace(data, estimates=LabelEstimates.of(judge(inputs), inputs, rows))


def new_run(method, data, **schedule):
    return Trainer(method, data, Schedule(**{"epochs": 10, "device": "cpu"} | schedule))


def same_weights(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)
