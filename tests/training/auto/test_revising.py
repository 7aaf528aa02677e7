from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from training_runs import pictures, same_weights

from labelproof.training.auto import revising
from labelproof.training.contract import LabelEstimates, Schedule

CLEAN = pictures(64, (18, 18, 1))
WRONG = np.arange(64) % 8 < 2
DATA = replace(CLEAN, y=np.where(WRONG, 1 - CLEAN.y, CLEAN.y))
SCHEDULE = Schedule(epochs=10, device="cpu")


def judged(data, unpredictable=()):
    """By a judge that knows how many labels are wrong, and not which."""
    posterior = np.where(np.eye(2)[data.y], 0.75, 0.25)
    labels = SimpleNamespace(unpredictable=np.array(unpredictable, int))
    return LabelEstimates(posterior, np.full((64, 2), 0.5), labels, None, np.arange(64))


def last_targets(data, found, monkeypatch):
    seen, loss = [], revising.cross_entropy
    monkeypatch.setattr(revising, "cross_entropy", lambda z, t: seen.append(t) or loss(z, t))
    monkeypatch.setattr("labelproof.training.loop.trainer.Trainer.batches", in_order)
    revising.fit_revising(data, found, SCHEDULE)
    weak, strong = torch.cat([step.view(2, 16, 2) for step in seen[-4:]], dim=1)
    assert torch.equal(weak, strong)
    return weak.numpy()


def in_order(run):
    return (torch.arange(16) + 16 * step for step in run.pace(4))


def test_the_net_takes_over_from_a_judge_that_cannot_tell_which_labels_are_wrong(monkeypatch):
    on_truth = last_targets(DATA, judged(DATA), monkeypatch)[np.arange(64), CLEAN.y]
    assert on_truth[~WRONG].min() > 0.75 and on_truth[WRONG].mean() > 0.35


def test_checked_labels_and_unjudged_classes_stand_and_weights_count(monkeypatch):
    data = replace(DATA, verified=np.arange(64) < 8, weights=np.linspace(0.5, 1.5, 64))
    targets = last_targets(data, judged(data, [1]), monkeypatch)
    kept = data.verified | (data.y == 1)
    np.testing.assert_allclose(targets.sum(axis=1), data.weights, rtol=1e-5)
    assert not targets[kept, 1 - data.y[kept]].any() and targets[~kept].all()


def test_a_checked_label_counts_in_full_where_the_judge_ruled_it_out(monkeypatch):
    monkeypatch.setattr(revising, "MEMORY", 1.0)
    monkeypatch.setattr(revising, "FAINTEST", 1e-10)
    data = replace(DATA, verified=np.arange(64) < 8)
    targets = last_targets(data, replace(judged(data), probs=np.eye(2)[CLEAN.y]), monkeypatch)
    np.testing.assert_allclose(targets[:8], np.eye(2)[data.y[:8]], atol=1e-6)


def test_once_revising_starts_a_prediction_outweighs_a_label_of_equal_odds(monkeypatch):
    monkeypatch.setattr(revising, "MEMORY", 1.0)
    found = replace(judged(DATA), probs=np.where(np.eye(2)[CLEAN.y], 0.75, 0.25))
    joint = found.probs * judged(DATA).posterior
    found = replace(found, posterior=joint / joint.sum(axis=1, keepdims=True))
    on_truth = last_targets(DATA, found, monkeypatch)[np.arange(64), CLEAN.y]
    odds = 3**revising.EMPHASIS * np.where(WRONG, 1 / 3, 3)
    np.testing.assert_allclose(on_truth, odds / (1 + odds), rtol=1e-4)
    assert on_truth[WRONG].min() > 0.6


def test_shares_are_held_and_an_absent_class_stays_absent():
    joint = torch.rand(200, 4, generator=torch.Generator().manual_seed(0)) * torch.arange(4)
    scales, shares = torch.ones(4), torch.tensor([0, 0.5, 0.3, 0.2])
    revising.hold_shares(scales, joint, shares)
    posterior = joint * scales / (joint * scales).sum(1, keepdim=True)
    assert posterior.mean(0).tolist() == pytest.approx(shares.tolist(), abs=1e-3)


def test_revised_targets_are_part_of_the_checkpoint(tmp_path):
    with_vmr = replace(SCHEDULE, vmr=0.1)
    revising.fit_revising(DATA, judged(DATA), replace(SCHEDULE, shared=tmp_path))
    after = revising.fit_revising(DATA, judged(DATA), replace(with_vmr, shared=tmp_path))
    assert after.details["shared_epochs"] == 6
    assert same_weights(after.net, revising.fit_revising(DATA, judged(DATA), with_vmr).net)
