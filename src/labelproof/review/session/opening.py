"""Fetching a snapshot's rows from where they came, and making sure that they are the same rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, muted_notes
from labelproof._util.files import PathLike
from labelproof._util.options import option
from labelproof.io.dataset import Dataset
from labelproof.io.read import read_dataset
from labelproof.review.commands import run_again
from labelproof.review.saved.identity import LOST, Identity, find
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.saved.snapshot import Snapshot
from labelproof.review.session.material import Material


def open_material(place: ReviewPaths, moved: PathLike | None, images: PathLike | None) -> Material:
    snapshot = Snapshot.read(place.snapshot, moved)
    data = snapshot.data if snapshot.origin.source is None else _fetched(place, snapshot)
    return Material(snapshot, data, None if images is None else _images_of(data, images))


def _fetched(place: ReviewPaths, snapshot: Snapshot) -> Dataset:
    now, file = snapshot.origin.read()
    then, known = snapshot.data, snapshot.identity
    positions = find(known.marks(np.arange(len(then))), Identity.of(now, file), now)
    if (positions == LOST).any() and len(now) > then.rows.max():
        # The run leaves out unreadable images, so rows that repeat are sought without those.
        same = now.take(then.rows)
        if (find(known.marks(np.arange(len(then))), Identity.of(same, None), same) != LOST).all():
            positions = then.rows
    if lost := np.count_nonzero(positions == LOST):
        raise InputError(
            f"{now.name} has changed since the run: {lost:,} of {len(then):,} rows are edited or "
            f"gone, such as row {then.rows[positions == LOST][0]}. Your answers are kept, and "
            f"follow the rows that are unchanged. Run: {run_again(place, snapshot)}"
        )
    if not np.array_equal(positions, np.arange(len(now))):
        now = now.take(positions)
    return replace(now, name=then.name, y=then.y, classes=then.classes, rows=then.rows)


def _images_of(data: Dataset, source: PathLike) -> Dataset:
    """The pictures behind embeddings: by id, or else by order if the labels bear that out."""
    with muted_notes():
        images = read_dataset(source)
    if images.kind != "images":
        raise InputError(f"{source} holds no images, so it cannot be given to {option('images')}.")
    if data.ids is not None and images.ids is not None and pd.Index(images.ids).is_unique:
        positions = pd.Index(images.ids).get_indexer(data.ids)
        if (positions != LOST).all():
            return images.take(positions)
    elif len(images) == len(data) and images.classes and _labels(images) == _labels(data):
        return images
    raise InputError(
        f"The images of {source} are not the rows of {data.name}. They must have the same ids, or "
        "else the same labels in the same order."
    )


def _labels(data: Dataset) -> list[str]:
    return np.array([*map(str, data.classes), ""])[data.y].tolist()
