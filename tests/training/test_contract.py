"""What every registered learner must do. A new learner is tested by being registered."""

import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from training_runs import blobs, pictures, same_weights, training_set

from labelproof._util.errors import InputError, InputWarning
from labelproof.nn.infer import run_net
from labelproof.nn.store import net_from_state, net_state
from labelproof.training import vmr as vmr_module
from labelproof.training.contract import Schedule, learners
from labelproof.training.loop import checkpoint
from labelproof.training.loop.epochs import Loop
from labelproof.training.loop.method import Method, frozen
from labelproof.training.parts.selectors import settle

pytestmark = pytest.mark.filterwarnings("ignore::labelproof._util.errors.InputWarning")

READS = {"item", "tolist", "cpu", "numpy", "nonzero", "unique", "__bool__", "__int__", "__float__"}
SHORT = Schedule(epochs=4, device="cpu")
ON_THE_LOOP = [name for name in learners if isinstance(learners[name](), Method)]


@pytest.fixture(autouse=True)
def _brief_purifier(monkeypatch):
    monkeypatch.setattr("labelproof.training.learners.dmlp.PURIFYING_EPOCHS", 20)


def narrow(name):
    learner = learners[name]()
    return replace(learner, mlp={"width": 16}) if name in ON_THE_LOOP else learner


@pytest.fixture(params=list(learners))
def learner(request):
    return narrow(request.param)


@pytest.fixture(params=ON_THE_LOOP)
def method(request):
    return narrow(request.param)


def check(learned, data):
    n, k, net = len(data.y), data.n_classes, learned.net
    logits, features = run_net(net, data.x, "cpu")
    assert logits.shape == learned.posterior.shape == (n, k)
    assert np.isfinite(logits).all()
    assert not any(module.training for module in net.modules())
    weight, bias = net.head.weight.detach().numpy(), net.head.bias.detach().numpy()
    np.testing.assert_allclose(features @ weight.T + bias, logits, atol=1e-3, rtol=1e-3)
    np.testing.assert_allclose(learned.posterior.sum(1), 1, atol=1e-5)
    assert learned.posterior.min() >= 0
    json.dumps(learned.details, allow_nan=False)
    return logits


def test_learns_through_noise_and_finds_it(learner):
    data, truth = blobs((50, 50, 50), wrong=0.2, verified=[0])
    learned = learner.fit(data, replace(SHORT, epochs=10))
    assert (check(learned, data).argmax(1) == truth).mean() > 0.9
    suspect, wrong = learned.posterior[np.arange(150), data.y] < 0.5, data.y != truth
    assert 2 * (suspect & wrong).sum() / (suspect.sum() + wrong.sum()) > 0.8
    assert learned.posterior[0, data.y[0]] == 1
    assert learned.trusted is None or learned.trusted[0]


def test_images_with_vmr_and_a_net_that_can_be_stored(method):
    data = pictures()
    learned = method.fit(data, replace(SHORT, vmr=0.1))
    again = net_from_state(net_state(learned.net))
    np.testing.assert_array_equal(run_net(again, data.x, "cpu")[0], check(learned, data))
    assert learned.details.items() >= {"epochs": 4, "net": "fastnet"}.items()


def test_101_clean_rows_keep_their_minority_class(learner):
    data, truth = blobs((76, 25))
    predicted = check(learner.fit(data, replace(SHORT, epochs=10)), data).argmax(1)
    assert min((predicted[truth == label] == label).mean() for label in (0, 1)) > 0.85


@pytest.mark.parametrize(
    "sizes",
    [(16, 16, 1, 0), (2,) * 50 + (1,) * 50, (1, 1)],
    ids=["a last batch of one row, a class of one and an empty class", "100 classes", "two rows"],
)
def test_awkward_sizes(method, sizes):
    data, _ = blobs(sizes, kind="embeddings")
    batch = 16 if len(data.y) < 100 else 128
    method = type("Hasty", (type(method),), {"batch_for": lambda *_: batch})(mlp=method.mlp)
    check(method.fit(data, replace(SHORT, vmr=0.1)), data)


def test_random_labels_on_identical_rows_of_which_the_verified_ones_stand(method):
    y = np.random.default_rng(0).integers(3, size=24)
    data = training_set(np.zeros((24, 3), np.float32), y, verified=range(4))
    check(learned := method.fit(data, SHORT), data)
    assert (learned.posterior[range(4), y[:4]] == 1).all()
    assert learned.trusted[:4].all()


