"""What `auto` learns from raw images, seen in its predictions alone."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from training_runs import pictures, same_weights

from labelproof.labels.judge import LabelPosterior
from labelproof.labels.posterior import bayes, likelihood
from labelproof.nn.infer import run_net
from labelproof.training.auto.self_training import self_train
from labelproof.training.contract import LabelEstimates, Schedule

pytestmark = pytest.mark.slow

CLEAN = pictures(64, (8, 8, 1))
ROWS = np.arange(64)
WRONG = ROWS % 8 < 2
NOISY = replace(CLEAN, y=np.where(WRONG, 1 - CLEAN.y, CLEAN.y))
SCHEDULE = Schedule(epochs=16, device="cpu")


def estimates(data, probs=None, unpredictable=()):
    """From a judge that knows that a quarter of the labels are wrong, and by default not which."""
    transition = np.array([[0.75, 0.25], [0.25, 0.75]])
    probs = np.full((64, 2), 0.5) if probs is None else probs
    posterior = bayes(probs, likelihood(transition, data.y))
    labels = LabelPosterior(posterior, transition, unpredictable=np.array(unpredictable, int))
    return LabelEstimates(posterior, probs, labels, None, None)


def predicted(data, start):
    return softmax(run_net(self_train(data, start, SCHEDULE).net, data.x, "cpu")[0], axis=1)


def test_the_net_grows_surer_of_the_truth_than_the_judge_that_started_it():
    start = estimates(NOISY)
    # The most that fixed targets could teach a net that does not memorise.
    assert start.posterior[ROWS, CLEAN.y].mean() == 0.625
    on_truth = predicted(NOISY, start)[ROWS, CLEAN.y]
    assert on_truth.mean() > 0.7 and (on_truth[WRONG] > 0.5).mean() > 0.9


@pytest.mark.parametrize(
    ("verified", "unpredictable"), [(True, ()), (False, (0, 1))], ids=["checked", "unpredictable"]
)
def test_labels_that_must_stand_outweigh_a_judge_that_rules_them_out(verified, unpredictable):
    data = replace(CLEAN, verified=np.full(64, verified))
    against = np.where(np.eye(2)[data.y], 1e-6, 1 - 1e-6)
    assert predicted(data, estimates(data, against, unpredictable))[ROWS, data.y].min() > 0.8


def test_rows_of_no_weight_teach_nothing():
    heavy = ROWS < 16
    y = np.where(heavy, CLEAN.y, 1 - CLEAN.y)
    data = replace(CLEAN, y=y, verified=ROWS >= 0, weights=4.0 * heavy)
    assert (predicted(data, estimates(data)).argmax(1) == CLEAN.y).mean() > 0.9


def test_a_class_that_the_images_do_not_show_keeps_its_share():
    data = replace(CLEAN, x=np.zeros_like(CLEAN.x), y=(ROWS % 4 == 0).astype(int))
    start = estimates(data, np.tile([0.75, 0.25], (64, 1)))
    share = start.posterior[:, 1].mean()
    assert predicted(data, start)[:, 1].mean() == pytest.approx(share, abs=0.07)


def test_revised_targets_are_part_of_the_checkpoint(tmp_path):
    plain, start = replace(SCHEDULE, epochs=6), estimates(NOISY)
    with_vmr = replace(plain, vmr=0.1)
    self_train(NOISY, start, replace(plain, shared=tmp_path))
    after = self_train(NOISY, start, replace(with_vmr, shared=tmp_path))
    assert after.details["shared_epochs"] == 3
    assert same_weights(after.net, self_train(NOISY, start, with_vmr).net)
