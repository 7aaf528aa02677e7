"""Images as uint8 arrays of one size, for nets that learn from pixels."""

from dataclasses import dataclass

import numpy as np

from labelproof._util.progress import track
from labelproof.features.scaling import spread_rows
from labelproof.io.dataset import Dataset
from labelproof.io.images.files import reshaped
from labelproof.io.layout import Layout

LARGEST_SIDE = 64  # of image files, unless the user gives a size. Arrays keep their own
_FEW_IMAGES = 64  # as in a request to a service, which should draw no progress bar


@dataclass(frozen=True)
class PixelEncoder:
    """Every image, from a file or an array, gets the training images' shape in the same way."""

    height: int
    width: int
    channels: int
    type: str = "pixels"

    layout = Layout("images")

    @classmethod
    def fit(cls, data: Dataset, side: int | None) -> "PixelEncoder":
        if isinstance(data.x, np.ndarray):
            _, height, width, channels = data.x.shape
            return cls(side or height, side or width, 1 if channels < 3 else 3)
        sides = (min(data.x[row].shape[:2]) for row in spread_rows(len(data), 32))
        side = side or min(int(np.median(list(sides))), LARGEST_SIDE)
        return cls(side, side, 3)

    def __call__(self, data: Dataset) -> np.ndarray:
        shape = self.height, self.width, self.channels
        if isinstance(data.x, np.ndarray) and data.x.shape[1:] == shape:
            return data.x
        out = np.empty((len(data), *shape), np.uint8)
        rows = range(len(data))
        for row in track(rows, f"Reading {data.name}") if len(data) > _FEW_IMAGES else rows:
            out[row] = reshaped(data.x[row], *shape)
        return out