@pytest.mark.parametrize("spared", [0, 1], ids=["no row", "no row but one class's"])
@pytest.mark.parametrize("name", [name for name in ON_THE_LOOP if learners[name].selects])
def test_a_selection_that_comes_back_empty(name, spared, monkeypatch):
    calls = []

    def nothing(run, trusted, losses):
        calls.append(settle(run, run.y < spared, losses))
        return calls[-1]

    for path, module in list(sys.modules.items()):
        if path.startswith("labelproof.training.learners.") and hasattr(module, "settle"):
            monkeypatch.setattr(module, "settle", nothing)
    data, _ = blobs((12, 12, 12))
    run = narrow(name).run(data, replace(SHORT, vmr=0.1))
    assert np.isfinite(run_net(frozen(run), data.x, "cpu")[0]).all()
    assert any("Almost no row" in note for note in run.tally.notes) == bool(calls and not spared)


def test_a_loss_that_is_not_finite_is_undone(method, monkeypatch):
    step, poisoned = Loop.step, []

    def once(self, loss, *members):
        if self.tally.epochs == 3 and not poisoned:
            poisoned.append(loss := loss * torch.nan)
        step(self, loss, *members)

    monkeypatch.setattr(Loop, "step", once)
    data, _ = blobs((12, 12))
    with pytest.warns(InputWarning, match="ran again at a lower learning rate"):
        check(method.fit(data, replace(SHORT, vmr=0.1)), data)


def test_a_killed_run_ends_with_the_same_weights(method, tmp_path, monkeypatch):
    write = checkpoint.Checkpoint.write_if_due

    def keep_a_copy(self, tally, tensors):
        write(self, tally, tensors)
        shutil.copytree(tmp_path / "whole", tmp_path / str(tally["epochs"]))

    monkeypatch.setattr(vmr_module, "READY", 2)
    data, _ = blobs((16, 16), wrong=0.2)
    method = replace(method, vmr=replace(method.vmr, refresh=1))
    schedule = replace(SHORT, epochs=6, vmr=0.1)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(checkpoint.Checkpoint, "write_if_due", keep_a_copy)
        whole = method.fit(data, replace(schedule, checkpoints=tmp_path / "whole"))
    begin, begun = Loop._begin, []
    monkeypatch.setattr(Loop, "_begin", lambda *args: begun.append(begin(*args)))
    for killed_after in (2, 4):
        begun.clear()
        resumed = method.fit(data, replace(schedule, checkpoints=tmp_path / str(killed_after)))
        assert len(begun) == 6 - killed_after
        assert same_weights(resumed.net, whole.net)
        np.testing.assert_array_equal(resumed.posterior, whole.posterior)
        assert resumed.details == whole.details


def test_vmr_acts_and_global_randomness_plays_no_part(method, monkeypatch):
    monkeypatch.setattr(vmr_module, "READY", 2)
    data, _ = blobs((16, 16), wrong=0.1)
    method = replace(method, vmr=replace(method.vmr, start=0, refresh=1))
    nets = []
    for global_seed, vmr in enumerate((0, 0, 1)):
        torch.manual_seed(global_seed)
        before = torch.get_rng_state(), np.random.get_state()[2]  # noqa: NPY002
        nets.append(frozen(method.run(data, replace(SHORT, epochs=6, vmr=vmr))))
        assert torch.equal(before[0], torch.get_rng_state())
        assert before[1] == np.random.get_state()[2]  # noqa: NPY002
    assert same_weights(nets[0], nets[1])
    assert not same_weights(nets[0], nets[2])


def test_no_step_reads_a_value_back_from_the_device(method, monkeypatch):
    pace, stepping, reads = Loop.pace, [], set()

    def watched(loop, steps):
        for step in pace(loop, steps):
            stepping.append(True)
            yield step
            stepping.clear()

    class Spy(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if stepping and function.__name__ in READS:
                reads.add(function.__name__)
            return function(*args, **kwargs or {})

    monkeypatch.setattr(Loop, "pace", watched)
    with Spy():
        steps = method.run(blobs((8, 8))[0], SHORT).tally.steps
    assert steps >= 4
    assert not reads


def test_presets_name_real_settings(method):
    assert {"cifar10", "cifar100"} <= method.presets.keys()
    for settings in method.presets.values():
        assert replace(method, **settings).paper_epochs >= 200
    with pytest.raises(InputError, match=r"no preset named 'cifar'.*'cifar10'"):
        method.fit(blobs()[0], replace(SHORT, preset="cifar"))
