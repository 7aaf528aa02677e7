"""`labelproof.audit` on anyone's PyTorch module."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import labelproof
from labelproof import InputError
from labelproof.auditing.adapters.probe import odin_scores

pytestmark = pytest.mark.filterwarnings("ignore::labelproof.InputWarning")

RNG = np.random.default_rng(0)
X, FAR, FIT = (RNG.normal(size=(n, 6)).astype(np.float32) for n in (40, 30, 120))
Y = np.arange(40) % 3
IMAGES = RNG.integers(256, size=(12, 8, 8, 3), dtype=np.uint8)


def mlp(*ending, classes=3):
    torch.manual_seed(0)
    layers = nn.Linear(6, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.ReLU(inplace=True)
    return nn.Sequential(*layers, nn.Linear(8, classes), *ending)


def convnet():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 5, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(5, 3)).eval()


def outputs_by_hand(net, x):
    with torch.no_grad():
        h = copy.deepcopy(net).eval()[:4](torch.as_tensor(x))
        return {"logits": net[4](h), "features": h, "weight": net[4].weight, "bias": net[4].bias}


def odin_by_hand(net, x, step=0.0014):
    net, x = copy.deepcopy(net).double().eval(), torch.as_tensor(x).double().requires_grad_()
    (net(x) / 1000).log_softmax(dim=1).max(dim=1).values.sum().backward()
    top = (net(x + step * x.grad.sign()) / 1000).softmax(dim=1).max(dim=1).values.detach().numpy()
    return np.log((1 - top) / top)


class Wrapped(nn.Module):
    def __init__(self, net, finish):
        super().__init__()
        self.net, self.finish = net, finish
        self.projection = nn.Linear(8, 5)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        h = self.net[:4](x.mul_(1))
        return self.finish(self.net[4](h), self.projection(h))


def test_a_module_gives_the_audit_of_its_saved_outputs_and_the_real_odin():
    net, labels = mlp(), np.arange(120) % 3
    result = labelproof.audit((X, Y), far=FAR, fit=(FIT, labels), model=net)
    test, far, fit = (outputs_by_hand(net, x) for x in (X, FAR, FIT))
    saved = labelproof.audit(test | {"y": Y}, far=far, fit=fit | {"y": labels})
    pd.testing.assert_frame_equal(result.scores.drop("odin"), saved.scores)
    assert {"mahalanobis", "react", "knn"} <= set(saved.scores.index)
    assert result.id_scores("odin") == pytest.approx(odin_by_hand(net, X), abs=1e-9)
    assert (result.id_scores("odin") < result.id_scores("temperature_msp")).mean() > 0.9
    assert odin_scores(net, X, "cpu") == pytest.approx(result.id_scores("odin"), abs=1e-9)


@pytest.mark.parametrize("fails", [False, True])
def test_the_module_is_left_as_it_was_found(fails):
    module = Wrapped(mlp(), lambda z, _: z)
    module.net[2].eval()
    module.net[0].weight.requires_grad_(False)

    def condition():
        return (
            [(m.training, len(m._forward_hooks)) for m in module.modules()],
            [(p.requires_grad, p.grad) for p in module.parameters()],
            [value.tolist() for value in module.state_dict().values()],
            torch.get_rng_state().tolist(),
        )

    before, loader = condition(), DataLoader(TensorDataset(torch.tensor(X)), 16, shuffle=True)
    if fails:
        with pytest.raises(InputError, match=r"batch of far1 \(torch.float32 of shape \(30, 2\)"):
            labelproof.audit(loader, far=FAR[:, :2], model=module)
    else:
        with torch.inference_mode():
            assert "odin" in labelproof.audit(loader, far=FAR, model=module).values
    assert condition() == before


TENSORS = TensorDataset(torch.tensor(X), torch.tensor(Y), torch.arange(40))
INPUTS = {
    "a loader with indices": lambda: DataLoader(TENSORS, 7),
    "a data set": lambda: TENSORS,
    "a generator": lambda: (batch for batch in DataLoader(TENSORS, 7)),
    "dict batches": lambda: DataLoader([{"image": x, "label": y} for x, y, _ in TENSORS], 7),
    "float64 tensors": lambda: (torch.tensor(X).double(), torch.tensor(Y)),
    "lists": lambda: (X.tolist(), Y.tolist()),
    "a table": lambda: pd.DataFrame(X).assign(kind=Y),
}


@pytest.mark.parametrize("form", INPUTS)
def test_every_form_of_input_gives_the_same_rows(form):
    expected = labelproof.audit((X, Y), model=mlp()).summary
    found = labelproof.audit(INPUTS[form](), model=mlp(), label="kind").summary
    assert found["nll"] == pytest.approx(expected["nll"])
    if form not in ("float64 tensors", "lists"):
        assert found["data"]["test"]["digest"] == expected["data"]["test"]["digest"]


def test_tables_are_matched_to_the_test_columns_by_name(tmp_path):
    table = pd.DataFrame(X, columns=list("abcdef")).assign(kind=Y)
    table.to_csv(tmp_path / "test.csv", index=False)
    far = {"turned": table.iloc[:, ::-1], "bare": table.drop(columns="kind"), "array": X}
    result = labelproof.audit(tmp_path / "test.csv", far=far, model=mlp(), label="kind")
    for values in result.ood_scores("energy").values():
        assert values == pytest.approx(result.id_scores("energy"))


MODULES = {
    "softmax": lambda: mlp(nn.Softmax(dim=1)),
    "log-softmax": lambda: mlp(nn.LogSoftmax(dim=1)),
    "a tuple": lambda: Wrapped(mlp(), lambda z, projected: (projected, z)),
    "a dict": lambda: Wrapped(mlp(), lambda z, projected: {"other": projected, "logits": z}),
    "a later linear layer": lambda: Wrapped(mlp(), lambda z, _: z),
    "float64": lambda: mlp().double(),
}


@pytest.mark.parametrize("form", MODULES)
def test_the_logits_and_the_features_are_found(form):
    def run(model):
        return labelproof.audit(X, far=FAR, fit=FIT, model=model, scores="react,odin")

    expected, found = run(mlp()), run(MODULES[form]())
    for name in ("energy", "react", "odin"):
        assert found.values[name] == pytest.approx(expected.values[name], abs=1e-5)


def test_a_last_batch_of_one_row_survives_a_squeeze():
    class Squeeze(nn.Module):
        def forward(self, x):
            return x.squeeze()

    net, images = convnet(), np.tile(IMAGES, (3, 1, 1, 1))[:33]
    expected = labelproof.audit(images, far=images[:1], model=net).rows
    net[3] = Squeeze()
    pd.testing.assert_frame_equal(
        labelproof.audit(images, far=images[:1], model=net).rows, expected
    )
    assert len(expected) == 34


def test_one_sigmoid_output_is_two_classes():
    result = labelproof.audit((X, Y % 2), far=FAR, model=mlp(nn.Sigmoid(), classes=1))
    logit = outputs_by_hand(mlp(classes=1), X)["logits"].numpy().ravel()
    assert result.id_scores("margin") == pytest.approx(-np.abs(logit))
    assert (result.id_scores("odin") < result.id_scores("temperature_msp")).mean() > 0.9


def test_a_named_layer_gives_the_features():
    net = convnet()

    def run(layer):
        return labelproof.audit(IMAGES[:4], far=IMAGES[4:6], fit=IMAGES[6:], model=net, layer=layer)

    for layer in ("1", net[3], "4"):
        assert run(layer).values["knn"] == pytest.approx(run(None).values["knn"], abs=1e-6)
    assert "does not give the logits" in run("0").unavailable["react"]
    with pytest.raises(InputError, match=r"no layer 'pool'.*'4', '3'"):
        run("pool")


def test_what_a_module_cannot_give_is_explained():
    tokens = RNG.integers(9, size=(20, 4))
    bag = labelproof.audit(tokens, far=tokens, fit=tokens, model=nn.EmbeddingBag(9, 3))
    assert "real numbers" in bag.unavailable["odin"]
    assert "features" in bag.unavailable["knn"] and "layer=" in bag.summary["notes"][0]
    cut = labelproof.audit(X, far=FAR, model=Wrapped(mlp(), lambda z, _: 2 * z.detach()))
    assert "no gradient" in cut.unavailable["odin"]
    assert "does not give the logits" in cut.unavailable["scale"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": Wrapped(mlp(), lambda z, _: z.argmax(1))}, "must return logits"),
        ({"model": Wrapped(mlp(), lambda z, _: z * torch.nan)}, "logits holds NaN at row 0"),
        ({"model": len}, "pass its outputs instead"),
        ({"model": "absent.pth"}, "no model at absent.pth"),
        ({"test": iter([])}, "no rows"),
        ({"test": (X, Y + 5)}, "out of range"),
        ({"test": X.astype(str)}, "must be numbers"),
        ({"std": "0,1"}, "above 0"),
        ({"test": IMAGES, "mean": [0, 1]}, "3 channels"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        labelproof.audit(**{"test": X, "model": mlp()} | arguments)


def test_images_are_normalised_and_odin_steps_in_pixels(tmp_path):
    net, mean, std = convnet(), np.array([0.5, 0.4, 0.3]), np.array([0.2, 0.3, 0.1])
    x = ((IMAGES / 255 - mean) / std).transpose(0, 3, 1, 2)
    for row, image in enumerate(IMAGES):
        (tmp_path / "abc"[row // 4]).mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / "abc"[row // 4] / f"{row:02}.png")
    expected = odin_by_hand(net, x, 0.0014 / torch.tensor(std).view(3, 1, 1))
    for test in (x, IMAGES, IMAGES.transpose(0, 3, 1, 2), tmp_path):
        result = labelproof.audit(test, far=IMAGES[:, :5, :, :1], model=net, mean=mean, std=std)
        assert result.id_scores("odin") == pytest.approx(expected, abs=1e-8)
    assert result.predictions.y.tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert any("scaled to 8 × 8" in note for note in result.summary["notes"])
    turned = labelproof.audit(tmp_path, model=net, classes=["c", "b", "a"])
    assert turned.predictions.y.tolist() == result.predictions.y.tolist()[::-1]


def test_other_inputs_under_the_same_labels_are_not_paired():
    audits = [labelproof.audit((x, Y), model=mlp()) for x in (X, X + 1)]
    with pytest.raises(InputError, match="inputs of the test set differ"):
        labelproof.compare(audits)
