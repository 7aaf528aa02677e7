"""The form of every net: a backbone and a linear head. An ensemble has that form too."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import torch
from torch import nn

from labelproof.nn.device import image_layout
from labelproof.nn.randomness import borrowed_global_state

OWN = "own"


@dataclass(frozen=True)
class NetConfig:
    """What it takes to build a net again.

    `name` is a registered net, or `OWN` for the user's module. `shape` is one stored row's:
    (d,) or (height, width, channels). `neck` adds the layers that can also read a label.
    """

    name: str
    shape: tuple[int, ...]
    n_classes: int
    options: dict[str, Any] = field(default_factory=dict)
    neck: bool = False


class Classifier(nn.Module):
    """Features h from `body`, then logits z = Wh + b from `head`. `scale` prepares the input."""

    def __init__(
        self,
        body: nn.Module,
        head: nn.Linear,
        scale: nn.Module | None = None,
        config: NetConfig | None = None,
    ) -> None:
        super().__init__()
        self.scale = nn.Identity() if scale is None else scale
        self.body, self.head, self.config = body, head, config

    def prepared(self, x: torch.Tensor) -> torch.Tensor:
        """The input as the backbone takes it."""
        if x.ndim == 4 and image_layout(x.device) == torch.contiguous_format:
            x = x.clone(memory_format=torch.contiguous_format)
        return self.scale(x)

    def features(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(self.prepared(x))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(x))


class SideBySide(nn.ModuleList):
    """The members' features, concatenated. Their mean would belong to no net's space."""

    @property
    def members(self) -> list[Classifier]:
        return cast(list[Classifier], list(self))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([member.features(x) for member in self.members], dim=1)


def join(nets: Sequence[Classifier]) -> Classifier:
    """One frozen net whose logits are the mean of these nets', with z = Wh + b still true."""
    if len(nets) == 1:
        return nets[0]
    weight = torch.cat([net.head.weight for net in nets], dim=1) / len(nets)
    bias = torch.stack([net.head.bias for net in nets]).mean(dim=0)
    with borrowed_global_state(0):
        head = nn.Linear(weight.shape[1], weight.shape[0])
    head.load_state_dict({"weight": weight, "bias": bias})
    return Classifier(SideBySide(nets), head).eval()
