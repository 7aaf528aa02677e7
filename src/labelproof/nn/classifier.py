"""The shape that every net has."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from labelproof.nn.device import image_layout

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
        blueprint: NetConfig | None = None,
    ) -> None:
        super().__init__()
        self.scale = nn.Identity() if scale is None else scale
        self.body, self.head, self.blueprint = body, head, blueprint

    def prepared(self, x: torch.Tensor) -> torch.Tensor:
        """What the body takes."""
        if x.ndim == 4 and image_layout(x.device) == torch.contiguous_format:
            x = x.clone(memory_format=torch.contiguous_format)
        return self.scale(x)

    def features(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(self.prepared(x))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(x))
