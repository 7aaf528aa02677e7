"""Rows that came from memory. No file holds them, so the snapshot keeps what the page shows."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from labelproof.io.dataset import Dataset
from labelproof.io.images.files import ImageFiles
from labelproof.review.saved.packing import pack_texts, unpack_texts

MOST_PIXEL_BYTES, MOST_NUMBERS = 2**28, 2**23
READABLE_WIDTH = 64  # a longer vector is an embedding, whose numbers tell a person nothing

Inputs: TypeAlias = np.ndarray | ImageFiles | pd.DataFrame


def keep_rows(data: Dataset) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A description, and arrays. Large images are thinned, and a large table loses columns."""
    x, room = data.x, MOST_NUMBERS // len(data)
    if isinstance(x, ImageFiles):
        return {"kind": "files"}, {"x": pack_texts(str(path.absolute()) for path in x.paths)}
    if isinstance(x, pd.DataFrame):
        numeric = list(x.select_dtypes("number").columns)
        kept = x.drop(columns=numeric[room:])
        arrays = {
            f"x{at}": column.to_numpy() if name in numeric else pack_texts(column)
            for at, (name, column) in enumerate(kept.items())
        }
        about = {"names": list(kept), "numeric": numeric[:room], "dates": data.dates}
        return {"kind": "table", "text": data.columns.text, **about}, arrays
    if x.ndim == 2:
        whole = 0 < x.shape[1] <= min(room, READABLE_WIDTH)
        return {"kind": "array", "whole": whole}, {"x": x if whole else x[:, :0]}
    step = math.ceil(math.sqrt(x.nbytes / MOST_PIXEL_BYTES))
    return {"kind": "array", "whole": step == 1}, {"x": x[:, ::step, ::step]}


def kept_inputs(about: Mapping[str, Any], arrays: Mapping[str, np.ndarray], n: int) -> Inputs:
    if about["kind"] == "files":
        return ImageFiles([Path(text) for text in unpack_texts(arrays["x"])])
    if about["kind"] == "array":
        return arrays["x"]
    columns = {
        name: arrays[f"x{at}"] if name in about["numeric"] else unpack_texts(arrays[f"x{at}"])
        for at, name in enumerate(about["names"])
    }
    return pd.DataFrame(columns, pd.RangeIndex(n))
