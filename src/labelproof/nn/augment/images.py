"""The views of an image that the papers train on.

The host picks each image's operations. Each operation then runs once, on all its images.
"""

import numpy as np
import torch
from torch import Tensor

from labelproof.nn.augment import colour
from labelproof.nn.augment.geometry import (
    MOVES,
    crop_and_flip,
    cut_out,
    move,
    resized_crop,
    smooth_region,
)
from labelproof.nn.augment.policies import Choice, auto_augment, colour_jitter, rand_augment
from labelproof.nn.inputs import as_batch
from labelproof.nn.randomness import RandomSource


class ImageViews:
    """Kinds: plain, weak, autoaugment, autoaugment+cutout, randaugment and simclr."""

    def __init__(self, x: Tensor) -> None:
        self.x = x

    def __call__(self, rows: Tensor, kind: str, dice: RandomSource) -> Tensor:
        images, n = self.x.index_select(0, rows), len(rows)
        if kind in ("weak", "autoaugment", "autoaugment+cutout"):
            images = crop_and_flip(images, dice)
        x = as_batch(images, dice.device)
        match kind:
            case "plain" | "weak":
                return x
            case "autoaugment":
                return apply(x, auto_augment(n, dice.host), dice)
            case "autoaugment+cutout":
                return cut_out(apply(x, auto_augment(n, dice.host), dice), np.full(n, 0.5), dice)
            case "randaugment":
                x = apply(x, rand_augment(n, dice.host), dice)
                x = cut_out(x, dice.host.uniform(0, 0.5, n), dice)
                return crop_and_flip(x.permute(0, 2, 3, 1), dice).permute(0, 3, 1, 2)
            case "simclr":
                return apply(resized_crop(x, dice), colour_jitter(n, dice.host), dice)
        raise ValueError(f"There is no view named {kind!r}. {self.__doc__}")

    def region(self, share: float, dice: RandomSource) -> Tensor:
        return smooth_region(self.x.shape[1], self.x.shape[2], share, dice)


def apply(x: Tensor, choices: list[Choice], dice: RandomSource) -> Tensor:
    """Apply each round of chosen operations to `x`, which may be overwritten."""
    # Colour operations are several times faster with each channel in one piece.
    x = x.contiguous()
    for names, amounts in choices:
        moved = np.isin(names, MOVES)
        if moved.any():
            rows = dice.send(np.flatnonzero(moved))
            changed = move(x.index_select(0, rows), names[moved], amounts[moved], dice)
            x.index_copy_(0, rows, changed)
        for name in np.unique(names[~moved & (names != "identity")]):
            chosen = np.flatnonzero(names == name)
            rows, amount = dice.send(chosen), dice.send(amounts[chosen]).view(-1, 1, 1, 1)
            x.index_copy_(0, rows, getattr(colour, name)(x.index_select(0, rows), amount))
    return x.contiguous(memory_format=torch.channels_last)
