"""An .npz file again, with other labels and fewer rows."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from labelproof.io.arrays import as_arrays
from labelproof.io.dataset import UNLABELLED, Dataset, Label
from labelproof.io.npz import read_arrays
from labelproof.io.tables.edits.change import typed_like
from labelproof.review.saved.packing import write_arrays


def write_npz(
    source: Path | None,
    data: Dataset,
    y: np.ndarray,
    classes: tuple[Label, ...],
    kept: np.ndarray,
    target: Path,
) -> None:
    """`classes` are the data's, and then new ones. Each array of one entry a row loses rows."""
    new = typed_like(data.classes, classes[len(data.classes) :])
    classes = (*data.classes, *new.values())
    if source is None:
        arrays = as_arrays(replace(data, y=y, classes=classes))
    else:
        arrays = read_arrays(source)
        arrays |= _labels(arrays, y, classes) if (y != data.y).any() else {}
    per_row = {n: one for n, one in arrays.items() if n != "classes" and one.shape[:1] == y.shape}
    write_arrays(target, arrays | {name: array[kept] for name, array in per_row.items()})


def _labels(
    arrays: dict[str, np.ndarray], y: np.ndarray, classes: tuple[Label, ...]
) -> dict[str, np.ndarray]:
    """In the file's own way: numbers that index `classes`, or the labels themselves."""
    old, names = arrays.get("y"), _as_array(classes)
    # Numbers index `classes`, unless they are too large to, as the classes 10 and 20 would be.
    if old is None or (
        "classes" in arrays and old.dtype.kind in "iuf" and np.nanmax(old) < arrays["classes"].size
    ):
        return {"y": _like(y, old), "classes": names}
    values = names[y]
    if (blank := y == UNLABELLED).any():
        values = np.where(blank, "" if names.dtype.kind == "U" else np.nan, values)
    return {"y": _like(values, old)} | ({"classes": names} if "classes" in arrays else {})


def _as_array(classes: tuple[Label, ...]) -> np.ndarray:
    mixed = len({isinstance(label, str) for label in classes}) > 1
    return np.array([str(label) for label in classes] if mixed else classes)


def _like(values: np.ndarray, old: np.ndarray | None) -> np.ndarray:
    """In the old array's shape, and in its type if that loses nothing."""
    if old is None:
        return values
    if values.dtype.kind in "iuf" and old.dtype.kind in "iuf":
        with np.errstate(invalid="ignore"):
            narrowed = values.astype(old.dtype)
        values = narrowed if np.array_equal(narrowed, values, equal_nan=True) else values
    return values.reshape(old.shape)
