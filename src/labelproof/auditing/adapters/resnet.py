"""Published PreAct-ResNet checkpoints, loaded without running any code of theirs."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn
from torch.nn.functional import relu

from labelproof._util.errors import InputError, out_of_memory, quoted, warn
from labelproof.nn.backbones.conv import Block, Bottleneck, PreActResNet
from labelproof.nn.classifier import Classifier
from labelproof.nn.randomness import borrowed_global_state

Weights = Mapping[str, torch.Tensor]

# The means and deviations in DivideMix's loaders, which its successors copy.
CIFAR10_SCALE = (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)
CIFAR100_SCALE = (0.507, 0.487, 0.441), (0.267, 0.256, 0.276)

_LANDMARK = "layer1.0.conv1.weight"
_HEADS = ("linear", "fc", "classifier", "head")
_UNREADABLE = UnpicklingError, SafetensorError, RuntimeError, EOFError, LookupError, ValueError


def read_checkpoint(path: Path) -> Any:
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except _UNREADABLE as error:
        if out_of_memory(error):
            raise
        raise InputError(
            f"{path} is damaged, or holds more than weights, and loading that could run code. "
            "Save only its weights, with torch.save(model.state_dict(), path) or as safetensors."
        ) from error


def preact_resnet(checkpoint: Any, name: str) -> Classifier:
    """From a state dict, bare or within a dict, under any prefix. It takes normalised images."""
    tensors = dict(_flattened(checkpoint, ""))
    prefixes = [key.removesuffix(_LANDMARK) for key in tensors if key.endswith(_LANDMARK)]
    if len(prefixes) > 1:
        warn(f"{name} holds several nets, {quoted(prefixes)}. The audit is of the first.")
    try:
        if not prefixes:
            raise ValueError(f"no weight is named {_LANDMARK}")
        return _loaded(tensors, prefixes[0]).eval()
    except (KeyError, RuntimeError, ValueError) as error:
        if out_of_memory(error):
            raise
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{name} is not a PreAct-ResNet of a known layout ({cause}). Build the module in "
            "Python, and call labelproof.audit(..., model=module)."
        ) from error


class _PlainPreActResNet(PreActResNet):
    """He et al.'s layout: no batch norm in the stem, identity shortcuts that are not activated,
    and in some checkpoints a last batch norm, `bn`."""

    def __init__(self, *layout: Any, last_norm: int) -> None:
        super().__init__(*layout)
        del self.bn1
        self.bn = nn.BatchNorm2d(last_norm) if last_norm else None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.conv1(x)
        for block in (*self.layer1, *self.layer2, *self.layer3, *self.layer4):
            # A block adds its activated input where this layout adds the input itself.
            x = block(x) if len(block.shortcut) else block(x) + (x - relu(block.bn1(x)))
        return (x if self.bn is None else relu(self.bn(x))).mean(dim=(2, 3))


def _flattened(content: Any, prefix: str) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(content, torch.Tensor):
        yield prefix[:-1], content
    elif isinstance(content, Mapping):
        for key, value in content.items():
            yield from _flattened(value, f"{prefix}{key}.")


def _loaded(tensors: Weights, prefix: str) -> Classifier:
    weights = {k.removeprefix(prefix): one for k, one in tensors.items() if k.startswith(prefix)}
    # The head may sit beside the prefix, as `fc` does beside `encoder`.
    heads = [at + name for at in (prefix, re.sub(r"[^.]*\.$", "", prefix)) for name in _HEADS]
    if not (head := next((one for one in heads if f"{one}.weight" in tensors), None)):
        raise ValueError(f"its last layer is not named {quoted(_HEADS)}")
    n_classes, width = tensors[f"{head}.weight"].shape
    with borrowed_global_state(0):
        net = Classifier(_body(weights), nn.Linear(width, n_classes, f"{head}.bias" in tensors))
    net.head.load_state_dict({key: tensors[f"{head}.{key}"] for key in net.head.state_dict()})
    missing, extra = net.body.load_state_dict(weights, strict=False)
    if missing := [key for key in missing if "num_batches" not in key]:
        raise ValueError(f"it lacks {quoted(missing, 3)}")
    if blocks := [key for key in extra if key.startswith("layer")]:
        raise ValueError(f"it also has {quoted(blocks, 3)}, as an ordinary ResNet does")
    if unused := {key.split(".")[0] for key in extra} - {head.removeprefix(prefix)}:
        warn(f"The checkpoint's layers {quoted(sorted(unused))} do not classify, and are left out.")
    return net


def _body(weights: Weights) -> PreActResNet:
    block = Bottleneck if "layer1.0.conv3.weight" in weights else Block
    depths = tuple(
        sum(bool(re.fullmatch(rf"layer{stage}\.\d+\.conv1\.weight", key)) for key in weights)
        for stage in range(1, 5)
    )
    channels = weights["conv1.weight"].shape[1]
    if "bn1.weight" in weights:
        return PreActResNet(channels, block, depths)
    last_norm = len(weights.get("bn.weight", ()))
    return _PlainPreActResNet(channels, block, depths, last_norm=last_norm)
