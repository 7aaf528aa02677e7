"""Image files, read one at a time so that a folder may be larger than memory.

Pillow is imported on use, so that tables never load it.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labelproof._util.errors import InputError

IMAGE_SUFFIXES = frozenset({
    ".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff",
    ".webp",
})  # fmt: skip
_LUMA = np.array([0.299, 0.587, 0.114])


class ImageFiles:
    """Indexing gives one RGB uint8 image, shape (height, width, 3)."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = list(paths)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, position: int) -> np.ndarray:
        return read_image(self.paths[position])

    def take(self, positions: np.ndarray, axis: int = 0) -> "ImageFiles":
        return ImageFiles([self.paths[position] for position in positions])


def locate_image(text: str, folder: Path | None) -> Path:
    """The path in a table's cell, from the table's folder or else from the working folder."""
    path = Path(text.replace("\\", "/"))
    beside = path if folder is None else folder / path
    return path if not os.path.lexists(beside) and os.path.lexists(path) else beside


def read_image(path: Path) -> np.ndarray:
    """The picture as a viewer shows it: upright, in RGB, and on white where it is transparent."""
    from labelproof.io.images.decode import UnreadableError, decode

    try:
        return decode(path)
    except UnreadableError as error:
        raise InputError(
            f"The image {path} {error}. Replace or remove it, and run the command again: "
            "embeddings made so far are kept."
        ) from error


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """An image of 1 to 4 channels, treated as `read_image` treats a file."""
    if pixels.shape[2] == 3:
        return pixels
    from PIL import Image

    from labelproof.io.images.decode import rgb

    return np.asarray(rgb(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)))


def resized(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """The largest central part of an RGB image that has this shape, scaled to this size."""
    from PIL import Image, ImageOps

    fitted = ImageOps.fit(Image.fromarray(pixels), (width, height), Image.Resampling.BICUBIC)
    return np.asarray(fitted)


def reshaped(pixels: np.ndarray, height: int, width: int, channels: int) -> np.ndarray:
    """Any image at this size: grey if `channels` is 1, and otherwise RGB."""
    rgb = resized(as_rgb(pixels), height, width)
    return np.rint(rgb @ _LUMA).astype(np.uint8)[..., None] if channels == 1 else rgb
