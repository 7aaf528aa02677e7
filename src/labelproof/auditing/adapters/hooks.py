"""Find the logits and the features of any module, with forward hooks."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn

from labelproof._util.errors import InputError, quoted, warn

Inputs = dict[str, torch.Tensor]
"""A module's keyword arguments. A lone tensor is passed by position, whatever its key."""

Calls = dict[nn.Module, tuple[Any, Any]]
"""Each hooked layer's first input and its output, in the order of their last calls."""


class FeatureExtractor:
    """Calls a module for its logits (n, K) and, if they can be found, its features (n, d).

    The features are the output of `layer`, or else the input of the last linear layer, `head`.
    """

    def __init__(self, module: nn.Module, layer: str | nn.Module | None) -> None:
        layers = dict(module.named_modules())
        self.module = module
        self.head: Any = None
        self._layer = layers.get(layer) if isinstance(layer, str) else layer
        if layer is not None and self._layer not in layers.values():
            last = quoted(reversed(list(layers)[1:]), 12)
            raise InputError(f"The model has no layer {layer!r}. Its last layers are {last}.")
        self._place = -1  # of the logits among what the module returns, once that is known
        self._head_gives_logits = False

    def __call__(self, inputs: Inputs) -> tuple[torch.Tensor, torch.Tensor | None]:
        if self._place < 0:
            self._find_head({key: x[[0, 0]] for key, x in inputs.items()})
        returned, calls = self._run(inputs, [self.head])
        logits = (
            calls[self.head][1].flatten(1) if self._head_gives_logits else returned[self._place]
        )
        if self._layer is not None and self._layer is not self.head:
            return logits, _pooled(_tensors(calls[self._layer][1])[0])
        return logits, None if self.head is None else calls[self.head][0].flatten(1)

    def _run(self, inputs: Inputs, layers: Iterable[Any]) -> tuple[list[torch.Tensor], Calls]:
        """The matrices that the module returns, and the calls of `layers` and the named layer."""
        calls: Calls = {}

        def hook(layer: nn.Module, args: Any, kwargs: dict[str, Any], output: Any) -> None:
            calls.pop(layer, None)
            calls[layer] = _copied(next(iter([*args, *kwargs.values()]), None)), _copied(output)

        copies = {key: x.clone() for key, x in inputs.items()}
        with ExitStack() as hooks:
            for layer in (one for one in {*layers, self._layer} if one is not None):
                hooks.enter_context(layer.register_forward_hook(hook, with_kwargs=True))
            result = self.module(**copies) if len(copies) > 1 else self.module(*copies.values())
        floats = [t for t in _tensors(result) if t.is_floating_point()]
        return [t.reshape(len(t), -1) for t in floats if t.shape[2:].numel() == 1], calls

    def _find_head(self, inputs: Inputs) -> None:
        linear = [layer for layer in self.module.modules() if isinstance(layer, nn.Linear)]
        returned, calls = self._run(inputs, linear)
        if not returned:
            raise InputError(
                "The model must return logits of shape (rows, classes): alone, in a tuple, or "
                "under the name 'logits'. Wrap it in a module that does."
            )
        if self._layer is not None and self._layer not in calls:
            raise InputError("The model never calls the given layer. Name one that it does call.")
        heads = [_head_of(output, calls) for output in returned]
        self._place = min(
            range(len(heads)), key=lambda at: (not heads[at][1], returned[at].shape[1])
        )
        self.head, self._head_gives_logits = heads[self._place]
        if len(returned) > 1:
            width = returned[self._place].shape[1]
            warn(f"The model returns several tensors. That of {width} columns is taken as logits.")
        if self.head is None and self._layer is None:
            warn(
                "The model has no last linear layer. Name the one that gives features with layer=."
            )


def _head_of(output: torch.Tensor, calls: Calls) -> tuple[Any, bool]:
    """The last linear layer as wide as `output`, and whether just a softmax or sigmoid follows."""
    candidates = {
        layer: z.flatten(1)
        for layer, (_, z) in reversed(calls.items())
        if isinstance(layer, nn.Linear) and z.ndim > 1 and z.flatten(1).shape == output.shape
    }
    for layer, z in candidates.items():
        endings = z, z.softmax(dim=1), z.log_softmax(dim=1), z.sigmoid()
        if any(torch.allclose(one.float(), output.float(), 1e-3, 1e-6) for one in endings):
            return layer, True
    return next(iter(candidates), None), False


def _copied(value: Any) -> Any:
    """A copy that is safe from the in-place operations that may follow."""
    return value.clone() if isinstance(value, torch.Tensor) else value


def _tensors(returned: Any) -> list[torch.Tensor]:
    if isinstance(returned, Mapping):
        returned = returned.get("logits", list(returned.values()))
    returned = getattr(returned, "logits", returned)
    parts = returned if isinstance(returned, tuple | list) else [returned]
    return [part for part in parts if isinstance(part, torch.Tensor) and part.ndim]


def _pooled(h: torch.Tensor) -> torch.Tensor:
    """The mean over feature maps (n, d, height, width) or tokens (n, tokens, d)."""
    if h.ndim == 3 and h.shape[2] > 1:
        return h.mean(dim=1)
    return h.reshape(len(h), h.shape[1], -1).mean(dim=2)
