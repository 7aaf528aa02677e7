"""A fingerprint of a data set's content."""

import hashlib
import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from labelproof.io.dataset import Dataset
from labelproof.io.images.files import ImageFiles


def digest(data: Dataset) -> str:
    """SHA-256 of the inputs, labels and classes. The file's name and format do not count."""
    sha = hashlib.sha256()
    for piece in _pieces(data):
        if isinstance(piece, np.ndarray):
            sha.update(f"{piece.dtype.str}{piece.shape}".encode())
            sha.update(np.ascontiguousarray(piece).data)
        else:
            sha.update(json.dumps(piece).encode())
    return sha.hexdigest()


def _pieces(data: Dataset) -> Iterator[object]:
    yield from ([str(label) for label in data.classes], data.y, data.y_true, data.columns.text)
    if isinstance(data.x, pd.DataFrame):
        for name, column in data.x.items():
            yield str(name)
            yield column.to_numpy() if column.dtype.kind in "fiub" else column.tolist()
    elif isinstance(data.x, ImageFiles):
        yield from (hashlib.sha256(path.read_bytes()).hexdigest() for path in data.x.paths)
    else:
        yield data.x
