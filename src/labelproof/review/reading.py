"""What a command notes as it reads its data, so that answers can be tied to the rows."""

import time
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from labelproof._util.errors import InputError, warn
from labelproof._util.options import option
from labelproof.io.dataset import Dataset
from labelproof.io.labels import class_names
from labelproof.io.tables.dialect import Dialect
from labelproof.labels.annotations import Annotations
from labelproof.review.corrections import correction_table, earlier_order
from labelproof.review.saved.identity import LOST, Identity
from labelproof.review.saved.ledger import Ledger, all_lines, store_answers
from labelproof.review.saved.origin import Origin
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.saved.snapshot import Snapshot
from labelproof.review.saved.store import Store


class Reading:
    """Make it at once: the file may be edited, and answers given, during long work.

    `flags` are the other options that a later command on this data needs too.
    """

    def __init__(self, source: object, data: Dataset, dialect: Dialect, **flags: object) -> None:
        self.time, self._data = time.time(), data
        self.origin = Origin.of(source, data, dialect, flags)
        self._read: list[Path] = []

    @cached_property
    def identity(self) -> Identity:
        return Identity.of(self._data, self.origin.file)

    def answers(self, place: ReviewPaths, data: Dataset) -> pd.DataFrame:
        """What was said at that place of these rows, as a table of corrections."""
        self._read.append(place.path.resolve())
        return correction_table(place, data, self.identity)

    def take_over(self, place: ReviewPaths, data: Dataset, annotations: Annotations) -> Annotations:
        """Keep the answers of the run at `place`, and its spot checks if no label changed."""
        try:
            earlier = Snapshot.read(place.snapshot)
            lines = all_lines(place, earlier)
        except InputError as error:
            warn(f"The earlier answers in {place.path} could not be read. {error}")
            return annotations
        if not len(lines):
            return annotations
        was, now = earlier.origin.columns.label, self.origin.columns.label
        if was and now and was != now and place.path.resolve() not in self._read:
            raise InputError(
                f"{place.path} holds answers about the column {was!r}, and not {now!r}. Choose "
                f"another {option('out')}, or add {option('corrections', str(place.path))} if they "
                "hold for this column too."
            )
        store_answers(place, earlier, lines)
        positions, places, head = earlier_order(earlier, lines, data, self.identity)
        found = positions != LOST
        then = class_names(earlier.data.classes, earlier.annotations.given[found]).astype(str)
        if (then != class_names(data.classes, data.y[positions[found]]).astype(str)).any():
            return annotations
        return annotations.in_order(places, head)

    def snapshot(
        self, place: ReviewPaths, data: Dataset, annotations: Annotations, digest: str, **found: Any
    ) -> Snapshot:
        """For the place that the command writes. `digest` is that of its table."""
        read = place.path.resolve() in self._read
        stored = Ledger.of(Store(place.answers).read(), data, self.identity)
        unused = stored.answered & ~annotations.checked & ~annotations.dropped
        if not read and (stored.astray or unused.any()):
            warn(
                f"Earlier answers are kept in {place.answers}, for `review` and `export`, but this "
                f"run did not use them. To use them, add {option('corrections', str(place.path))}."
            )
        known = self.origin, data, self.identity, annotations, self.time, digest
        return Snapshot(*known, read_answers=read, **found)
