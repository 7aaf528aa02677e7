"""`labelproof embed`: images or text as vectors, in a file that is itself data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.files import PathLike, output_file
from labelproof.api.output import guarded_file
from labelproof.features.fit import check_suits, split_name
from labelproof.features.sentences import SentenceModel
from labelproof.features.vision import ImageModel
from labelproof.io.arrays import as_arrays
from labelproof.io.dataset import Columns, Dataset
from labelproof.io.read import Source, read_dataset
from labelproof.io.tables.dialect import Dialect


def write_embeddings(
    source: Source, columns: Columns, dialect: Dialect, encoder: str, device: str, out: PathLike
) -> int:
    """Write and count a pretrained model's vectors. Unscaled, separate files are comparable."""
    name, size = split_name(encoder)
    if name in ("tfidf", "pixels"):
        raise InputError(
            f"{name} is fitted to the training data, so pass it to train instead. "
            "embed takes a pretrained model, such as dinov2-small or all-MiniLM-L6-v2."
        )
    if not str(out).lower().endswith(".npz"):
        raise InputError(f"embed writes an .npz file, and {out} is not one. Change --out.")
    with guarded_file(out, [source], output_file) as output:
        assert output.staging is not None
        data = read_dataset(source, columns, dialect=dialect)
        check_suits(name, data)
        data = replace(data, x=_vectors(data, name, size, device))
        with output.staging.open("wb") as file:
            np.savez(file, **as_arrays(data))
    return len(data)


def _vectors(data: Dataset, name: str, size: int | None, device: str) -> np.ndarray:
    if not isinstance(data.x, pd.DataFrame):
        return ImageModel.find(name, size, device).embed(data)
    if others := [column for column in data.x if column not in data.columns.text]:
        warn(
            f"{data.name}: only the text is embedded, and not {quoted(others)}. If the labels are "
            "among those, name them with --label. To use every column, pass --encoder to train."
        )
    model = SentenceModel.find(name, size, device)
    return np.hstack([model.embed(data.x[column].tolist()) for column in data.columns.text])
