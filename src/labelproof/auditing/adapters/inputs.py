"""Arrays, files, data sets and loaders as batches for any module."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.utils import data as loading

from labelproof._util.errors import InputError, warn
from labelproof._util.options import option
from labelproof._util.progress import track
from labelproof.auditing.adapters.probe import Batch
from labelproof.auditing.inputs.saved import as_numpy
from labelproof.io.arrays import from_array
from labelproof.io.dataset import Columns, Dataset
from labelproof.io.images.files import ImageFiles, as_rgb, reshaped
from labelproof.io.read import Labels, read_dataset
from labelproof.io.schema import Schema
from labelproof.io.tables.dialect import Dialect
from labelproof.nn.inputs import as_batch

_LABEL_KEYS = ("labels", "label", "y")


@dataclass
class Pixels:
    """Turns uint8 images into channels-first floats: divided by 255, less `mean`, over `std`.

    Without a `size`, every set takes that of the first image seen, which is a test image.
    A transformers `processor`, if there is one, does all of this in its own way.
    """

    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    size: int | None = None
    processor: Any = None
    _shape: tuple[int, ...] = field(default=(), init=False)

    def __call__(self, images: Sequence[np.ndarray], name: str) -> torch.Tensor:
        if self.processor is not None:
            rgb = [as_rgb(image) for image in images]
            batch = self.processor(rgb, return_tensors="pt", input_data_format="channels_last")
            return batch["pixel_values"]
        self.expect(*images[0].shape)
        x = as_batch(np.stack([self._fitted(image, name) for image in images]), "cpu").contiguous()
        if any(len(values) not in (1, x.shape[1]) for values in (self.mean, self.std) if values):
            raise InputError(
                f"The images of {name} have {x.shape[1]} channels. Give that many values, or one, "
                f"for {option('mean')} and {option('std')}."
            )
        mean, std = (x.new_tensor(one).view(-1, 1, 1) for one in (self.mean or 0, self.std or 1))
        return (x - mean) / std

    def expect(self, height: int, width: int, channels: int) -> None:
        """Fix the shape of all images. Only the first call counts."""
        in_colour = channels == 4 or len(self.mean or ()) == 3
        asked = self.size or height, self.size or width, 3 if in_colour else channels
        self._shape = self._shape or asked

    def _fitted(self, image: np.ndarray, name: str) -> np.ndarray:
        height, width, channels = self._shape
        if image.shape == self._shape:
            return image
        if self.size is None and image.shape[:2] != (height, width):
            warn(
                f"Images of {name} are cropped and scaled to {width} × {height}, the size of the "
                f"first test image. Set another with {option('size')}."
            )
        return reshaped(image, height, width, channels)


class Rows:
    """One set's batches. After a pass, `digest` identifies the inputs in their order.

    `data` is the set as it was read, if it came from a file or a table. Tables are matched to
    the columns of `like`, the test rows.
    """

    def __init__(
        self,
        source: Any,
        name: str,
        pixels: Pixels,
        label: str | None,
        like: Schema | None,
        dialect: Dialect,
    ) -> None:
        self._name, self._pixels, self._sha = name, pixels, hashlib.sha256()
        self.data: Dataset | None = None
        self.y = None
        if isinstance(source, tuple) and len(source) == 2 and not isinstance(source[0], tuple):
            source, self.y = source
        if isinstance(source, list) and source and isinstance(source[0], list):
            source = np.array(source) if isinstance(source[0][0], int | float) else source
        if isinstance(source, str | os.PathLike | pd.DataFrame | Dataset):
            bare = label is None and like is None and isinstance(source, pd.DataFrame)
            columns = like.columns if like else Columns(label=label)
            labels: Labels = "none" if bare else "optional"
            self.data = read_dataset(
                source, columns, labels=labels, like=like, name=name, dialect=dialect
            )
            x = self.data.x
            source = from_array(x.to_numpy(), name).x if isinstance(x, pd.DataFrame) else x
        elif isinstance(source, loading.Dataset):
            source = loading.DataLoader(source, batch_size=64)
        elif not isinstance(source, Iterable):
            raise InputError(
                f"{name} is a {type(source).__name__}. Give a path, an array, a pair (x, y), "
                "a torch Dataset or a DataLoader."
            )
        self._source = source

    @property
    def digest(self) -> str:
        return f"inputs:{self._sha.hexdigest()}"

    def __iter__(self) -> Iterator[Batch]:
        source, description = self._source, f"Running the model on {self._name}"
        if isinstance(source, np.ndarray | torch.Tensor | ImageFiles | Mapping):
            first = next(iter(source.values())) if isinstance(source, Mapping) else source
            size, rows = 1024 if getattr(first, "ndim", 4) == 2 else 32, np.arange(len(first))
            for start in track(range(0, len(rows), size), description):
                yield self._batch(_take(source, rows[start : start + size]))
            return
        if getattr(source, "drop_last", False):
            warn(f"The loader of {self._name} drops its last rows. Set drop_last=False.")
        streamed = isinstance(getattr(source, "dataset", None), loading.IterableDataset)
        counted = hasattr(source, "__len__") and not streamed
        yield from map(self._batch, track(source, description) if counted else source)

    def _batch(self, item: Any) -> Batch:
        y = None
        if isinstance(item, tuple | list):
            item, y = item[0], item[1] if len(item) > 1 else None
        if isinstance(item, Mapping):
            y = next((item[key] for key in _LABEL_KEYS if key in item), y)
            named = {k: v for k, v in item.items() if k not in _LABEL_KEYS and hasattr(v, "shape")}
        else:
            named = {"x": item}
        inputs = {key: self._input(value) for key, value in named.items()}
        return inputs, None if y is None else np.asarray(as_numpy(y))

    def _input(self, x: Any) -> torch.Tensor:
        if isinstance(x, ImageFiles):
            images = [x[row] for row in range(len(x))]
            self._sha.update(b"".join(image.tobytes() for image in images))
            return self._pixels(images, self._name)
        x = _tensor(x)
        self._sha.update(x.cpu().contiguous().view(-1).view(torch.uint8).numpy())
        if x.is_floating_point() and x.ndim == 4:
            self._pixels.expect(x.shape[2], x.shape[3], x.shape[1])
        if x.dtype != torch.uint8 or x.ndim < 3:
            return x.float() if x.dtype == torch.uint8 else x
        x = x[..., None] if x.ndim == 3 else x
        stored = x.permute(0, 2, 3, 1) if x.shape[3] > 4 else x
        return self._pixels(list(stored.cpu().numpy()), self._name)


def _take(source: Any, rows: np.ndarray) -> Any:
    if isinstance(source, Mapping):
        return {key: _tensor(values[rows[0] : rows[-1] + 1]) for key, values in source.items()}
    return source.take(rows) if isinstance(source, ImageFiles) else source[rows]


def _tensor(x: Any) -> torch.Tensor:
    if isinstance(x, torch.Tensor):
        return x.detach()
    if (array := np.array(x, order="C")).dtype.kind not in "fiub":
        raise InputError(
            f"The model's inputs must be numbers, not {array.dtype}. Encode them as it expects."
        )
    return torch.from_numpy(array)
