"""Matching stored answers to the rows of data that may have been sorted, grown or edited."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from labelproof.io.dataset import Dataset
from labelproof.io.fingerprints import LABEL, available_parts, fingerprints, mixed, parts_of

LOST = -1
KEYS = ["edition", "row", "content", "context", "single"]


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

    def keys(self, positions: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        """What is stored with an answer. SQLite's integers are signed."""
        edition = json.dumps({"file": self.file, "parts": self.parts})
        content, context = (one[positions].view(np.int64) for one in (self.content, self._context))
        values = edition, self.rows[positions], content, context, self._single[positions]
        return pd.DataFrame(dict(zip(KEYS, values, strict=True)))

    def find(self, keys: pd.DataFrame, data: Dataset | None = None) -> np.ndarray:
        """The position of each key's row, or `LOST`. With `data`, columns may have been added."""
        found = np.full(len(keys), LOST)
        for text, at in keys.groupby("edition").indices.items():
            edition, some = json.loads(str(text)), keys.iloc[at]
            parts = tuple(edition["parts"])
            if self.file is not None and edition["file"] == self.file:
                found[at] = _index(some["row"], self.rows)
            elif set(parts) == set(self.parts):
                found[at] = self._by_content(some)
            elif data is not None and set(parts) <= set(available_parts(data)):
                found[at] = Identity.of(data, None, parts)._by_content(some)
        return found

    def _by_content(self, keys: pd.DataFrame) -> np.ndarray:
        singles = np.r_[np.flatnonzero(self._single), LOST]
        moved = singles[_index(keys["content"], self.content[self._single].view(np.int64))]
        moved[~keys["single"].to_numpy(bool)] = LOST
        stayed = _index(keys["context"], self._context.view(np.int64))
        return np.where(stayed == LOST, moved, stayed)

    @cached_property
    def _equals(self) -> np.ndarray:
        codes = pd.factorize(self.content)[0]
        return np.bincount(codes)[codes].astype(np.uint64)

    @cached_property
    def _single(self) -> np.ndarray:
        """The rows that their content alone tells from all others."""
        return (self._equals == 1) & (self.parts != (LABEL,))

    @cached_property
    def _context(self) -> np.ndarray:
        """A fingerprint of the row, the rows above it, and how many rows equal it."""
        positions = np.arange(len(self.content), dtype=np.uint64)
        above = mixed(self.content + positions).cumsum()
        if self.parts == (LABEL,):  # another order may well start with the same labels
            above = above[-1] + mixed(positions)
        return mixed(above + self._equals)


def _index(wanted: pd.Series, distinct: np.ndarray) -> np.ndarray:
    return pd.Index(distinct).get_indexer(wanted.to_numpy(np.int64))
