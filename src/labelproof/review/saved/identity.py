"""Finding a row again, in data that may have been sorted, grown or edited. It never guesses."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from labelproof.io.dataset import Dataset
from labelproof.io.fingerprints import (
    LABEL,
    available_parts,
    fingerprints,
    mixed,
    parts_of,
)

LOST = -1
MARKS = ["edition", "row", "content", "context", "single"]


@dataclass(frozen=True, eq=False)
class Identity:
    """`content` (n,) is each row's fingerprint, from `parts`. `file` is a table file's digest."""

    rows: np.ndarray
    content: np.ndarray
    parts: tuple[str, ...]
    file: str | None

    @classmethod
    def of(cls, data: Dataset, file: str | None, parts: tuple[str, ...] = ()) -> "Identity":
        parts = parts or parts_of(data)
        return cls(data.rows, fingerprints(data, parts), parts, file)

    @cached_property
    def edition(self) -> str:
        return json.dumps({"file": self.file, "parts": self.parts})

    @cached_property
    def _equals(self) -> np.ndarray:
        codes = pd.factorize(self.content)[0]
        return np.bincount(codes)[codes].astype(np.uint64)

    @cached_property
    def single(self) -> np.ndarray:
        """The rows that their content alone tells from all others."""
        return (self._equals == 1) & (self.parts != (LABEL,))

    @cached_property
    def context(self) -> np.ndarray:
        """A fingerprint of the row, the rows above it, and how many rows equal it."""
        places = np.arange(len(self.content), dtype=np.uint64)
        above = mixed(self.content + places).cumsum()
        if self.parts == (LABEL,):  # another order may well start with the same labels
            above = above[-1] + mixed(places)
        return mixed(above + self._equals)

    def marks(self, positions: np.ndarray) -> pd.DataFrame:
        """What is stored with an answer. SQLite's integers are signed."""
        content, context = (one[positions].view(np.int64) for one in (self.content, self.context))
        values = self.edition, self.rows[positions], content, context, self.single[positions]
        return pd.DataFrame(dict(zip(MARKS, values, strict=True)))


def find(marks: pd.DataFrame, here: Identity, data: Dataset | None = None) -> np.ndarray:
    """The position `here` of each marked row, or `LOST`.

    With `data`, rows are also found if columns have been added since.
    """
    found = np.full(len(marks), LOST)
    for text, at in marks.groupby("edition").indices.items():
        edition, some = json.loads(str(text)), marks.iloc[at]
        parts = tuple(edition["parts"])
        if here.file is not None and edition["file"] == here.file:
            found[at] = _among(some["row"], here.rows)
        elif set(parts) == set(here.parts):
            found[at] = _by_content(some, here)
        elif data is not None and set(parts) <= set(available_parts(data)):
            found[at] = _by_content(some, Identity.of(data, None, parts))
    return found


def _by_content(marks: pd.DataFrame, here: Identity) -> np.ndarray:
    singles = np.r_[np.flatnonzero(here.single), LOST]
    moved = singles[_among(marks["content"], here.content[singles[:-1]].view(np.int64))]
    moved[~marks["single"].to_numpy(bool)] = LOST
    stayed = _among(marks["context"], here.context.view(np.int64))
    return np.where(stayed == LOST, moved, stayed)


def _among(wanted: pd.Series, distinct: np.ndarray) -> np.ndarray:
    return pd.Index(distinct).get_indexer(wanted.to_numpy(np.int64))
