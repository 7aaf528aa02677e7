"""The default net for images: shallow, on whitened patches, and made to learn in few epochs.

The design follows Jordan's airbench (2024), at a width that suits a CPU.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, unfold

from labelproof.nn.backbones.conv import channels_of, convolution
from labelproof.nn.registry import nets

FAST_NET = "fastnet"
LEAST_VARIANCE = 5e-4


class Whitening(nn.Module):
    """A frozen convolution that decorrelates 2 × 2 patches, with each filter in both signs."""

    filters: Tensor

    def __init__(self, channels: int, patch: tuple[int, int]) -> None:
        super().__init__()
        self.patch = patch
        size = channels * patch[0] * patch[1]
        self.register_buffer("filters", torch.zeros(2 * size, channels, *patch))
        self._set(torch.eye(size))

    def fit(self, images: Tensor) -> None:
        patches = unfold(images, self.patch).transpose(1, 2).flatten(0, 1).double()
        variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
        self._set((axes / (variances + LEAST_VARIANCE).sqrt()).T)

    def forward(self, x: Tensor) -> Tensor:
        return conv2d(x, self.filters).relu_()

    def _set(self, rows: Tensor) -> None:
        self.filters.copy_(torch.cat([rows, -rows]).view(self.filters.shape))


class Peak(nn.Module):
    """Each channel's largest value, scaled down so that the head can share the body's rate."""

    def forward(self, x: Tensor) -> Tensor:
        return x.amax(dim=(2, 3)) / 4


@nets.register(FAST_NET)
def fast_net(shape: tuple[int, ...]) -> nn.Module:
    """Whitening, then three blocks of two convolutions, 32, 64 and 128 wide."""
    channels = channels_of(shape)
    whitening = Whitening(channels, (min(2, shape[0]), min(2, shape[1])))
    layers: list[nn.Module] = [whitening]
    inputs, side = len(whitening.filters), min(shape[:2]) - 1
    for width in (32, 64, 128):
        layers += [_passing(inputs, width), nn.MaxPool2d(2) if side >= 2 else nn.Identity()]
        layers += [nn.BatchNorm2d(width), nn.ReLU(True)]
        layers += [_passing(width, width), nn.BatchNorm2d(width), nn.ReLU(True)]
        inputs, side = width, side // 2
    return nn.Sequential(*layers, Peak())


def _passing(inputs: int, outputs: int) -> nn.Conv2d:
    """A convolution whose first filters start as the identity."""
    layer = convolution(inputs, outputs, 3)
    nn.init.dirac_(layer.weight[:inputs])
    return layer
