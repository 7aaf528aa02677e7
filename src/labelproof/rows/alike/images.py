"""Thumbnails, in which an image and its resized or recompressed copies hardly differ."""

import numpy as np
from PIL import Image

from labelproof._util.blocks import in_threads
from labelproof._util.progress import progress
from labelproof.io.images.files import ImageFiles, as_rgb

SIDE = 10
_IMAGES_AT_ONCE = 32


def thumbnails(images: np.ndarray | ImageFiles) -> np.ndarray:
    """Float32 rows (n, 3 * SIDE ** 2), whatever each image's size and channels."""

    def shrink(rows: slice) -> np.ndarray:
        if isinstance(images, np.ndarray) and images.shape[3] in (1, 3):
            return _shrunk(images[rows])
        return np.vstack([_shrunk(_reduced(images[row])[None]) for row in range(len(images))[rows]])

    out = np.empty((len(images), SIDE, 3, SIDE), np.float32)
    blocks = [slice(at, at + _IMAGES_AT_ONCE) for at in range(0, len(images), _IMAGES_AT_ONCE)]
    with progress("Looking for copies", len(blocks)) as advance:
        for rows, block in zip(blocks, in_threads(shrink, blocks), strict=True):
            out[rows] = block
            advance(1)
    # Whole numbers, so that equal images stay equal whichever way their sums were rounded.
    return np.rint(out, out=out).reshape(len(images), -1)


def _reduced(pixels: np.ndarray) -> np.ndarray:
    pixels = as_rgb(pixels)
    if max(pixels.shape) <= 8 * SIDE:
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((8 * SIDE, 8 * SIDE), Image.Resampling.BOX))


def _shrunk(images: np.ndarray) -> np.ndarray:
    count, height, width, channels = images.shape
    rows = _weights(height) @ images.reshape(count, height, -1).astype(np.float32)
    rows = rows.reshape(-1, width, channels).mT.reshape(-1, width)
    return (rows @ _weights(width).T).reshape(count, SIDE, channels, SIDE)


def _weights(length: int) -> np.ndarray:
    """A triangular filter (SIDE, length). Unlike a box, it hides where the pixels' edges lay."""
    offsets = (np.arange(length) + 0.5) / length - (np.arange(SIDE)[:, None] + 0.5) / SIDE
    weights = np.maximum(0, 1 - np.abs(offsets) * min(SIDE, length)).astype(np.float32)
    return weights / weights.sum(axis=1, keepdims=True)
