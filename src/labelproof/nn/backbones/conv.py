"""Plain convolutional nets: a small one, and the pre-activation ResNets of the papers.

The ResNets' parameters have the names that published CIFAR checkpoints use.
"""

import torch
from torch import nn
from torch.nn.functional import relu

from labelproof._util.errors import InputError
from labelproof.nn.registry import nets


@nets.register("convnet")
def convnet(shape: tuple[int, ...]) -> nn.Module:
    """Three stages of two convolutions, 32, 64 and 128 wide."""
    layers: list[nn.Module] = []
    inputs = channels_of(shape)
    for width in (32, 64, 128):
        if layers:
            layers.append(nn.MaxPool2d(2, ceil_mode=True))
        for _ in range(2):
            layers += [convolution(inputs, width, 3), nn.BatchNorm2d(width), nn.ReLU(True)]
            inputs = width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


@nets.register("preact-resnet18")
def preact_resnet18(shape: tuple[int, ...]) -> nn.Module:
    return PreActResNet(channels_of(shape), Block, (2, 2, 2, 2))


@nets.register("preact-resnet50")
def preact_resnet50(shape: tuple[int, ...]) -> nn.Module:
    return PreActResNet(channels_of(shape), Bottleneck, (3, 4, 6, 3))


class Block(nn.Module):
    expansion = 1

    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.bn1, self.conv1 = nn.BatchNorm2d(inputs), convolution(inputs, width, 3, stride)
        self.bn2, self.conv2 = nn.BatchNorm2d(width), convolution(width, width, 3)
        self.shortcut = _shortcut(inputs, width, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        a = relu(self.bn1(x), inplace=True)
        out = self.conv2(relu(self.bn2(self.conv1(a)), inplace=True))
        return out.add_(self.shortcut(a))


class Bottleneck(nn.Module):
    expansion = 4

    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.bn1, self.conv1 = nn.BatchNorm2d(inputs), convolution(inputs, width, 1)
        self.bn2, self.conv2 = nn.BatchNorm2d(width), convolution(width, width, 3, stride)
        self.bn3, self.conv3 = nn.BatchNorm2d(width), convolution(width, 4 * width, 1)
        self.shortcut = _shortcut(inputs, 4 * width, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        a = relu(self.bn1(x), inplace=True)
        out = self.conv2(relu(self.bn2(self.conv1(a)), inplace=True))
        return self.conv3(relu(self.bn3(out), inplace=True)).add_(self.shortcut(a))


class PreActResNet(nn.Module):
    """No batch norm or ReLU comes before the pool, so features can be negative."""

    def __init__(
        self, channels: int, block: type[Block | Bottleneck], depths: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.conv1, self.bn1 = convolution(channels, 64, 3), nn.BatchNorm2d(64)
        inputs, stages = 64, []
        for width, stride, depth in zip((64, 128, 256, 512), (1, 2, 2, 2), depths, strict=True):
            first = block(inputs, width, stride)
            inputs = width * block.expansion
            stages.append(nn.Sequential(first, *(block(inputs, width, 1) for _ in range(1, depth))))
        self.layer1, self.layer2, self.layer3, self.layer4 = stages

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = relu(self.bn1(self.conv1(x)), inplace=True)
        return self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean(dim=(2, 3))


def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


def _shortcut(inputs: int, outputs: int, stride: int) -> nn.Module:
    same = stride == 1 and inputs == outputs
    return nn.Sequential() if same else nn.Sequential(convolution(inputs, outputs, 1, stride))


def channels_of(shape: tuple[int, ...]) -> int:
    if len(shape) != 3:
        raise InputError(
            "A convolutional net needs pixels, but these rows are vectors (a table or "
            "embeddings). Choose the net 'mlp', or give images without a pretrained encoder."
        )
    return shape[2]
