"""A net's forward pass while it trains: in bfloat16 or not, and compiled or not."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from labelproof.nn.classifier import Classifier

Body = Callable[[Tensor], Tensor]


def training_features(net: Classifier, x: Tensor, half: bool, body: Body | None = None) -> Tensor:
    body, x = net.body if body is None else body, net.prepared(x)
    if not half:
        return body(x)
    with torch.autocast(x.device.type, torch.bfloat16):
        return body(x).float()


def compiled_features(net: Classifier, images: Tensor, half: bool) -> Tensor:
    """All nets of one shape share the kernels, so a grid's worker compiles them only once."""
    # Another layout, or the first change in the number of rows, would be compiled anew.
    images = images.contiguous(memory_format=torch.channels_last)
    compiled = _compiled()
    torch._dynamo.maybe_mark_dynamic(images, 0)
    return compiled(net, images, half)


@cache
def _compiled() -> Callable[[Classifier, Tensor, bool], Tensor]:
    return torch.compile(training_features)
