"""Rows that are copies or near-copies of other rows, judged from their inputs alone."""

import numpy as np
import pandas as pd

from labelproof.io.dataset import Dataset
from labelproof.rows.alike.images import thumbnails
from labelproof.rows.alike.tables import MOST_COLUMNS, table_sets
from labelproof.rows.alike.texts import text_sets
from labelproof.rows.alike.vectors import vector_sets
from labelproof.rows.groups import first_occurrence, joined


def find_copies(data: Dataset) -> np.ndarray:
    """For each row, the position of its set's first row, or -1 for a first or single row."""
    x = thumbnails(data.x) if data.kind == "images" and len(data) else data.x
    first = first_occurrence(copy_sets(x, data.columns.text))
    return np.where(first == np.arange(len(data)), -1, first)


def copy_sets(x: np.ndarray | pd.DataFrame, text: tuple[str, ...] = ()) -> np.ndarray:
    """A number (n,) that the copies in a table, or among vectors, share."""
    if len(x) < 2 or not x.shape[1]:
        return np.arange(len(x))
    if isinstance(x, np.ndarray):
        return vector_sets(x) if x.shape[1] > MOST_COLUMNS else table_sets(pd.DataFrame(x))
    texts = {name: text_sets(column) for name, column in x.items() if name in text}
    if not texts:
        return table_sets(x)
    table = x.copy(deep=False)
    for name, (sets, _) in texts.items():
        table[name] = pd.Categorical(sets)
    rows = np.arange(len(x))
    telling = np.any([says_enough for _, says_enough in texts.values()], axis=0)
    equal = first_occurrence(pd.util.hash_pandas_object(table, index=False).to_numpy())
    links = [np.column_stack([rows, equal])[telling]]
    if len(texts) < table.shape[1]:
        links.append(np.column_stack([rows, first_occurrence(table_sets(table))]))
    return joined(len(x), np.vstack(links))
