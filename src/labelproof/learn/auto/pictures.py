"""Scoring raw images, whose pixels say little to the judge's own quick models."""

from dataclasses import replace

import numpy as np

from labelproof.data.dataset import UNLABELLED
from labelproof.data.layout import Layout
from labelproof.labels.case import Case
from labelproof.learn.auto.recipe import fit_net, needs_conv_net
from labelproof.learn.contract import Schedule, TrainingSet
from labelproof.nets.infer import run_net


def held_out_net_scores(case: Case, schedule: Schedule) -> dict[str, np.ndarray]:
    """Logits for each half of the rows, from a net that trained on the other half."""
    if case.x is None or not needs_conv_net(case.x):
        return {}
    lesson, scores = case.lesson(), np.zeros((len(case.x), case.n_classes), np.float32)
    folds = lesson.folds(2)
    for fold in (0, 1):
        rows = (folds != fold) & (lesson.y != UNLABELLED)
        if rows.sum() < 2:
            return {}
        y = lesson.y[rows]
        half = TrainingSet(case.x[rows], y, case.n_classes, Layout("images"), y < 0)
        # VMR has no part in these nets, so all of their training can be shared.
        part = schedule.of_part(f"half{fold}")
        plain = replace(part, vmr=0.0, checkpoints=part.shared or part.checkpoints, shared=None)
        net = fit_net(half, np.eye(case.n_classes)[y], y >= 0, plain).net
        scores[folds == fold] = run_net(net, case.x[folds == fold], schedule.device)[0]
    return {"net": scores}
