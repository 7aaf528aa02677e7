"""Image files, read one at a time so that a folder may be larger than memory."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from labelproof.core.errors import InputError
from labelproof.data.limits import MOST_PIXELS

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)  # fmt: skip
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")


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

    def check_present(self, listed_in: str, first_row: int = 0) -> None:
        """Refuse a list that names absent files, before any long work."""
        if absent := [row for row, path in enumerate(self.paths) if not path.is_file()]:
            raise InputError(
                f"{listed_in}, row {first_row + absent[0]}: there is no image file "
                f"{self.paths[absent[0]]} ({len(absent):,} absent in all). Paths are relative to "
                "the table's folder. Correct the paths, or remove the rows."
            )


def read_image(path: Path) -> np.ndarray:
    """The picture as a viewer shows it: upright, in RGB, and on white where it is transparent."""
    too_large = f"{path} has more than the limit of {MOST_PIXELS:,} pixels. Shrink or remove it."
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height <= MOST_PIXELS:
                return np.asarray(_rgb(ImageOps.exif_transpose(image)))
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(
            f"{path} cannot be read as an image ({error}). Replace or remove it, and run the "
            "command again: embeddings made so far are kept."
        ) from error
    raise InputError(too_large)


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """An image of 1 to 4 channels, treated as `read_image` treats a file."""
    if pixels.shape[2] == 3:
        return pixels
    return np.asarray(_rgb(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)))


def resized(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """The largest central part of an RGB image that has this shape, scaled to this size."""
    fitted = ImageOps.fit(Image.fromarray(pixels), (width, height), Image.Resampling.BICUBIC)
    return np.asarray(fitted)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":
        # Pillow would clip 16-bit and floating-point values at 255.
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = 65535 if image.mode != "F" else (1 if values.max() <= 1 else 255)
        image = Image.fromarray(np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
