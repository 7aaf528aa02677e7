"""From a config, or the user's module, to a `Classifier`."""

import copy

import numpy as np
import torch
from torch import nn

from labelproof._util.errors import InputError, out_of_memory
from labelproof.nn.backbones.conv import Whitening
from labelproof.nn.backbones.mlp import NECK_WIDTH, LabelNeck
from labelproof.nn.classifier import OWN, Classifier, NetConfig
from labelproof.nn.inputs import ChannelScale, as_batch, even_sample
from labelproof.nn.randomness import borrowed_global_state
from labelproof.nn.registry import nets


def build_net(config: NetConfig, seed: int = 0, module: nn.Module | None = None) -> Classifier:
    """A new net on the CPU, in eval mode. An `OWN` config needs the user's `module`."""
    shape, scale = config.shape, None
    blank = as_batch(torch.zeros(2, *shape), "cpu")
    with borrowed_global_state(seed), torch.no_grad():
        if config.name != OWN:
            body = nets.find(config.name)(shape, **config.options).eval()
            scale = ChannelScale(shape[2]) if len(shape) == 3 else None
        elif module is not None:
            body = _own_backbone(module, blank, config.n_classes)
        else:
            raise InputError(
                "This model was trained with your own PyTorch module, and code is never saved. "
                "Load it from Python, and pass a new instance of that module."
            )
        width = body(blank).shape[1]
        if config.neck:
            body, width = LabelNeck(body, width, config.n_classes), NECK_WIDTH
        net = Classifier(body, nn.Linear(width, config.n_classes), scale, config)
    if config.name != OWN:
        net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return net.eval()


def fit_to_images(net: Classifier, images: np.ndarray) -> None:
    """Set the layers that come from the training images' statistics, and not from gradients."""
    if not isinstance(net.scale, ChannelScale):  # a net for vectors, or the user's own
        return
    net.scale.fit(images)
    for layer in net.body.modules():
        if isinstance(layer, Whitening):
            layer.fit(net.scale(even_sample(images, 2**19)))


def _own_backbone(module: nn.Module, blank: torch.Tensor, n_classes: int) -> nn.Module:
    """A copy of the module, less the linear layer that gives its class scores if it has one."""
    body = copy.deepcopy(module).cpu().float().eval()
    called: list[tuple[str, torch.Tensor]] = []
    hooks = [
        layer.register_forward_hook(lambda _, __, out, name=name: called.append((name, out)))
        for name, layer in body.named_modules()
        if isinstance(layer, nn.Linear) and layer.out_features == n_classes
    ]
    try:
        output = body(blank)
    except (RuntimeError, TypeError, ValueError) as error:
        if out_of_memory(error):
            raise
        raise InputError(
            f"Your module cannot take a float32 batch of shape {tuple(blank.shape)}: {error}. "
            "Make its first layer fit these rows."
        ) from error
    for hook in hooks:
        hook.remove()
    if not isinstance(output, torch.Tensor) or output.ndim != 2 or len(output) != len(blank):
        raise InputError(
            "Your module must return one tensor with a row per input: features (n, d) or "
            f"logits (n, {n_classes}). Flatten its output, or wrap it."
        )
    if called and torch.equal(called[-1][1], output):
        name = called[-1][0]
        if not name:
            return nn.Identity()
        body.set_submodule(name, nn.Identity())
    elif called and _is_softmax(called[-1][1], output):
        raise InputError("Your module ends in a softmax. Remove it, so that it returns logits.")
    return body


def _is_softmax(logits: torch.Tensor, output: torch.Tensor) -> bool:
    forms = logits.softmax(-1), logits.log_softmax(-1)
    return logits.shape == output.shape and any(torch.allclose(form, output) for form in forms)
