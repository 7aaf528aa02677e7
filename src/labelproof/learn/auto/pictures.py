"""Screening raw images."""

from dataclasses import replace

import numpy as np
from torch.nn.functional import adaptive_avg_pool2d

from labelproof.learn.auto.boosting import assign_folds
from labelproof.learn.auto.recipe import fit_net
from labelproof.learn.contract import Schedule, TrainingSet
from labelproof.nets.infer import run_net
from labelproof.nets.inputs import as_batch

COARSE_SIDE = 12


def coarse_pixels(images: np.ndarray) -> np.ndarray:
    """Each image, averaged down to a few hundred numbers."""
    size = min(COARSE_SIDE, images.shape[1]), min(COARSE_SIDE, images.shape[2])
    blocks = (as_batch(images[start : start + 256], "cpu") for start in range(0, len(images), 256))
    return np.concatenate([adaptive_avg_pool2d(block, size).flatten(1) for block in blocks])


def held_out_net_scores(data: TrainingSet, schedule: Schedule) -> np.ndarray:
    """Logits for each half of the rows, from a net that trained on the other half."""
    folds = assign_folds(data.y, 2, schedule.seed)
    scores = np.empty((len(data.y), data.n_classes), np.float32)
    for fold in (0, 1):
        rows = folds != fold
        half = replace(data, x=data.x[rows], y=data.y[rows], verified=data.verified[rows])
        plain = replace(
            schedule,
            vmr=0.0,
            checkpoints=schedule.checkpoints and schedule.checkpoints / f"half{fold}",
        )
        net = fit_net(half, np.eye(data.n_classes)[half.y], half.y >= 0, plain)
        scores[~rows] = run_net(net, data.x[~rows], schedule.device)[0]
    return scores
