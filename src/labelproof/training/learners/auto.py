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
from labelproof.labels.scorers.trees import boost
from labelproof.labels.stacking import fit_stack
from labelproof.nn.backbones.conv import FAST_NET
from labelproof.nn.infer import run_net
from labelproof.nn.trees import Trees
from labelproof.training.auto import recipe
from labelproof.training.auto.self_training import self_train
from labelproof.training.contract import LabelEstimates, Learned, Schedule, TrainingSet, learners
from labelproof.training.loop.method import check_request

LEAST_SIGNAL = 0.05  # If inputs explain less of the labels' entropy, a label is nearly all chance.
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
        estimates = data.estimates or _estimate(data, schedule)
        # A user who names a net gets that net, though the trees still help to judge the labels.
        learned = _net_with_trees(data, estimates, schedule) if schedule.net is None else None
        if learned is None:
            if recipe.needs_conv_net(data.x) and schedule.net in (None, FAST_NET):
                run = self_train(data, estimates, schedule)
            else:
                run = recipe.fit_net(data, *_targets(data, estimates), schedule)
            learned = Learned(run.net, estimates.posterior, run.details | {"tree_share": 0.0})
        trusted = estimates.posterior.argmax(axis=1) == data.y
        about = {
            "epochs": schedule.epochs or recipe.default_epochs(data),
            "net": learned.net.config and learned.net.config.name,
            "unjudged_classes": estimates.labels.unpredictable.tolist(),
            "screens": estimates.labels.shares(),
            "trusted_share": float(trusted.mean()),
        }
        return replace(learned, details=about | learned.details, trusted=trusted)


def _estimate(data: TrainingSet, schedule: Schedule) -> LabelEstimates:
    inputs = data.inputs(schedule.seed)
    labels = judge(inputs, recipe.held_out_net_scores(inputs, schedule))
    return LabelEstimates.of(labels, inputs, np.arange(len(data.y)))


def _targets(data: TrainingSet, estimates: LabelEstimates) -> tuple[np.ndarray, np.ndarray]:
    """Training targets (n, K), and the rows (n,) that VMR trusts.

    Where classes overlap, the posterior repeats the label, and a net would fit the label's chance
    part. So there the targets move from the posterior toward the prediction.
    """
    probs, shares = estimates.probs, np.bincount(data.y) / len(data.y)
    log_likelihood = np.log(np.vecdot(probs, estimates.labels.transition.T[data.y])).mean()
    overlap = min(0.5, 2 * (1 - probs.max(axis=1).mean()))
    if overlap == 0.5 and log_likelihood < (1 - LEAST_SIGNAL) * xlogy(shares, shares).sum():
        overlap = 1.0
    if estimates.balance:  # a rare class can overlap the others wholly, and few rows be in doubt
        hits = np.bincount(probs.argmax(axis=1), probs.max(axis=1), data.n_classes)
        recall = (hits / probs.sum(axis=0))[np.unique(data.y)]
        overlap = max(overlap, min(0.5, 2 * (1 - recall.mean())))
    targets = (1 - overlap) * estimates.posterior + overlap * probs
    unpredictable = np.isin(data.y, estimates.labels.unpredictable)
    # Such a class would vanish beside the others. If all are so, only the prediction has a signal.
    kept = data.verified | (unpredictable & ~unpredictable.all())
    return keep_labels(targets, data.y, kept), estimates.posterior.max(axis=1) > recipe.CONFIDENT


def _net_with_trees(
    data: TrainingSet, estimates: LabelEstimates, schedule: Schedule
) -> Learned | None:
    """The stack that best explains labels that neither saw, or None if the trees add little.

    Where the trees hold their own against a briefly trained net, longer training hardly counts.
    """
    boosted = estimates.boosted
    if boosted is None or estimates.split is None:
        return None
    if data.verified.any() or data.weights is not None:  # which the judge's trees ignore
        boosted = boost(estimates.split, data.weights)
    fold = np.random.default_rng(schedule.seed).permutation(np.flatnonzero(boosted.folds == 0))
    # A class's few rows are needed for training.
    held = fold[np.bincount(data.y)[data.y[fold]] >= 10][:MOST_VALIDATION_ROWS]
    if not len(held):
        return None
    targets, confident = _targets(data, estimates)
    targets[held], confident[held] = 0, False
    # What each label, or its votes, adds to the input: the likelihood of each true class.
    ratios = estimates.posterior[held] / estimates.probs[held]
    labels = ratios / ratios.max(axis=1, keepdims=True)
    if data.verified.any():  # Answers may have shown that labels add nothing, so draw the classes.
        noise = np.random.default_rng(schedule.seed).gumbel(size=labels.shape)
        drawn = (np.log(estimates.posterior[held] + 1e-30) + noise).argmax(axis=1)
        labels = np.eye(data.n_classes)[drawn]
    weights = None if data.weights is None else data.weights[held]

    # The judge saw far more rows than these, so less is asked of trees that it relied on.
    relied = estimates.labels.shares()
    least_gain = LEAST_TREE_GAIN * (1 - relied["boosting"] - relied.get("forest", 0))

    for epochs in [schedule.epochs] if schedule.epochs else recipe.trial_epochs(data):
        trial = replace(schedule.of_part(f"stack{epochs}"), epochs=epochs)
        run = recipe.fit_net(data, targets, confident, trial)
        scores = [run_net(run.net, data.x[held], schedule.device)[0], boosted.scores[held]]
        alone, stack = (fit_stack(scores[:count], labels, weights) for count in (1, 2))
        gain = stack.log_likelihood(scores, labels) - alone.log_likelihood(scores[:1], labels)
        if (share := float(stack.shares(scores)[1])) < LEAST_TREE_SHARE or gain < least_gain:
            return None
        if share > AMPLE_TREE_SHARE:
            break
    of_net, of_trees = stack.weights.tolist()
    with torch.no_grad():
        run.net.head.weight.mul_(of_net)
        run.net.head.bias.mul_(of_net).add_(torch.tensor(stack.bias, dtype=torch.float32))
    trees = Trees(boosted.members, of_trees / len(boosted.members))
    details = run.details | {"tree_share": round(share, 3), "epochs": epochs}
    return Learned(run.net, estimates.posterior, details, trees=trees)
