"""Sets of duplicates in a data set of any kind."""

import numpy as np
import pandas as pd
from PIL import Image

from labelproof._util.blocks import in_threads
from labelproof._util.progress import track
from labelproof.io.dataset import Dataset
from labelproof.io.images.files import ImageFiles, as_rgb
from labelproof.rows.duplicates.tables import MOST_COLUMNS, table_sets
from labelproof.rows.duplicates.texts import text_sets
from labelproof.rows.duplicates.vectors import vector_sets
from labelproof.rows.groups import components, first_occurrence

_THUMBNAIL, _IMAGES_AT_ONCE = (10, 10), 32


def find_duplicates(data: Dataset) -> np.ndarray:
    """For each row, the position of its set's first row, or -1 for a first or single row."""
    x = thumbnails(data.x) if data.kind == "images" and len(data) else data.x
    first = first_occurrence(duplicate_sets(x, data.columns.text))
    return np.where(first == np.arange(len(data)), -1, first)


def duplicate_sets(x: np.ndarray | pd.DataFrame, text: tuple[str, ...] = ()) -> np.ndarray:
    """A number (n,) that duplicates share, in a table or among vectors."""
    if len(x) < 2 or not x.shape[1]:
        return np.arange(len(x))
    if isinstance(x, np.ndarray):
        return vector_sets(x) if x.shape[1] > MOST_COLUMNS else table_sets(pd.DataFrame(x))
    texts = {name: text_sets(column) for name, column in x.items() if name in text}
    if not texts:
        return table_sets(x)
    table, rows = x.copy(deep=False), np.arange(len(x))
    for name, (sets, _) in texts.items():
        table[name] = pd.Categorical(sets)
    distinctive = np.any([mask for _, mask in texts.values()], axis=0)
    links = [np.column_stack([rows, first_occurrence(table)])[distinctive]]
    if len(texts) < table.shape[1]:
        links.append(np.column_stack([rows, first_occurrence(table_sets(table))]))
    return components(len(x), np.vstack(links))


def thumbnails(images: np.ndarray | ImageFiles) -> np.ndarray:
    """Float32 rows (n, 300), in which resized or recompressed copies hardly differ."""

    def shrink(block: slice) -> np.ndarray:
        # A triangular filter, unlike a box, hides where the pixels' edges lay.
        pictures = (Image.fromarray(as_rgb(images[row])) for row in range(len(images))[block])
        return np.array([one.resize(_THUMBNAIL, Image.Resampling.BILINEAR) for one in pictures])

    blocks = [slice(at, at + _IMAGES_AT_ONCE) for at in range(0, len(images), _IMAGES_AT_ONCE)]
    shrunk = in_threads(shrink, blocks)
    small = [one for _, one in zip(track(blocks, "Looking for copies"), shrunk, strict=True)]
    return np.concatenate(small, dtype=np.float32).reshape(len(images), -1)
