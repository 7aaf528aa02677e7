from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score
from torch import nn
from training_runs import blobs, new_run, pictures, same_weights

import labelproof
from labelproof._util.errors import InputError, InputWarning
from labelproof.nn.randomness import RandomSource
from labelproof.training.contract import Schedule, learners
from labelproof.training.loop.method import Method
from labelproof.training.loop.model import Unmixed
from labelproof.training.vmr import Vmr, VmrOptions, margin_loss, tail_radii

H = torch.tensor(np.random.default_rng(0).normal(size=(90, 4)), dtype=torch.float32)
Y = torch.arange(90) % 3
ALL = Y >= 0
OFTEN = VmrOptions(start=0, refresh=1)


def filled(**options):
    vmr = Vmr(VmrOptions(**options), rows=180, n_classes=3, width=4)
    vmr.begin_epoch(RandomSource(torch.device("cpu"), 0))
    vmr.enqueue(H + 9 * Y[:, None], Y, ALL)
    return vmr


def test_queues_hold_the_latest_trusted_rows_only():
    vmr, numbers = Vmr(VmrOptions(), 10, 3, 1), torch.arange(1.0, 91)[:, None]
    trusted = (Y < 2) & (torch.arange(90) % 10 > 0)
    for rows in torch.arange(90).split(15):
        vmr.enqueue(numbers[rows], Y[rows], trusted[rows])
    queues = vmr.queue[:-1].view(3, 16)
    for label in (0, 1):
        assert sorted(queues[label].tolist()) == numbers[trusted & (label == Y), 0][-16:].tolist()
    assert not queues[2].any()


def test_the_gaussians_are_the_class_means_and_the_pooled_covariance():
    means, factor = filled().gaussians()
    groups = [(H + 9 * label)[label == Y].numpy() for label in range(3)]
    pooled = np.mean([np.cov(group.T, bias=True) for group in groups], axis=0)
    np.testing.assert_allclose(means, [group.mean(0) for group in groups], atol=1e-5)
    np.testing.assert_allclose(factor @ factor.T, pooled + 1e-4 * np.eye(4), atol=1e-5)


def test_one_draw_gives_the_least_likely_of_ten_thousand():
    random = np.random.default_rng(0)
    brute = np.sqrt(random.chisquare(8, (200, 10_000)).max(axis=1))
    assert ks_2samp(tail_radii(8, 2000, random), brute).pvalue > 0.05


def test_outliers_lie_in_the_tails_and_between_trusted_rows_of_two_labels():
    vmr, y = filled(), torch.tensor([0, 1, 1, 2] * 5)
    h = torch.tensor([0.0, 10, 50, 1] * 5)[:, None].repeat(1, 4)
    tails = vmr._draw_tails()
    means, factor = vmr.gaussians()
    whitened = torch.linalg.solve(factor, (tails[:, None] - means)[..., None])
    assert whitened.norm(dim=(2, 3)).min() > 4
    between = vmr.outliers(tails, h, y, y < 2)[10:, 0]
    assert (((between - 5).abs() <= 1) | ((between - 25).abs() <= 5)).all()
    assert torch.isin(vmr.outliers(tails, h, y, y == 1), tails).all()


def test_the_loss_by_hand_and_under_a_shift_of_all_logits():
    inside, outside = H[:5, 0], H[5:9, 0]
    middle = (inside.mean() + outside.mean()) / 2
    by_hand = (middle - inside).exp().log1p().mean() + (outside - middle).exp().log1p().mean()
    for shift in (0, 40):
        found = margin_loss(inside + shift, outside + shift, torch.full((5,), 0.2))
        assert found.item() == pytest.approx(by_hand.item() / 2, rel=1e-4)


@pytest.mark.parametrize("learned_head", [False, True])
def test_only_trusted_rows_send_a_gradient_to_the_body(learned_head):
    h, head, vmr = H.clone().requires_grad_(), nn.Linear(4, 3), filled(learned_head=learned_head)
    vmr.loss(head, h, Y, Y < 2).backward()
    assert torch.equal(h.grad.any(1), Y < 2)
    assert not vmr.outliers(vmr._tails, h.detach(), Y, ALL).requires_grad
    assert vmr.loss(head, h, Y, torch.arange(90) == 0) == 0


def test_nothing_happens_until_two_classes_are_ready():
    vmr = Vmr(VmrOptions(), 180, 3, 4)
    vmr.begin_epoch(RandomSource(torch.device("cpu"), 0))
    vmr.enqueue(H, Y, Y == 0)
    assert vmr.loss(nn.Linear(4, 3), H, Y, ALL) == 0


def test_vmr_draws_none_of_the_learner_s_random_numbers():
    data, host = blobs((40, 40))[0], learners["ce"](judges_labels=False, vmr=OFTEN)
    plain, faint = (host.run(data, Schedule(epochs=5, vmr=vmr)).net for vmr in (0, 1e-30))
    assert same_weights(plain, faint)


def test_vmr_waits_for_its_start_and_fills_its_queues_an_epoch_before():
    run = new_run(learners["ce"](), blobs()[0], vmr=0.1)
    (net,) = run.new_members()
    assert [net.vmr_on for _ in run.epochs(5, last=False)] == [False] * 5
    assert [net.vmr_on for _ in run.epochs(5, warm_up=3)] == [False, False, True, True, True]


