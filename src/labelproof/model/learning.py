"""From encoded rows to a predictor: estimate the label posterior, and train on it."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import softmax

from labelproof._util.errors import InputError
from labelproof._util.options import option
from labelproof.io.layout import Layout
from labelproof.labels.inputs import Inputs
from labelproof.labels.judge import LabelPosterior, judge
from labelproof.labels.posterior import bayes, likelihood
from labelproof.model.predictor import Predictor
from labelproof.model.settings import Settings
from labelproof.training.auto.recipe import held_out_net_scores, needs_conv_net
from labelproof.training.contract import LabelEstimates, Learned, Schedule, TrainingSet
from labelproof.training.learners.auto import Auto
from labelproof.training.loop.method import check_request


@dataclass(frozen=True, eq=False)
class Learning:
    """`judged` covers every row. `posterior` has the answers too, for the rows that trained."""

    judged: LabelPosterior
    posterior: np.ndarray
    training: TrainingSet
    learned: Learned
    predictor: Predictor


def learn(
    inputs: Inputs,
    layout: Layout,
    rows: np.ndarray,
    settings: Settings,
    schedule: Schedule,
    weights: np.ndarray | None = None,
    judged: LabelPosterior | None = None,
) -> Learning:
    """Train on the labelled `rows`, whose answers are the only ones that teach.

    `weights` (n,) covers all rows of `inputs`. `judged` is from an earlier call on the same inputs.
    """
    assert inputs.x is not None
    learner, annotations = settings.new_learner(), inputs.annotations
    auto = isinstance(learner, Auto)
    if weights is not None and not auto:
        raise InputError(f"Only the learner auto takes {option('sample_weight')}.")
    x = inputs.x if len(rows) == len(inputs.x) else inputs.x[rows]
    weights = None if weights is None else weights[rows] / weights[rows].mean()
    y, verified = annotations.labels[rows], annotations.checked[rows]
    training = TrainingSet(x, y, inputs.n_classes, layout, verified, weights=weights)
    check_request(training, schedule)

    if getattr(learner, "judges_labels", True):
        judged = judged or judge(inputs, held_out_net_scores(inputs, schedule) if auto else None)
        found = replace(LabelEstimates.of(judged, inputs, rows), balance=settings.balance)
        posterior = found.posterior
        y = y if annotations.votes is None else posterior.argmax(axis=1)
        training = replace(training, y=y, estimates=found)
    else:
        clean = np.eye(inputs.n_classes)
        judged = LabelPosterior(bayes(likelihood(clean, annotations.given), np.ones(1)), clean)
        posterior = likelihood(clean, y)

    learned = learner.fit(training, schedule)
    if schedule.vmr and "vmr" not in learned.details:
        raise InputError(
            "VMR cannot reach this learner, which has a training loop of its own. Set "
            f"{option('vmr')} to 0. A learner that applies VMR itself says so in details['vmr']."
        )
    if not auto and training.estimates and needs_conv_net(x) and annotations.votes is None:
        # A learner's own conv net tells far more than coarse pixels do, at no further cost.
        judged = replace(judged, posterior=judged.posterior.copy())
        judged.posterior[rows[~verified]] = learned.posterior[~verified]
        if len(unseen := np.setdiff1d(np.arange(len(inputs.x)), rows)):
            probs = softmax(Predictor.of(learned.net)(inputs.x[unseen], settings.device).logits, 1)
            given = likelihood(judged.transition, annotations.given[unseen])
            judged.posterior[unseen] = bayes(probs + 1e-6, given)
        posterior = np.where(verified[:, None], posterior, judged.posterior[rows])
    if settings.balance:
        _adjust_logits(learned, posterior, weights)
    return Learning(judged, posterior, training, learned, Predictor.of(learned.net, learned.trees))


def _adjust_logits(learned: Learned, posterior: np.ndarray, weights: np.ndarray | None) -> None:
    """Predict as if all classes were equally common (Menon et al., 2021).

    Weighting rows instead would magnify the wrong labels that a rare class is full of.
    """
    shares = np.average(posterior, axis=0, weights=weights)
    present = shares * len(posterior) >= 0.5
    shift = np.log(shares * present.sum(), where=present, out=np.zeros_like(shares))
    learned.net.head.bias.detach().sub_(torch.tensor(shift, dtype=torch.float32))
