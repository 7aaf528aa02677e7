"""Optimisers and learning-rate schedules.

These call PyTorch's fused kernels through its functional interface. Its optimiser classes take
over a second to import, and create their state too late for it to be restored in place.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

Rate = Callable[[float], float]
"""From the share of a phase that is done to a multiplier of the learning rate."""


def constant(_: float) -> float:
    return 1.0


def tenth_at(*shares: float) -> Rate:
    return lambda done: 0.1 ** sum(done >= share for share in shares)


def cosine(floor: float = 0.0, *, rise: float = 0.0, until: float = 1.0) -> Rate:
    """Half a cosine from 1 to `floor`, which is held after `until`. It may first rise from 0."""

    def rate(done: float) -> float:
        fall = floor + (1 - floor) * (1 + math.cos(math.pi * min(1, done / until))) / 2
        return fall * min(1, 0.1 + done / rise) if rise else fall

    return rate


def one_cycle(done: float) -> float:
    """A straight rise over the first fifth, and a straight fall to 0."""
    return min(0.1 + 4.5 * done, (1 - done) / 0.8)


@dataclass(frozen=True)
class Descent:
    """SGD with momentum, Adam, or Adam with decoupled decay. `clip` bounds the gradient's norm."""

    lr: float = 0.02
    weight_decay: float = 5e-4
    kind: Literal["sgd", "adam", "adamw"] = "sgd"
    momentum: float = 0.9
    clip: float | None = None


class Optimiser:
    """`state` holds every tensor that a checkpoint needs."""

    def __init__(self, parameters: Iterable[Tensor], descent: Descent) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.descent = descent
        self._slots = [[torch.zeros_like(parameter)] for parameter in self.parameters]
        if descent.kind != "sgd":
            for slots in self._slots:
                slots += [torch.zeros_like(slots[0]), slots[0].new_zeros(())]
        self.state = [slot for slots in self._slots for slot in slots]

    @torch.no_grad()
    def step(self, rate: float = 1.0) -> None:
        """Move the parameters that have a gradient, and clear it."""
        used = [
            (parameter, parameter.grad, *slots)
            for parameter, slots in zip(self.parameters, self._slots, strict=True)
            if parameter.grad is not None
        ]
        if not used:
            return
        parameters, gradients, *slots = map(list, zip(*used, strict=True))
        how, lr = self.descent, self.descent.lr * rate
        if how.clip:
            torch.nn.utils.clip_grad_norm_(parameters, how.clip)
        if how.kind == "sgd":
            sgd(
                parameters, gradients, slots[0], fused=True, lr=lr, momentum=how.momentum,
                weight_decay=how.weight_decay, dampening=0, nesterov=False, maximize=False,
            )  # fmt: skip
        else:
            adam(
                parameters, gradients, slots[0], slots[1], [], slots[2], fused=True, lr=lr,
                beta1=how.momentum, beta2=0.999, eps=1e-8, weight_decay=how.weight_decay,
                decoupled_weight_decay=how.kind == "adamw", amsgrad=False, maximize=False,
            )  # fmt: skip
        for parameter in parameters:
            parameter.grad = None
