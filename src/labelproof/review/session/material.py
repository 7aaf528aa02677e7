"""All that stays the same during a review: the rows, and what the run found in them."""

from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from labelproof._util.blocks import squared_norms
from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.review.saved.snapshot import Snapshot
from labelproof.review.session.cells import Cells

ROUGH_CELLS, SHORTLIST = 2**21, 2000


class Material:
    """`data` has the snapshot's rows in its order, with their inputs. `images` may stand in."""

    def __init__(self, snapshot: Snapshot, data: Dataset, images: Dataset | None = None) -> None:
        self.snapshot, self.data, self.shown = snapshot, data, images or data
        self.given, n = snapshot.annotations.given, len(data)
        picks, place = snapshot.picks, snapshot.annotations.spot_order
        self.picked = np.zeros(n, bool) if picks is None else np.isin(np.arange(n), picks)
        chosen = np.zeros(0, np.int64) if picks is None else picks
        self.first_order = np.r_[chosen, np.flatnonzero(~self.picked)]
        # What `next` picked is not a sample, and there is no estimate for one to correct.
        measured = np.count_nonzero(place) if picks is None else 0
        self.spot_order = np.argsort(place)[n - measured :]
        copy_of = np.full(n, -1) if snapshot.copy_of is None else snapshot.copy_of
        self._first_copy = np.where(copy_of < 0, np.arange(n), copy_of)
        self.set_size = np.bincount(self._first_copy)[self._first_copy]
        self.search = lru_cache(8)(self._search)
        self.cells = Cells(self.shown)

    @cached_property
    def problems(self) -> dict[str, np.ndarray]:
        problems = {"copies": self.set_size > 1}
        if self.snapshot.outlier is not None:
            problems["outliers"] = self.snapshot.outlier
        if (votes := self.snapshot.annotations.votes) is not None:
            dissent = votes.rows[votes.labels != self.given[votes.rows]]
            problems["disputed"] = np.bincount(dissent, minlength=len(self.given)) > 0
        return problems

    @cached_property
    def copies_order(self) -> np.ndarray:
        """Set by set, and first the sets whose labels disagree."""
        first = self._first_copy
        disagree = np.bincount(first, self.given != self.given[first])[first] > 0
        return np.lexsort((first, ~disagree))

    def copies(self, position: int) -> np.ndarray:
        """The other rows of its set."""
        if self.set_size[position] == 1:
            return np.zeros(0, np.int64)
        rows = np.flatnonzero(self._first_copy == self._first_copy[position])
        return rows[rows != position]

    def similar(self, position: int, among: np.ndarray, count: int) -> np.ndarray:
        """The nearest of the rows that `among` marks, leaving out its copies."""
        if (vectors := self.snapshot.vectors) is None:
            return np.zeros(0, np.int64)
        among = among & (self._first_copy != self._first_copy[position])
        rough, half_norms = self._rough
        distance = np.where(among, half_norms - rough @ rough[position], np.inf)
        rows = np.argpartition(distance, min(SHORTLIST, len(distance) - 1))[:SHORTLIST]
        rows = rows[among[rows]]
        return rows[np.argsort(squared_norms(vectors[rows] - vectors[position]))[:count]]

    def voters(self, position: int) -> dict[int, list[str]]:
        """Who voted for each class, commonest first."""
        if (votes := self.snapshot.annotations.votes) is None:
            return {}
        voters: dict[int, list[str]] = {}
        for vote in np.flatnonzero(votes.rows == position):
            if (label := int(votes.labels[vote])) != UNLABELLED:
                voters.setdefault(label, []).append(votes.names[votes.annotators[vote]])
        return dict(sorted(voters.items(), key=lambda entry: -len(entry[1])))

    @cached_property
    def _rough(self) -> tuple[np.ndarray, np.ndarray]:
        """The leading components, which shortlist similar rows, and half their squared norms."""
        vectors = self.snapshot.vectors
        assert vectors is not None
        rough = np.ascontiguousarray(vectors[:, : max(16, ROUGH_CELLS // len(vectors))])
        return rough, squared_norms(rough) / 2

    @cached_property
    def _words(self) -> list[tuple[np.ndarray, list[str]]]:
        x, ids = self.data.x, self.data.ids
        columns = [] if ids is None else [ids]
        if isinstance(x, pd.DataFrame):
            columns += [x[name].to_numpy() for name in x.select_dtypes(exclude="number")]
        coded = map(pd.factorize, columns)
        return [(codes, [str(text).casefold() for text in texts]) for codes, texts in coded]

    def _search(self, query: str) -> np.ndarray:
        """The rows that hold every word, in an id, a text or a category. `#12` is row 12."""
        found = np.ones(len(self.given), bool)
        for word in query.casefold().split():
            holds = np.zeros(len(found), bool)
            if word.startswith("#") and word[1:].isdecimal() and len(word) < 18:
                holds |= self.data.rows == int(word[1:])
            for codes, texts in self._words:
                holds |= np.array([*(word in text for text in texts), False])[codes]
            found &= holds
        return found
