"""The net for vectors."""

import math

from torch import nn

from labelproof.nn.registry import nets


@nets.register("mlp")
def mlp(shape: tuple[int, ...], width: int = 256, depth: int = 2) -> nn.Module:
    """`depth` layers of Linear, batch norm and ReLU. Images are flattened."""
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs in ([math.prod(shape)] + [width] * depth)[:depth]:
        layers += [nn.Linear(inputs, width, bias=False), nn.BatchNorm1d(width), nn.ReLU(True)]
    return nn.Sequential(*layers)
