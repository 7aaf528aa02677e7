"""Where in anyone's module the logits and the features are."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

from labelproof._util.errors import InputError, quoted, warn

Inputs = torch.Tensor | Mapping[str, torch.Tensor]
Seen = dict[nn.Module, tuple[Any, Any]]

# What a module may do after its last linear layer without hiding that layer's logits.
_ENDINGS: tuple[Callable[[torch.Tensor], torch.Tensor], ...] = (
    lambda z: z,
    lambda z: z.softmax(dim=1),
    lambda z: z.log_softmax(dim=1),
    torch.sigmoid,
)


class Tap:
    """Calls a module for its logits (n, K) and, if they can be found, its features (n, d).

    The features are the output of `layer`, or else the input of the last linear layer, `head`.
    """

    def __init__(self, module: nn.Module, layer: str | nn.Module | None) -> None:
        self.module = module
        self.head: Any = None
        self._layer = None if layer is None else _find_layer(module, layer)
        self._place = -1  # of the logits among what the module returns, once that is known
        self._head_gives_logits = False

    def __call__(self, inputs: Inputs) -> tuple[torch.Tensor, torch.Tensor | None]:
        if self._place < 0:
            self._explore(inputs)
        with _watching([part for part in (self.head, self._layer) if part is not None]) as seen:
            returned = _matrices(_call(self.module, inputs))
        logits = seen[self.head][1].flatten(1) if self._head_gives_logits else returned[self._place]
        if self._layer is not None and self._layer is not self.head:
            return logits, _pooled(seen[self._layer][1])
        return logits, None if self.head is None else seen[self.head][0].flatten(1)

    def _explore(self, inputs: Inputs) -> None:
        heads: list[nn.Module] = [
            part for part in self.module.modules() if isinstance(part, nn.Linear)
        ]
        with _watching(heads if self._layer is None else [*heads, self._layer]) as seen:
            returned = _matrices(_call(self.module, take(inputs, [0, 0])))
        if not returned:
            raise InputError(
                "The model must return logits of shape (rows, classes): alone, in a tuple, or "
                "under the name 'logits'. Wrap it in a module that does."
            )
        if self._layer is not None and self._layer not in seen:
            raise InputError("The model never calls the given layer. Name one that it does call.")
        makers = [_maker(output, seen) for output in returned]
        self._place = min(
            range(len(returned)), key=lambda at: (not makers[at][1], returned[at].shape[1])
        )
        self.head, self._head_gives_logits = makers[self._place]
        if len(returned) > 1:
            warn(
                f"The model returns several tensors. The one with "
                f"{returned[self._place].shape[1]} columns is taken as its logits."
            )
        if self.head is None and self._layer is None:
            warn(
                "The model does not end in a linear layer that can be watched, so it has no "
                "features to score. Name the layer that gives them with layer=."
            )


def _maker(output: torch.Tensor, seen: Seen) -> tuple[nn.Module | None, bool]:
    """The last linear layer as wide as `output`, and whether `output` is plainly its doing."""
    alike = [
        (part, made.flatten(1))
        for part, (_, made) in reversed(seen.items())
        if isinstance(part, nn.Linear) and made.ndim > 1 and made.flatten(1).shape == output.shape
    ]
    for part, made in alike:
        if any(
            torch.allclose(ending(made).float(), output.float(), 1e-3, 1e-6) for ending in _ENDINGS
        ):
            return part, True
    return alike[0][0] if alike else None, False


@contextmanager
def _watching(parts: list[nn.Module]) -> Iterator[Seen]:
    """Each part's first input and its output, in the order of their last calls."""
    seen: Seen = {}

    def keep(part: nn.Module, given: tuple[Any, ...], named: dict[str, Any], made: Any) -> None:
        seen.pop(part, None)
        seen[part] = _copied(next(iter([*given, *named.values()]), None)), _copied(made)

    with ExitStack() as hooks:
        for part in parts:
            hooks.enter_context(part.register_forward_hook(keep, with_kwargs=True))
        yield seen


def take(inputs: Inputs, rows: list[int]) -> Inputs:
    """A copy of these rows."""
    if isinstance(inputs, Mapping):
        return {key: values[rows] for key, values in inputs.items()}
    return inputs[rows]


def _copied(value: Any) -> Any:
    """Safe from the in-place operations that may follow."""
    return value.clone() if isinstance(value, torch.Tensor) else value


def _call(module: nn.Module, inputs: Inputs) -> Any:
    return module(**inputs) if isinstance(inputs, Mapping) else module(inputs)


def _tensors(returned: Any) -> list[torch.Tensor]:
    if isinstance(returned, Mapping):
        returned = returned.get("logits", list(returned.values()))
    returned = getattr(returned, "logits", returned)
    parts = returned if isinstance(returned, tuple | list) else [returned]
    return [part for part in parts if isinstance(part, torch.Tensor) and part.ndim]


def _matrices(returned: Any) -> list[torch.Tensor]:
    rows = [t.reshape(len(t), -1) for t in _tensors(returned) if t.shape[2:].numel() == 1]
    return [t for t in rows if t.is_floating_point()]


def _pooled(made: Any) -> torch.Tensor:
    """Feature maps (n, d, height, width) and tokens (n, tokens, d) are averaged."""
    h = _tensors(made)[0]
    if h.ndim == 3 and h.shape[2] > 1:
        return h.mean(dim=1)
    return h.reshape(len(h), h.shape[1], -1).mean(dim=2)


def _find_layer(module: nn.Module, layer: str | nn.Module) -> nn.Module:
    layers = dict(module.named_modules())
    if isinstance(layer, str) and layer in layers:
        return layers[layer]
    if isinstance(layer, nn.Module) and layer in layers.values():
        return layer
    raise InputError(
        f"The model has no layer {layer!r}. Its last layers are "
        f"{quoted(reversed(list(layers)[1:]), 12)}."
    )
