"""The shape that every net has."""

import torch
from torch import nn


class Classifier(nn.Module):
    """Features h from `body`, then logits z = Wh + b from `head`."""

    def __init__(self, body: nn.Module, head: nn.Linear) -> None:
        super().__init__()
        self.body, self.head = body, head

    def features(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(x))
