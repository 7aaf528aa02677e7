"""The parts that make each baseline that method."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import normalize, pad
from training_runs import blobs, new_run, pictures, same_weights

from labelproof._util.errors import InputWarning
from labelproof.training.contract import Schedule, learners
from labelproof.training.learners import br, dmlp, elr, moit
from labelproof.training.loop.optimise import Descent
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import Ema, Mix, pretrain, projection_head

DATA, TRUTH = blobs((40, 40, 40), wrong=0.2)
WRONG = torch.tensor(DATA.y != TRUTH)


def test_mixup_that_keeps_all_of_each_row_is_cross_entropy(monkeypatch):
    monkeypatch.setattr(
        Mix, "draw", lambda _, rows, __: Mix(torch.ones(()), torch.arange(rows).flip(0))
    )
    mixed, plain = (
        learners[name](judges_labels=False).run(DATA, Schedule(epochs=1))
        for name in ("mixup", "ce")
    )
    torch.testing.assert_close(mixed.models[0].net.state_dict(), plain.models[0].net.state_dict())


def test_early_stopping_never_trains_on_the_labels_that_choose_its_epoch(monkeypatch):
    trained, scored, view = set(), set(), Trainer.view

    def watched(run, rows, kind="weak"):
        (trained if kind == "weak" else scored).update(rows.tolist())
        return view(run, rows, kind)

    monkeypatch.setattr(Trainer, "view", watched)
    learners["ce-early"](judges_labels=False).run(DATA, Schedule(epochs=2))
    assert (len(trained), len(scored), len(trained | scored)) == (108, 12, 120)


def test_early_stopping_says_if_vmr_came_after_the_epoch_that_it_kept(monkeypatch):
    predict = Trainer.predict

    def ever_worse(run, model, rows):
        z, h = predict(run, model, rows=rows)
        return (0 * z + run.given[rows] * (-1 if run.state.epochs else 1)), h

    monkeypatch.setattr(Trainer, "predict", ever_worse)
    with pytest.warns(InputWarning, match="VMR never acted"):
        learned = learners["ce-early"](judges_labels=False).fit(DATA, Schedule(epochs=5, vmr=0.1))
    assert learned.details["best_epoch"] == 1


def test_pretraining_ignores_labels():
    nets = []
    for y in (DATA.y, DATA.y[::-1].copy()):
        run = new_run(learners["gce+cl"](judges_labels=False), replace(DATA, y=y), epochs=2)
        nets += run.new_members(1, projection_head)
        untrained = Ema(nets[-1]).model
        assert pretrain(run, nets[-1], later=[120]) == [1]
    assert same_weights(*nets)
    assert not same_weights(nets[-1], untrained)


def test_embeddings_skip_pretraining_and_say_so():
    with pytest.warns(InputWarning, match="SimCLR phase is skipped"):
        run = learners["gce+cl"](judges_labels=False).run(
            blobs(kind="embeddings")[0], Schedule(epochs=2)
        )
    assert (run.details["pretraining_epochs"], run.state.epochs) == (0, 2)


def test_an_ema_follows_at_a_lag():
    (net,) = new_run(elr.ElrPlus(), DATA).new_members()
    average, before = Ema(net), net.net.head.bias.detach().clone()
    net.net.head.bias.data += 1
    average.update(0.9)
    torch.testing.assert_close(average.model.net.head.bias, before + 0.1)


def test_sop_s_u_grows_most_on_mislabelled_rows():
    u = (
        learners["sop+"](judges_labels=False)
        .run(DATA, Schedule(epochs=10))
        ._checkpointer.kept["sop"]
        .u[:, 0]
        .square()
    )
    assert u[WRONG].median() > 100 * u[~WRONG].median()


def test_moit_s_selection_ignores_the_classifier():
    run = new_run(moit.MoitPlus(), DATA)
    (net,) = run.new_members(1, lambda width: {"project": nn.Linear(width, 128)})
    moit.MoitPlus().select(run, net)
    before = run.trusted.clone()
    net.net.head.weight.data.neg_()
    moit.MoitPlus().select(run, net)
    assert torch.equal(run.trusted, before)
    assert len(set(run.y[before].bincount().tolist())) == 1
    assert WRONG[before].float().mean() < 0.1


def test_moit_s_mixed_contrast_by_hand():
    run, rows = new_run(moit.MoitPlus(), DATA), torch.arange(6)
    views, u, y = moit.MixedViews(run, rows), normalize(run.x[:12]), run.y[rows].repeat(2)
    odds, total = (u @ u.T / 0.1).exp().fill_diagonal_(0), 0
    for i in range(12):
        mix = views.mixes[i // 6]
        for share, label in ((mix.own, y[i]), (1 - mix.own, y[mix.partner[i % 6]])):
            positives = (y == label) & (torch.arange(12) != i)
            total -= share * (odds[i, positives] / odds[i].sum()).log().mean()
    found = views.contrast(u, lambda a, b: run.y[a, None] == run.y[b])
    assert found.item() == pytest.approx(total.item() / 12, rel=1e-4)


def test_sel_cl_pairs_close_untrusted_rows_of_one_label():
    angles, y = torch.tensor([0, 0.5, 2, 2.1, 3.5, 2]), torch.tensor([0, 0, 0, 0, 0, 1])
    u, rows = torch.stack([angles.cos(), angles.sin()], dim=1), torch.arange(6)
    pairs = moit.ConfidentPairs(y, rows < 2, width=2)
    pairs.fit(u, quantile=0.25)
    assert pairs(rows, rows).triu(1).nonzero().tolist() == [[0, 1], [2, 3]]


def test_br_predicts_without_a_label():
    run = new_run(br.Br(), DATA)
    net = run.new_members(neck=True)[0].eval()
    blind, told = (br.logits(run, net, run.x, y, False) for y in (0 * run.given, run.given))
    torch.testing.assert_close(net.net(run.x), blind)
    assert not torch.allclose(blind, told)


def test_br_samples_predicted_labels_to_match_their_joint_table():
    run = new_run(br.Br(), DATA)
    p = torch.eye(3)[TRUTH] * torch.linspace(0.6, 0.98, 120)[:, None]
    predicted, chances = br.bootstrap_sample(run, p)
    assert predicted.tolist() == TRUTH.tolist()
    assert 10 <= (chances > 0).sum() <= 21
    assert chances[WRONG].sum().item() == pytest.approx(WRONG.numpy().mean(), abs=0.1)


def test_br_takes_a_quarter_of_the_fast_nets_rate_and_not_the_one_for_tables():
    assert new_run(br.Br(), pictures()).descent.lr == 0.05
    assert new_run(br.Br(descent=Descent(lr=0.3)), pictures()).descent.lr == 0.3
    assert new_run(br.Br(), DATA).descent.lr == 0.02


def test_br_ends_on_strong_views_of_images_and_gives_vmr_weak_ones(monkeypatch):
    run, views, seen = new_run(br.Br(), pictures()), {}, {}
    (model,), view, logits = run.new_members(neck=True), run.view, br.logits

    def watched(run, model, x, labels, unmixed):
        seen.update(trained=x, vmr=unmixed.x)
        return logits(run, model, x, labels)

    def unmixed(_, rows, alpha):
        seen.update(alpha=alpha)
        return Mix(torch.ones(()), torch.arange(rows))

    run.view = lambda rows, kind="weak": views.setdefault(kind, view(rows, kind))
    run.step = lambda *_: None
    monkeypatch.setattr(br, "logits", watched)
    monkeypatch.setattr(Mix, "draw", unmixed)
    br.Br().training_step(run, model, run.all_rows[:8])
    assert torch.equal(seen["trained"], views["autoaugment"])
    assert seen["vmr"] is views["weak"]
    assert seen["alpha"] == 0.2


@pytest.mark.parametrize("replace_every", [20, 1000], ids=["both purifiers", "the meta step alone"])
def test_dmlp_purifies_labels_on_fixed_features(replace_every):
    run = new_run(dmlp.Dmlp(), DATA)
    features = pad(run.x, (0, 1), value=1.0)
    before, clean = features.clone(), ~WRONG & (torch.arange(120) < 30)
    purified = dmlp.purify(run, features, clean, replace_every)
    assert (purified.numpy() != TRUTH).sum() < WRONG.sum() / 2
    assert torch.equal(features, before)


@pytest.mark.parametrize("seed", range(3))
def test_dmlps_clean_rows_restore_a_class_that_is_mostly_mislabelled(seed):
    data, truth = blobs((100, 100, 100), seed=seed)
    clean = np.arange(300) < 60
    flipped = (truth == 0) & (np.random.default_rng(seed).random(300) < 0.65) & ~clean
    run = new_run(dmlp.Dmlp(), replace(data, y=np.where(flipped, 1, truth)))
    purified = dmlp.purify(run, pad(run.x, (0, 1), value=1.0), torch.tensor(clean), 20)
    assert (purified.numpy() != truth).sum() < flipped.sum() / 5
