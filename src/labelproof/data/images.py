"""Image files, read one at a time so that a folder may be larger than memory."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image


class ImageFiles:
    """Indexing gives one RGB uint8 image, shape (height, width, 3)."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = list(paths)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, position: int) -> np.ndarray:
        with Image.open(self.paths[position]) as image:
            return np.asarray(image.convert("RGB"))

    def take(self, positions: np.ndarray, axis: int = 0) -> "ImageFiles":
        return ImageFiles([self.paths[position] for position in positions])
