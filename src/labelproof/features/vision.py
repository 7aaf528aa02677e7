"""Images to vectors, with a pretrained model."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

from labelproof._util.errors import InputError, out_of_memory
from labelproof._util.options import option
from labelproof._util.state import State
from labelproof.features.cache import embed_cached
from labelproof.features.eight_bit import Tracing
from labelproof.features.hub import Checkpoint
from labelproof.features.pretrained import (
    INT8,
    Pretrained,
    loaded_once,
    saved_precision,
    split_precision,
)
from labelproof.features.scaling import VectorEncoder, spread_rows
from labelproof.features.threads import in_threads
from labelproof.io.dataset import Dataset
from labelproof.io.images.files import as_rgb, resized
from labelproof.io.layout import Layout
from labelproof.nn.device import pick_device

_IMAGENET_MEAN, _IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
_CPU_CHUNK = 8  # more than this no longer fits in a CPU's cache, and runs slower
_BATCH = 64
_MOST_READERS = 8  # each holds a whole photograph


@dataclass(frozen=True)
class _Shrunk(Sequence[np.ndarray]):
    """RGB images. A large one is shrunk as it is read, so that a batch needs little memory."""

    data: Dataset
    size: int

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Any) -> Any:
        """Only a slice."""
        return in_threads(self._read, range(len(self))[rows], _MOST_READERS)

    def _read(self, row: int) -> np.ndarray:
        pixels = as_rgb(self.data.x[row])
        large = max(pixels.shape[:2]) > self.size
        return resized(pixels, self.size, self.size) if large else pixels


@dataclass(frozen=True)
class ImageModel(Pretrained):
    """Each image's central square, scaled to `size`, as the model's pooled feature."""

    size: int
    mean: list[float]
    std: list[float]
    device: torch.device

    @classmethod
    def find(cls, name: str, size: int | None, device: str) -> "ImageModel":
        name, precision = split_precision(name)
        checkpoint = Checkpoint.find(name)
        settings = checkpoint.settings("preprocessor_config.json")
        own = settings.get("crop_size") or settings.get("size")
        own = own or checkpoint.settings("config.json").get("image_size", 224)
        if isinstance(own, dict):
            own = own.get("height") or own.get("shortest_edge", 224)
        mean, std = settings.get("image_mean"), settings.get("image_std")
        if settings.get("do_normalize") is False:
            mean, std = [0.0], [1.0]
        mean, std = mean or _IMAGENET_MEAN, std or _IMAGENET_STD
        model = cls(checkpoint, size or own, mean, std, pick_device(device))
        return model._in(precision, model.device)

    def embed(self, data: Dataset) -> np.ndarray:
        return embed_cached(
            _Shrunk(data, self.size),
            encoder_key=self._key,
            content=lambda pixels: repr(pixels.shape).encode() + pixels.tobytes(),
            embed=self._embed_batch,
            batch_size=_BATCH,
            description=f"Embedding {data.name}",
        )

    @property
    def _setting(self) -> object:
        return self.size

    def _embed_batch(self, images: list[np.ndarray]) -> np.ndarray:
        if self.precision == INT8:
            # One at a time, since a whole batch in floats would not stay in the CPU's cache.
            return self._eight_bit([self._normalised([one], "cpu")[0].numpy() for one in images])
        batch = self._normalised(images, self.device)
        chunks = batch.split(_CPU_CHUNK if self.device.type == "cpu" else _BATCH)
        _, features = self._loaded
        with torch.inference_mode():
            return torch.cat([features(chunk) for chunk in chunks]).float().cpu().numpy()

    def _normalised(self, images: list[np.ndarray], device: torch.device | str) -> torch.Tensor:
        stacked = np.stack([resized(pixels, self.size, self.size) for pixels in images])
        mean, std = (torch.tensor(v, device=device).view(-1, 1, 1) for v in (self.mean, self.std))
        return (torch.from_numpy(stacked).to(device).permute(0, 3, 1, 2) / 255 - mean) / std

    def _tracing(self) -> Tracing:
        from sklearn.datasets import load_sample_images

        plain = replace(self, precision="float32", device=torch.device("cpu"))
        photos = load_sample_images().images
        parts = [
            part for photo in photos for part in (photo, photo[:200, :200], photo[-200:, -200:])
        ]
        probes = list(self._normalised(parts, "cpu").numpy())
        model, features = plain._loaded
        return Tracing(model, features, probes, lambda: plain._embed_batch(parts))

    @loaded_once
    def _loaded(self) -> tuple[torch.nn.Module, Callable[[torch.Tensor], torch.Tensor]]:
        whole, pooler_trained = self.checkpoint.load_model(self.device, self.precision)
        model = getattr(whole, "vision_model", whole)
        takes = inspect.signature(model.forward).parameters
        if "pixel_values" not in takes:
            raise InputError(
                f"{self.checkpoint.location} is not an image model. Try "
                f"{option('encoder', 'dinov2-small')}."
            )
        options = {name: True for name in ("interpolate_pos_encoding",) if name in takes}

        def features(pixels: torch.Tensor) -> torch.Tensor:
            try:
                output = model(pixel_values=pixels.to(whole.dtype), **options)
            except (ValueError, RuntimeError) as error:
                if out_of_memory(error):
                    raise
                raise InputError(
                    f"{self.checkpoint.location} fails on images of {self.size} pixels a side "
                    f"({str(error).splitlines()[0]}). Choose another size, as in NAME@224."
                ) from error
            return _pooled(output, pooler_trained)

        return model, features


def _pooled(output: Any, pooler_trained: bool) -> torch.Tensor:
    if pooler_trained and output.get("pooler_output") is not None:
        return output.pooler_output.flatten(1)
    hidden = output.last_hidden_state
    return hidden[:, 0] if hidden.ndim == 3 else hidden.mean((2, 3))


@dataclass(frozen=True)
class ImageEncoder:
    model: ImageModel
    scaler: VectorEncoder

    layout = Layout("embeddings")

    @classmethod
    def fit(cls, data: Dataset, model: ImageModel) -> "ImageEncoder":
        sample = model.embed(data.take(spread_rows(len(data))))
        return cls(model, VectorEncoder.fit(sample, embeddings=True))

    def __call__(self, data: Dataset) -> np.ndarray:
        return self.scaler.scale(self.model.embed(data))

    def state(self) -> State:
        settings = {"size": self.model.size, "mean": self.model.mean, "std": self.model.std}
        parts = {"checkpoint": asdict(self.model.checkpoint), "scaler": self.scaler.state()}
        return {"type": "pretrained-images", "precision": self.model.precision, **settings, **parts}

    @classmethod
    def from_state(cls, state: State, device: str) -> "ImageEncoder":
        checkpoint = Checkpoint(**state["checkpoint"])
        checkpoint.check()
        settings = state["size"], state["mean"], state["std"], pick_device(device)
        model = ImageModel(checkpoint, *settings, precision=saved_precision(state, settings[-1]))
        return cls(model, VectorEncoder.from_state(state["scaler"]))
