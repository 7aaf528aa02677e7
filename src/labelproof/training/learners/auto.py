"""The default learner. It needs no noise rate and no clean rows.

The judge gives each row a posterior over its true class, and a net trains on that. On a table,
boosted trees compete with the net, and the likelihood of held-out labels sets each one's share.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import xlogy

from labelproof._util.errors import InputError
from labelproof._util.options import option
from labelproof.labels.judge import judge
from labelproof.labels.posterior import keep_labels
from labelproof.labels.scorers.trees import Boosted, boost
from labelproof.labels.stacking import fit_stack
from labelproof.nn.backbones.fast import FAST_NET
from labelproof.nn.infer import run_net
from labelproof.nn.trees import Trees
from labelproof.training.auto.pictures import held_out_net_scores
from labelproof.training.auto.recipe import (
    SURE,
    default_epochs,
    fit_net,
    needs_conv_net,
    trial_epochs,
)
from labelproof.training.auto.revising import fit_revising
from labelproof.training.contract import LabelEstimates, Learned, Schedule, TrainingSet, learners
from labelproof.training.loop.method import check_request

FAINT = 0.05  # If inputs explain less of the labels' entropy, a label is nearly all chance.
MOST_VALIDATION_ROWS = 4000
LEAST_TREE_SHARE, AMPLE_TREE_SHARE = 0.1, 0.4
LEAST_TREE_GAIN = 5.0  # in log likelihood. On few noisy rows, chance alone gives trees a share


@learners.register("auto")
@dataclass(frozen=True)
class Auto:
    def fit(self, data: TrainingSet, schedule: Schedule) -> Learned:
        check_request(data, schedule)
        if schedule.preset is not None:
            raise InputError(
                f"Presets are for the published learners. Name one with {option('learner')}."
            )
        found = data.judged or _judged(data, schedule)
        targets, learned = _targets(data, found), None
        # A user who names a net gets that net, though the trees still help to judge the labels.
        if found.boosted and found.split and schedule.net is None:
            boosted = found.boosted
            if data.verified.any() or data.weights is not None:  # which the judge's trees ignore
                boosted = boost(found.split, data.weights)
            learned = _net_with_trees(data, found, targets, boosted, schedule)
        if learned is None:
            if needs_conv_net(data.x) and schedule.net in (None, FAST_NET):
                net, details = fit_revising(data, found, schedule)
            else:
                net, details = fit_net(data, targets, found.posterior.max(axis=1) > SURE, schedule)
            learned = Learned(net, found.posterior, details | {"tree_share": 0.0})
        trusted = found.posterior.argmax(axis=1) == data.y
        about = {
            "epochs": schedule.epochs or default_epochs(data),
            "net": learned.net.blueprint and learned.net.blueprint.name,
            "unjudged_classes": found.labels.unpredictable.tolist(),
            "screens": found.labels.shares(),
            "trusted_share": float(trusted.mean()),
        }
        return replace(learned, details=about | learned.details, trusted=trusted)


def _judged(data: TrainingSet, schedule: Schedule) -> LabelEstimates:
    inputs = data.inputs(schedule.seed)
    judged = judge(inputs, held_out_net_scores(inputs, schedule))
    return LabelEstimates.of(judged, inputs, np.arange(len(data.y)))


def _targets(data: TrainingSet, found: LabelEstimates) -> np.ndarray:
    """Where classes overlap, the posterior repeats the label, and with it the label's chance part.

    Going part of the way to the prediction keeps a net from fitting that.
    """
    shares = np.bincount(data.y) / len(data.y)
    of_label = np.vecdot(found.probs, found.labels.transition.T[data.y])
    overlap = min(0.5, 2 * (1 - found.probs.max(axis=1).mean()))
    if overlap == 0.5 and np.log(of_label).mean() < (1 - FAINT) * xlogy(shares, shares).sum():
        overlap = 1.0
    if found.balance:  # a rare class can overlap the others wholly, and few rows be in doubt
        hits = np.bincount(found.probs.argmax(axis=1), found.probs.max(axis=1), data.n_classes)
        recall = (hits / found.probs.sum(axis=0))[np.unique(data.y)]
        overlap = max(overlap, min(0.5, 2 * (1 - recall.mean())))
    targets = (1 - overlap) * found.posterior + overlap * found.probs
    unpredictable = np.isin(data.y, found.labels.unpredictable)
    # Such a class would vanish beside the others. If all are so, only the prediction has a signal.
    return keep_labels(targets, data.y, data.verified | (unpredictable & ~unpredictable.all()))


def _evidence(data: TrainingSet, found: LabelEstimates, rows: np.ndarray, seed: int) -> np.ndarray:
    """The likelihood of each true class, by what the label or the votes add to the input.

    Answers may have shown that they add nothing. Classes are then drawn from the posterior.
    """
    if data.verified.any():
        noise = np.random.default_rng(seed).gumbel(size=(len(rows), data.n_classes))
        return np.eye(data.n_classes)[
            (np.log(found.posterior[rows] + 1e-30) + noise).argmax(axis=1)
        ]
    ratios = found.posterior[rows] / found.probs[rows]
    return ratios / ratios.max(axis=1, keepdims=True)


def _net_with_trees(
    data: TrainingSet,
    found: LabelEstimates,
    targets: np.ndarray,
    boosted: Boosted,
    schedule: Schedule,
) -> Learned | None:
    """The blend that best explains labels that neither saw, or None if the trees add little.

    Where the trees hold their own against a briefly trained net, longer training hardly counts.
    """
    fold = np.random.default_rng(schedule.seed).permutation(np.flatnonzero(boosted.folds == 0))
    # A class's few rows are needed for training.
    held = fold[np.bincount(data.y)[data.y[fold]] >= 10][:MOST_VALIDATION_ROWS]
    if not len(held):
        return None
    targets, sure = targets.copy(), found.posterior.max(axis=1) > SURE
    targets[held], sure[held] = 0, False
    evidence = _evidence(data, found, held, schedule.seed)
    weights = None if data.weights is None else data.weights[held]

    # The judge saw far more rows than these, so less is asked of trees that it relied on.
    relied = found.labels.shares()
    least_gain = LEAST_TREE_GAIN * (1 - relied["boosting"] - relied.get("forest", 0))

    for epochs in [schedule.epochs] if schedule.epochs else trial_epochs(data):
        trial = replace(schedule.of_part(f"blend{epochs}"), epochs=epochs)
        net, details = fit_net(data, targets, sure, trial)
        rivals = [run_net(net, data.x[held], schedule.device)[0], boosted.scores[held]]
        alone, blend = (fit_stack(rivals[:count], evidence, weights) for count in (1, 2))
        gain = blend.log_likelihood(rivals, evidence) - alone.log_likelihood(rivals[:1], evidence)
        if (share := float(blend.shares(rivals)[1])) < LEAST_TREE_SHARE or gain < least_gain:
            return None
        if share > AMPLE_TREE_SHARE:
            break
    of_net, of_trees = blend.weights.tolist()
    with torch.no_grad():
        net.head.weight.mul_(of_net)
        net.head.bias.mul_(of_net).add_(torch.tensor(blend.bias, dtype=torch.float32))
    members = [Trees.from_lightgbm(one.dump_model(), data.n_classes) for one in boosted.members]
    trees = Trees.weighted_sum(members, of_trees / len(members))
    details |= {"tree_share": round(share, 3), "epochs": epochs}
    return Learned(net, found.posterior, details, trees=trees)
