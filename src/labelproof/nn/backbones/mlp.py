"""Fully connected layers: the backbone for vectors, and BR's neck."""

import math

import torch
from torch import Tensor, nn

from labelproof.nn.registry import nets

NECK_WIDTH = 128


@nets.register("mlp")
def mlp(shape: tuple[int, ...], width: int = 256, depth: int = 2) -> nn.Module:
    """`depth` layers of Linear, batch norm and ReLU. Images are flattened."""
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs in ([math.prod(shape)] + [width] * depth)[:depth]:
        layers += [nn.Linear(inputs, width, bias=False), nn.BatchNorm1d(width), nn.ReLU(True)]
    return nn.Sequential(*layers)


class LabelNeck(nn.Module):
    """Layers after `encoder` that also read a label vector. It is zero when predicting."""

    def __init__(self, encoder: nn.Module, features: int, n_classes: int) -> None:
        super().__init__()
        self.encoder, width = encoder, NECK_WIDTH
        self.from_features = nn.Linear(features, width)
        self.from_label = nn.Linear(n_classes, width)
        self.hidden = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.BatchNorm1d(width))

    def forward(self, x: Tensor, labels: Tensor | None = None, keep: Tensor | float = 1) -> Tensor:
        """`keep` is a dropout mask (n, 2 * NECK_WIDTH) on the joined features and labels."""
        h = self.encoder(x)
        labels = h.new_zeros(len(h), self.from_label.in_features) if labels is None else labels
        return self.hidden(torch.cat([self.from_features(h), self.from_label(labels)], 1) * keep)
