"""Choosing, fitting and reloading the encoder for a data set."""

import numpy as np

from labelproof.core.state import State
from labelproof.data.dataset import Dataset
from labelproof.encoders.contract import Encoder
from labelproof.encoders.pixels import PixelEncoder
from labelproof.encoders.scaling import VectorEncoder
from labelproof.encoders.table import TableEncoder


def fit_encoder(data: Dataset, name: str | None = None, *, device: str = "auto") -> Encoder:
    if data.kind == "table":
        return TableEncoder.fit(data, None)
    if data.kind == "vectors":
        return VectorEncoder.fit(np.asarray(data.x))
    return PixelEncoder.fit(data, None)


def load_encoder(state: State, device: str = "auto") -> Encoder:
    if state["type"] == "table":
        return TableEncoder.from_state(state, None)
    return {"vectors": VectorEncoder, "pixels": PixelEncoder}[state["type"]].from_state(state)
