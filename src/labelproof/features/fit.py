"""Choosing, fitting and reloading the encoder for a data set.

Pretrained encoders are imported on use, so that tables and vectors never load PyTorch.
"""

from functools import partial

import numpy as np

from labelproof._util.errors import InputError
from labelproof._util.options import option
from labelproof._util.state import State
from labelproof.features.advice import advise_on_images, advise_on_text
from labelproof.features.contract import Encoder
from labelproof.features.pixels import PixelEncoder
from labelproof.features.scaling import VectorEncoder, scaled, usual_ranges
from labelproof.features.table import TableEncoder
from labelproof.features.text import Text
from labelproof.features.winsorise import Winsorised
from labelproof.io.dataset import Dataset

_SIZES = range(8, 2049)


def fit_encoder(data: Dataset, name: str | None = None, *, device: str = "auto") -> Encoder:
    """`name` is NAME or NAME@SIZE. It defaults to `pixels` for images and `tfidf` for text."""
    name, size = split_name(name) if name else (None, None)
    if name is not None:
        check_suits(name, data)
    if data.kind == "vectors":
        usual = usual_ranges(np.asarray(data.x))
        vectors = VectorEncoder.fit(np.asarray(data.x), usual=usual)
        return Winsorised(vectors, scaled(usual, vectors.mean, vectors.unit))
    if data.kind == "table":
        alone = np.shape(data.x)[1] == 1  # type: ignore[arg-type]
        fit_text = partial(Text.fit, name=name, size=size, device=device, alone=alone)
        if name is None and data.columns.text:
            advise_on_text(data)
        table = TableEncoder.fit(data, fit_text)
        return Winsorised(table, table.usual())
    if name in (None, "pixels"):
        pixels = PixelEncoder.fit(data, size)
        if name is None:
            advise_on_images(data, pixels)
        return pixels
    from labelproof.features.vision import ImageEncoder, ImageModel

    return ImageEncoder.fit(data, ImageModel.find(str(name), size, device))


def load_encoder(state: State, device: str = "auto") -> Encoder:
    encoder = _load_untamed(state, device)
    return Winsorised(encoder, state["usual"]) if "usual" in state else encoder


def _load_untamed(state: State, device: str) -> Encoder:
    if state["type"] == "vectors":
        return VectorEncoder.from_state(state)
    if state["type"] == "table":
        return TableEncoder.from_state(state, partial(Text.from_state, device=device))
    if state["type"] == "pixels":
        return PixelEncoder.from_state(state)
    from labelproof.features.vision import ImageEncoder

    return ImageEncoder.from_state(state, device)


def split_name(name: str) -> tuple[str, int | None]:
    """NAME@SIZE: pixels a side for images, tokens for a text model, dimensions for `tfidf`."""
    model, _, size = name.rpartition("@")
    if not model or "/" in size:
        return name, None
    if not size.isdecimal() or int(size) not in _SIZES:
        raise InputError(
            f"The size in the encoder {name!r} must be a whole number from {_SIZES[0]} to "
            f"{_SIZES[-1]}, as in dinov2-small@168."
        )
    return model, int(size)


def check_suits(name: str, data: Dataset) -> None:
    if data.kind == "vectors":
        raise InputError(f"{data.name} holds vectors already. Leave out {option('encoder', name)}.")
    if data.kind == "table" and not data.columns.text:
        raise InputError(
            f"The encoder {name} is for images or text, and {data.name} has no column of image "
            f"paths or of text. Name a text column with {option('text')}, or leave out "
            f"{option('encoder')}."
        )
    if (name, data.kind) in (("tfidf", "images"), ("pixels", "table")):
        raise InputError(
            f"The encoder {name} cannot read {data.name}. Leave out {option('encoder')}."
        )
