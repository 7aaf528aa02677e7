"""The views of an image that the papers train on.

The host picks each image's operations. Each operation then runs once, on all its images.
"""

import numpy as np
import torch
from torch import Tensor

from labelproof.nn.augment import colour, geometry, policies
from labelproof.nn.inputs import as_batch
from labelproof.nn.randomness import RandomSource


class ImageViews:
    """Kinds: plain, weak, autoaugment, autoaugment+cutout, randaugment and simclr."""

    def __init__(self, x: Tensor) -> None:
        self.x = x

    def __call__(self, rows: Tensor, kind: str, rng: RandomSource) -> Tensor:
        images, n = self.x.index_select(0, rows), len(rows)
        if kind in ("weak", "autoaugment", "autoaugment+cutout"):
            images = geometry.crop_and_flip(images, rng)
        x = as_batch(images, rng.device)
        match kind:
            case "plain" | "weak":
                return x
            case "autoaugment":
                return apply(x, policies.auto_augment(n, rng.host), rng)
            case "autoaugment+cutout":
                x = apply(x, policies.auto_augment(n, rng.host), rng)
                return geometry.cut_out(x, np.full(n, 0.5), rng)
            case "randaugment":
                x = apply(x, policies.rand_augment(n, rng.host), rng)
                x = geometry.cut_out(x, rng.host.uniform(0, 0.5, n), rng)
                return geometry.crop_and_flip(x.permute(0, 2, 3, 1), rng).permute(0, 3, 1, 2)
            case "simclr":
                x = geometry.resized_crop(x, rng)
                return apply(x, policies.colour_jitter(n, rng.host), rng)
        raise ValueError(f"There is no view named {kind!r}. {self.__doc__}")

    def fmix_mask(self, share: float, rng: RandomSource) -> Tensor:
        return geometry.fmix_mask(self.x.shape[1], self.x.shape[2], share, rng)


def apply(x: Tensor, choices: list[policies.Choice], rng: RandomSource) -> Tensor:
    """Apply each round of chosen operations to `x`, which may be overwritten."""
    # Colour operations are several times faster with each channel in one piece.
    x = x.contiguous()
    for names, amounts in choices:
        moved = np.isin(names, geometry.MOVES)
        if moved.any():
            rows = rng.send(np.flatnonzero(moved))
            changed = geometry.move(x.index_select(0, rows), names[moved], amounts[moved], rng)
            x.index_copy_(0, rows, changed)
        for name in np.unique(names[~moved & (names != "identity")]):
            chosen = np.flatnonzero(names == name)
            rows, amount = rng.send(chosen), rng.send(amounts[chosen]).view(-1, 1, 1, 1)
            x.index_copy_(0, rows, getattr(colour, name)(x.index_select(0, rows), amount))
    return x.contiguous(memory_format=torch.channels_last)
