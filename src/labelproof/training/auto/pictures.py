"""Scoring raw images, whose pixels say little to the judge's own quick models."""

from dataclasses import replace

import numpy as np

from labelproof.io.dataset import UNLABELLED
from labelproof.io.layout import Layout
from labelproof.labels.inputs import Inputs
from labelproof.nn.infer import run_net
from labelproof.training.auto.recipe import fit_net, needs_conv_net
from labelproof.training.contract import Schedule, TrainingSet


def held_out_net_scores(inputs: Inputs, schedule: Schedule) -> dict[str, np.ndarray]:
    """Logits for each half of the rows, from a net that trained on the other half."""
    if inputs.x is None or not needs_conv_net(inputs.x):
        return {}
    split, scores = inputs.split(), np.zeros((len(inputs.x), inputs.n_classes), np.float32)
    folds = split.folds(2)
    for fold in (0, 1):
        rows = (folds != fold) & (split.y != UNLABELLED)
        if rows.sum() < 2:
            return {}
        y = split.y[rows]
        half = TrainingSet(inputs.x[rows], y, inputs.n_classes, Layout("images"), y < 0)
        # VMR has no part in these nets, so all of their training can be shared.
        part = schedule.of_part(f"half{fold}")
        plain = replace(part, vmr=0.0, checkpoints=part.shared or part.checkpoints, shared=None)
        net = fit_net(half, np.eye(inputs.n_classes)[y], y >= 0, plain).net
        scores[folds == fold] = run_net(net, inputs.x[folds == fold], schedule.device)[0]
    return {"net": scores}
