"""What the user has typed into the run's own table since it was written."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from labelproof.io.dataset import UNLABELLED
from labelproof.io.tables.csv import read_own_csv
from labelproof.labels.corrections import with_table
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.saved.snapshot import Snapshot, sha256


class Typed(NamedTuple):
    """`answers` index `names`. `edited` are the positions at which they differ from the run's."""

    names: list[str]
    answers: np.ndarray
    dropped: np.ndarray
    edited: np.ndarray


def typed_answers(place: ReviewPaths, snapshot: Snapshot) -> Typed | None:
    if not place.table.is_file() or sha256(place.table) == snapshot.table_sha256:
        return None
    table, known = read_own_csv(place.table), snapshot.annotations
    # An answer that was rubbed out is taken back, but a line that was deleted says nothing.
    listed = np.zeros(len(known.given), bool)
    if {"row", "corrected"} <= set(table) and snapshot.picks is None:
        listed = np.isin(snapshot.data.rows.astype(str), table["row"].to_numpy(str))
    blank = replace(
        known,
        answers=np.where(listed, UNLABELLED, known.answers),
        dropped=known.dropped & ~(listed & ("drop" in table)),
    )
    data, annotations = with_table(snapshot.data, blank, table, str(place.table))
    edited = (annotations.answers != known.answers) | (annotations.dropped != known.dropped)
    return Typed(
        list(map(str, data.classes)),
        annotations.answers,
        annotations.dropped,
        np.flatnonzero(edited),
    )
