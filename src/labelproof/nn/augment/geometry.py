"""Operations that move pixels, each image by its own amount."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, pad

from labelproof.nn.randomness import RandomSource

GREY = 0.5
MOVES = ("rotate", "shear_x", "shear_y", "translate_x", "translate_y")


def crop_and_flip(images: Tensor, rng: RandomSource) -> Tensor:
    """Pad by an eighth with zeros, crop and flip, as one gather on (n, height, width, channels)."""
    n, height, width, channels = images.shape
    margin = max(1, min(height, width) // 8)
    padded = pad(images, (0, 0, margin, margin, margin, margin))
    top, left = rng.host.integers(2 * margin + 1, size=(2, n))
    flipped = rng.host.random(n) < 0.5
    # Two numbers for each image, since a large copy to a GPU holds up its queue of work.
    starts = (np.arange(n) * padded.shape[1] + top) * padded.shape[2] + left + flipped * (width - 1)
    start, step = rng.send(np.stack([starts, 1 - 2 * flipped]))[..., None, None]
    down, across = (torch.arange(side, device=rng.device) for side in (height, width))
    pixels = start.add(down[:, None], alpha=padded.shape[2]).addcmul(step, across)
    return padded.reshape(-1, channels).index_select(0, pixels.flatten()).view(images.shape)


def move(x: Tensor, names: np.ndarray, amounts: np.ndarray, rng: RandomSource) -> Tensor:
    """Rotate (degrees), shear or translate (share of the side). Gaps become grey."""
    rotate, shear_x, shear_y, right, down = (amounts * (names == name) for name in MOVES)
    cos, sin = np.cos(np.radians(rotate)), np.sin(np.radians(rotate))
    tall = x.shape[2] / x.shape[3]
    entries = [cos, (shear_x - sin) * tall, -2 * right, (shear_y + sin) / tall, cos, -2 * down]
    return _sample(x - GREY, entries, rng, mode="nearest", padding_mode="zeros").add_(GREY)


def resized_crop(x: Tensor, rng: RandomSource, smallest: float = 0.2) -> Tensor:
    """A random crop of aspect 3:4 to 4:3, resized to the whole image, and a random flip."""
    area = rng.host.uniform(smallest, 1, len(x))
    aspect = (4 / 3) ** rng.host.uniform(-1, 1, len(x))
    wide, high = np.sqrt([area * aspect, area / aspect]).clip(max=1)
    right, down = rng.host.uniform(-1, 1, (2, len(x))) * [1 - wide, 1 - high]
    flip, zero = rng.host.choice([-1, 1], len(x)), np.zeros(len(x))
    entries = [wide * flip, zero, right, zero, high, down]
    return _sample(x, entries, rng, mode="bilinear", padding_mode="border")


def cut_out(x: Tensor, sides: np.ndarray, rng: RandomSource) -> Tensor:
    """Paint a grey square on each image, with sides given as shares of the image's."""
    inside = []
    for length in x.shape[2:]:
        offsets = np.arange(length) - rng.host.uniform(0, length, (len(x), 1))
        inside.append(rng.send(np.abs(offsets) < sides[:, None] * length / 2))
    square = inside[0][:, None, :, None] & inside[1][:, None, None, :]
    return x.masked_fill_(square, GREY)


def fmix_mask(height: int, width: int, share: float, rng: RandomSource) -> Tensor:
    """FMix's mask: true for the top `share` of a random low-frequency image."""
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    real, imaginary = rng.host.standard_normal((2, *frequency.shape))
    spectrum = (real + 1j * imaginary) / np.maximum(frequency, 1 / max(height, width)) ** 3
    ranks = np.fft.irfft2(spectrum, (height, width)).argsort(axis=None).argsort()
    return rng.send(ranks.reshape(height, width) < round(share * ranks.size))


def _sample(
    x: Tensor, entries: list[np.ndarray], rng: RandomSource, mode: str, padding_mode: str
) -> Tensor:
    matrices = rng.send(np.stack(entries, axis=1).reshape(-1, 2, 3))
    grid = affine_grid(matrices, list(x.shape), align_corners=False)
    return grid_sample(x, grid, mode, padding_mode, align_corners=False)
