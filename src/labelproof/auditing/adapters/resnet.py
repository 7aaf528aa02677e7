"""Published PreAct-ResNet checkpoints, loaded without running any code of theirs."""

import pickle
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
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
_RESAVE = "Save only its weights, with torch.save(model.state_dict(), path) or as safetensors."


def read_checkpoint(path: Path) -> Any:
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except (
        pickle.UnpicklingError,
        SafetensorError,
        RuntimeError,
        EOFError,
        LookupError,
        ValueError,
    ) as error:
        if out_of_memory(error):
            raise
        raise InputError(
            f"{path} is damaged, or holds more than weights, and loading that could run code. "
            + _RESAVE
        ) from error


def preact_resnet(checkpoint: Any, name: str) -> Classifier:
    """From a state dict, bare or within a dict, under any prefix. It takes normalised images."""
    found = dict(_nets_within(checkpoint, ""))
    if not found:
        raise InputError(
            f"{name} holds no PreAct-ResNet: no weight is named {_LANDMARK}. For another "
            "architecture, build the module in Python and call labelproof.audit(..., model=module)."
        )
    place, weights = next(iter(found.items()))
    if len(found) > 1:
        warn(f"{name} holds several nets, {quoted(found)}. The audit is of {place!r}.")
    try:
        with borrowed_global_state(0):
            net = Classifier(_body(weights), _head(weights))
        report = net.body.load_state_dict(weights, strict=False)
    except (KeyError, RuntimeError, ValueError) as error:
        if out_of_memory(error):
            raise
        raise _misfit(name, " ".join(str(error).split())[:200]) from error
    if missing := [key for key in report.missing_keys if "num_batches" not in key]:
        raise _misfit(name, f"it lacks {quoted(missing, 3)}")
    if strays := [key for key in report.unexpected_keys if key.startswith("layer")]:
        raise _misfit(name, f"it also has {quoted(strays, 3)}, as an ordinary ResNet does")
    if unused := {key.split(".")[0] for key in report.unexpected_keys} - {_head_name(weights)}:
        warn(f"{name}: the layers {quoted(sorted(unused))} do not classify, and are left out.")
    return net.eval()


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


def _nets_within(content: Any, place: str) -> Iterator[tuple[str, Weights]]:
    if not isinstance(content, Mapping):
        return
    tensors = {str(key): one for key, one in content.items() if isinstance(one, torch.Tensor)}
    prefixes = [key.removesuffix(_LANDMARK) for key in tensors if key.endswith(_LANDMARK)]
    for prefix in prefixes:
        # The head may sit beside the prefix, as `fc` does beside `encoder`.
        outer = prefix[: prefix.rfind(".", 0, -1) + 1]
        beside = {
            key.removeprefix(outer): one
            for key, one in tensors.items()
            if key.startswith(outer) and not key.startswith(tuple(filter(None, prefixes)))
        }
        inner = {k.removeprefix(prefix): one for k, one in tensors.items() if k.startswith(prefix)}
        yield (place + prefix).rstrip("."), beside | inner
    for key, value in content.items():
        yield from _nets_within(value, f"{place}{key}.")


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


def _head_name(weights: Weights) -> str:
    for name in _HEADS:
        if f"{name}.weight" in weights:
            return name
    raise ValueError(f"its last layer is not named {quoted(_HEADS)}")


def _head(weights: Weights) -> nn.Linear:
    name = _head_name(weights)
    n_classes, width = weights[f"{name}.weight"].shape
    head = nn.Linear(width, n_classes, bias=f"{name}.bias" in weights)
    head.load_state_dict({key: weights[f"{name}.{key}"] for key in head.state_dict()})
    return head


def _misfit(name: str, cause: str) -> InputError:
    return InputError(
        f"{name} is not a PreAct-ResNet of a known layout ({cause}). Build the module in Python, "
        "and call labelproof.audit(..., model=module)."
    )
