"""Published checkpoints and transformers classifiers, with no glue code."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F

import labelproof
from labelproof import InputError
from labelproof.auditing.adapters.resnet import CIFAR10_SCALE, preact_resnet, read_checkpoint
from labelproof.nn.backbones.conv import Block, Bottleneck, PreActResNet

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::labelproof.InputWarning")]

IMAGES = np.random.default_rng(0).integers(256, size=(6, 8, 8, 3), dtype=np.uint8)
X = torch.tensor((IMAGES / 255 - CIFAR10_SCALE[0]) / CIFAR10_SCALE[1]).permute(0, 3, 1, 2).float()


def published(block):
    torch.manual_seed(0)
    net = PreActResNet(3, block, (2, 1, 1, 1))
    net.linear = nn.Linear(512 * block.expansion, 10)
    net(X)  # so that batch norm has statistics
    return dict(net.state_dict())


WEIGHTS = published(Block)


def by_hand(weights, x):
    """The forward passes of DivideMix (with a stem batch norm) and of He et al. (without)."""

    def activate(x, name):
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.relu(F.batch_norm(x, *(weights[f"{name}.{part}"] for part in parts)))

    def conv(x, name, stride=1):
        kernel = weights[f"{name}.weight"]
        return F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)

    stem = "bn1.weight" in weights
    x = activate(conv(x, "conv1"), "bn1") if stem else conv(x, "conv1")
    for name, stride in {"1.0": 1, "1.1": 1, "2.0": 2, "3.0": 2, "4.0": 2}.items():
        a = activate(x, f"layer{name}.bn1")
        skip = conv(a, f"layer{name}.shortcut.0", 2) if stride == 2 else a if stem else x
        inner = activate(conv(a, f"layer{name}.conv1", stride), f"layer{name}.bn2")
        x = conv(inner, f"layer{name}.conv2") + skip
    x = activate(x, "bn") if "bn.weight" in weights else x
    return F.linear(x.mean(dim=(2, 3)), weights["linear.weight"], weights["linear.bias"])


def prefixed(prefix, weights=WEIGHTS):
    return {prefix + key: value for key, value in weights.items()}


PLAIN = {key: value for key, value in WEIGHTS.items() if not key.startswith("bn1.")}
LAST_NORM = PLAIN | prefixed("bn.", nn.BatchNorm2d(512).state_dict())
BESIDE = {
    ("module.fc" + k[6:] if "linear" in k else "module.encoder." + k): v for k, v in WEIGHTS.items()
}


@pytest.mark.parametrize(
    ("checkpoint", "weights"),
    [
        (prefixed("module."), WEIGHTS),
        ({"epoch": 9, "net1": prefixed("_orig_mod."), "net2": PLAIN}, WEIGHTS),
        ({"state_dict": WEIGHTS | {"projection_head.weight": torch.ones(2)}}, WEIGHTS),
        (BESIDE, WEIGHTS),
        (PLAIN, PLAIN),
        (LAST_NORM, LAST_NORM),
    ],
)
def test_the_usual_layouts_load(checkpoint, weights):
    with torch.no_grad():
        torch.testing.assert_close(preact_resnet(checkpoint, "it")(X), by_hand(weights, X))


def test_bottleneck_blocks_are_recognised():
    assert preact_resnet(published(Bottleneck), "it")(X).shape == (6, 10)


def test_safetensors_checkpoints_are_read(tmp_path):
    save_file({"fc.bias": torch.ones(2)}, tmp_path / "net.safetensors")
    assert read_checkpoint(tmp_path / "net.safetensors")["fc.bias"].tolist() == [1, 1]


def test_the_command_audits_a_checkpoint(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("labelproof.report.audit.page.draw", lambda name, audit: None)
    filename = "net.pth.tar"
    torch.save(prefixed("module."), tmp_path / filename)
    np.savez(tmp_path / "test.npz", x=IMAGES, y=[9, 3, 3, 0, 1, 2])
    np.savez(tmp_path / "far.npz", x=IMAGES[:, :, :, 0])
    done = cli(
        *("audit", "--model", tmp_path / filename, "--test", tmp_path / "test.npz"),
        *("--far", tmp_path / "far.npz", "--out", tmp_path / "out"),
    )
    assert done.status == 0, done.err
    saved = json.loads((tmp_path / "out" / "audit.json").read_text(encoding="utf-8"))
    loss = F.cross_entropy(by_hand(WEIGHTS, X), torch.tensor([9, 3, 3, 0, 1, 2]))
    assert saved["nll"] == pytest.approx(loss.item(), rel=1e-5)
    assert "odin" in saved["scores"] and "DivideMix's mean" in done.err


@pytest.mark.parametrize(
    ("checkpoint", "message"),
    [
        ({"weight": torch.ones(1)}, "no weight is named"),
        ({k: v for k, v in WEIGHTS.items() if "linear" not in k}, "last layer is not named"),
        ({k: v for k, v in WEIGHTS.items() if "layer2.0.bn2" not in k}, "lacks 'layer2.0.bn2"),
        (WEIGHTS | {"layer2.0.shortcut.1.weight": torch.ones(128)}, "ordinary ResNet"),
        (WEIGHTS | {"layer2.0.bn1.weight": torch.ones(128)}, "size mismatch"),
    ],
)
def test_other_architectures_are_refused(checkpoint, message):
    with pytest.raises(InputError, match=message):
        labelproof.audit(IMAGES, model=checkpoint)


def test_a_file_that_is_more_than_weights_is_never_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    torch.save({"net": Touches()}, tmp_path / "code.pt")
    for name in ("text.pt", "text.safetensors", "empty.pth"):
        (tmp_path / name).write_text("" if "empty" in name else "hello")
    for path in list(tmp_path.iterdir()):
        with pytest.raises(InputError, match="damaged, or holds more than weights"):
            labelproof.audit(IMAGES, model=path)
    assert not (tmp_path / "touched").exists()


def test_a_transformers_classifier_uses_its_own_processor_and_class_names(tmp_path):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.ViTConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8,
        image_size=12, patch_size=4, id2label={0: "dog", 1: "cat", 2: "owl"}, initializer_range=1.0,
    )  # fmt: skip
    model = transformers.ViTForImageClassification(config).eval()
    model.save_pretrained(tmp_path / "vit")
    settings = {"image_processor_type": "ViTImageProcessor", "size": 12, "image_std": [0.3] * 3}
    (tmp_path / "vit" / "preprocessor_config.json").write_text(json.dumps(settings))
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path / "vit")
    batch = processor(list(IMAGES), return_tensors="pt")
    np.savez(tmp_path / "test.npz", x=IMAGES, y=["cat", "dog"] * 3)
    loss = model(**batch, labels=torch.tensor([1, 0] * 3)).loss.item()

    from_folder = labelproof.audit(
        tmp_path / "test.npz", far=IMAGES, fit=IMAGES, model=tmp_path / "vit"
    )
    in_memory = labelproof.audit([{**batch, "labels": [1, 0] * 3}], far=batch, model=model, std=0.3)
    assert from_folder.summary["classes"] == ["dog", "cat", "owl"]
    assert from_folder.summary["nll"] == pytest.approx(loss, 1e-5) == in_memory.summary["nll"]
    assert from_folder.values["odin"] == pytest.approx(in_memory.values["odin"], abs=1e-8)
    assert "react" in from_folder.values

    model.vit.save_pretrained(tmp_path / "backbone")
    with pytest.raises(InputError, match="no trained classifier"):
        labelproof.audit(IMAGES, model=tmp_path / "backbone")
