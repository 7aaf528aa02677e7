"""Which rows to show, and in what order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelproof._util.errors import InputError
from labelproof.io.dataset import UNLABELLED
from labelproof.review.saved.ledger import Ledger
from labelproof.review.session.material import Material
from labelproof.review.session.ranking import Ranking
from labelproof.review.session.spots import Spots

AHEAD = 20  # the rows of the queue by which its yield is judged


@dataclass(frozen=True)
class View:
    """`given` and `to` are class names. `to` is a row's answer, or else its likeliest change."""

    kind: str = "queue"
    given: str = ""
    to: str = ""
    search: str = ""

    @property
    def narrowed(self) -> bool:
        return bool(self.given or self.to or self.search)


class Queue:
    """It holds for one state of the ledger and one ranking. A `next` file has no ranking."""

    def __init__(self, material: Material, ledger: Ledger, ranking: Ranking | None) -> None:
        self.material, self.ledger, self.ranking = material, ledger, ranking
        self.spots = Spots(material.spot_order, ledger)
        self.answered = ledger.answered
        self.waiting = ~self.answered & ~ledger.skipped

    def rows(self, view: View) -> np.ndarray:
        rows = self._of_kind(view.kind)
        if view.kind == "queue" and not view.narrowed and self.ranking is not None:
            interval = self.ranking.issues.noise_interval
            ahead = self.spots.opening()
            ahead = ahead if len(ahead) else self.spots.due(interval, self.p_next)
            return np.r_[ahead, rows[~np.isin(rows, ahead)]] if len(ahead) else rows
        if view.given or view.to:  # being in such a list would give a spot check's label away
            rows = rows[~self.blind(view)[rows]]
        if view.given:
            rows = rows[self.material.given[rows] == self._number(view.given)]
        if view.to:
            rows = rows[self._to(rows) == self._number(view.to)]
        return rows[self.material.search(view.search)[rows]] if view.search else rows

    def blind(self, view: View) -> np.ndarray:
        blind = np.zeros(len(self.answered), bool)
        blind[self.spots.remaining() if view.kind == "spot" else self.spots.blind] = True
        return blind

    def counts(self) -> dict[str, int]:
        """The rows of each kind that this data can have."""
        counts = {kind: int(np.count_nonzero(mask)) for kind, mask in self.kinds.items()}
        spots = {"spot": len(self.spots.remaining())} if self.ranking else {}
        return counts | spots

    @cached_property
    def p_next(self) -> float:
        """The share of the next rows that is expected to be wrong."""
        if self.ranking is None or not len(rows := self._queued[:AHEAD]):
            return 0.0
        return float(self.ranking.p_wrong[rows].mean())

    @cached_property
    def kinds(self) -> dict[str, np.ndarray]:
        material, waiting = self.material, self.waiting
        labelled = material.given != UNLABELLED
        if self.ranking is None:
            kinds = {"queue": waiting & material.picked}
        else:
            suspect = self.ranking.suspect & ~self.blind(View())
            kinds = {"queue": waiting & labelled, "suspects": waiting & suspect}
        marked = {**material.problems, "unlabelled": ~labelled}
        kinds |= {kind: waiting & mask for kind, mask in marked.items() if mask.any()}
        everything = np.ones(len(waiting), bool)
        return kinds | {
            "skipped": self.ledger.skipped,
            "answered": self.answered,
            "all": everything,
        }

    def _of_kind(self, kind: str) -> np.ndarray:
        if kind == "spot":
            return self.spots.remaining()
        if (mask := self.kinds.get(kind)) is None:
            raise InputError(f"This review has no rows of the kind {kind!r}.")
        if kind == "queue":
            return self._queued
        if kind == "answered":
            rows = np.flatnonzero(mask)
            return rows[np.argsort(-self.ledger.time[rows], kind="stable")]
        if kind == "copies":
            order = self.material.copies_order
        elif kind in ("all", "skipped", "unlabelled"):
            return np.flatnonzero(mask)
        else:
            order = self.material.first_order if self.ranking is None else self.ranking.order
        return order[mask[order]]

    @cached_property
    def _queued(self) -> np.ndarray:
        order = self.material.first_order if self.ranking is None else self.ranking.order
        return order[self.kinds["queue"][order]]

    def _to(self, rows: np.ndarray) -> np.ndarray:
        likeliest = UNLABELLED if self.ranking is None else self.ranking.alternative[rows]
        return np.where(self.answered[rows], self.ledger.answers[rows], likeliest)

    def _number(self, name: str) -> int:
        if name not in self.ledger.names:
            raise InputError(f"There is no class {name!r}.")
        return self.ledger.names.index(name)