def test_a_few_unmixed_images_carry_the_whole_batch_s_gradient():
    host = learners["mixup"]()
    run = new_run(replace(host, vmr=VmrOptions(extra_images=0.25)), pictures(16), vmr=0.1)
    (net,) = run.new_members()
    net.vmr_on, x = True, run.view(torch.arange(16))
    h, _ = net(x, Unmixed(x, run.y, h=torch.zeros(16, 128)))
    offered = net._trusted[0]
    assert len(h) == len(offered) == 16
    torch.testing.assert_close(offered[:4], h[:4])
    weight = net.net.body[-3].bias
    ours = torch.autograd.grad(offered.sum(), weight, retain_graph=True)[0]
    torch.testing.assert_close(ours, 4 * torch.autograd.grad(h[:4].sum(), weight)[0])


@pytest.mark.parametrize("faded, lowest, highest", [(False, 0.4, 0.6), (True, 0.9, 1.0)])
def test_energy_tells_faded_tails_from_real_rows_and_cannot_tell_vos_s(faded, lowest, highest):
    y, noise = torch.arange(900) % 3, np.random.default_rng(0).normal(size=(900, 128))
    means = 1 + 2 * torch.eye(3).repeat_interleave(43, dim=1)[:, :128]
    h = means[y] + torch.tensor(noise, dtype=torch.float32)
    vmr = Vmr(VmrOptions(faded=faded), rows=1800, n_classes=3, width=128)
    vmr.begin_epoch(RandomSource(torch.device("cpu"), 0))
    vmr.enqueue(h, y, y >= 0)
    tails = vmr.fade(vmr._draw_tails()) if faded else vmr._draw_tails()
    scores = (torch.cat([h, tails]) @ means.T).logsumexp(1)
    assert lowest < roc_auc_score(np.arange(len(scores)) < len(h), scores) <= highest


@pytest.mark.parametrize(
    "data, net, asked, faded",
    [
        (pictures(), None, None, True),
        (pictures(), None, False, False),
        (pictures(), "mlp", None, False),
        (blobs()[0], None, None, False),
    ],
)
def test_tails_fade_for_image_nets_unless_the_user_says(data, net, asked, faded):
    run = new_run(learners["ce"](vmr=VmrOptions(faded=asked)), data, net=net, vmr=0.1)
    assert run.new_members()[0].vmr.options.faded is faded


class NeverTrusts(Method):
    def train(self, run):
        (net,) = run.new_members()
        for _ in run.epochs(run.budget):
            for rows in run.batches():
                run.step(nn.functional.cross_entropy(net(run.view(rows))[1], run.y[rows]), net)


class OwnLoop:
    def fit(self, data, schedule):
        return learners["ce"]().fit(data, replace(schedule, vmr=0.0))


@pytest.mark.slow
@pytest.mark.parametrize("learner, cause", [(NeverTrusts(), "net.trust"), (OwnLoop(), "its own")])
def test_a_learner_that_vmr_cannot_reach_is_refused(learner, cause):
    data = blobs((40, 40))[0]
    options = {"learner": learner, "epochs": 3, "rehearsal": False}
    labelproof.train(data.x, data.y, **options)
    with pytest.raises(InputError, match=f"VMR cannot reach.*{cause}"):
        labelproof.train(data.x, data.y, vmr=0.1, **options)


def test_a_run_in_which_vmr_never_acted_says_so():
    host = learners["ce"](judges_labels=False)
    with pytest.warns(InputWarning, match="VMR never acted"):
        assert host.fit(blobs((4, 4))[0], Schedule(epochs=2, vmr=0.1)).details["vmr"] == 0
    assert host.fit(blobs((40, 40))[0], Schedule(epochs=8, vmr=0.1)).details["vmr"] == 0.1


@pytest.mark.parametrize(
    "name, asked, net, start, extra_images",
    [
        ("dividemix", {}, None, 0.7, 0),
        ("unicon", {}, None, 0.7, 0),
        ("mixup", {}, None, 0.7, 0.03),
        ("dividemix", {}, "convnet", 0.4, 0.03),
        ("dividemix", {"vmr": VmrOptions()}, None, 0.4, 0.03),
    ],
)
def test_the_fast_net_has_its_own_options_unless_the_user_gives_some(
    name, asked, net, start, extra_images
):
    run = learners[name](judges_labels=False, **asked).run(pictures(4), Schedule(net, 2, vmr=0.1))
    options = run.models[0].vmr.options
    assert (options.start, options.extra_images) == (start, extra_images)


def test_with_no_extra_images_vmr_trains_the_last_layer_alone():
    run = new_run(learners["dividemix"](vmr=VmrOptions(extra_images=0)), pictures(), vmr=0.1)
    (net,) = run.new_members()
    net.vmr_on, x = True, run.view(torch.arange(18))
    net.vmr.begin_epoch(run.dice)
    for _ in range(4):
        net(x, Unmixed(x, run.y, h=net.features(x).detach()))
        net.vmr_loss(0)
    net(x, Unmixed(x, run.y, h=net.features(x).detach()))
    net.vmr_loss(0.1).backward()
    reached = {name for name, weight in net.net.named_parameters() if weight.grad is not None}
    assert reached == {"head.weight", "head.bias"}
