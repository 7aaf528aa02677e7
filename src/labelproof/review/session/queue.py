"""Which rows to show, and in what order."""

from dataclasses import dataclass

import numpy as np

from labelproof._util.errors import InputError
from labelproof.io.dataset import UNLABELLED
from labelproof.review.saved.answer_log import AnswerLog
from labelproof.review.session.data import SessionData
from labelproof.review.session.ranking import Ranking
from labelproof.review.session.spot_checks import SpotChecks

AHEAD = 20  # the rows of the queue by which its yield is judged


@dataclass(frozen=True)
class View:
    """`given` and `to` are class names. `to` is a row's answer, or else its likeliest change."""

    kind: str = "queue"
    given: str = ""
    to: str = ""
    search: str = ""


class Queue:
    """The lists of rows for one state of the log and one ranking. A `next` file has no ranking.

    `kinds` marks the rows of each list. `p_next` is the expected share of errors in the next rows.
    """

    def __init__(self, data: SessionData, log: AnswerLog, ranking: Ranking | None) -> None:
        self.data, self.log, self.ranking = data, log, ranking
        self.spots = SpotChecks(data.spot_order, log)
        waiting, labelled = ~log.answered & ~log.skipped, data.given != UNLABELLED
        if ranking is None:
            self._queued, self.p_next = data.picks[waiting[data.picks]], 0.0
            self.kinds = {"queue": np.isin(np.arange(len(waiting)), self._queued)}
        else:
            suspect = ranking.suspect & ~self.blind(View())
            self.kinds = {"queue": waiting & labelled, "suspects": waiting & suspect}
            self._queued = ranking.order[self.kinds["queue"][ranking.order]]
            ahead = ranking.p_wrong[self._queued[:AHEAD]]
            self.p_next = float(ahead.mean()) if len(ahead) else 0.0
        flags = {**data.flags, "unlabelled": ~labelled}
        self.kinds |= {kind: waiting & mask for kind, mask in flags.items() if mask.any()}
        self.kinds |= {
            "skipped": log.skipped,
            "answered": log.answered,
            "all": np.ones_like(waiting),
        }

    def rows(self, view: View) -> np.ndarray:
        rows = self._of_kind(view.kind)
        if view == View() and self.ranking is not None:
            due = self.spots.due(self.ranking.issues.noise_interval, self.p_next)
            return np.r_[due, rows[~np.isin(rows, due)]]
        # Being in such a list would give a spot check's label away. An image's id holds its class.
        if view.given or view.to or (view.search and self.data.shown.kind == "images"):
            rows = rows[~self.blind(view)[rows]]
        if view.given:
            rows = rows[self.data.given[rows] == self._number(view.given)]
        if view.to:
            likeliest = UNLABELLED if self.ranking is None else self.ranking.alternative[rows]
            to = np.where(self.log.answered[rows], self.log.answers[rows], likeliest)
            rows = rows[to == self._number(view.to)]
        return rows[self.data.search(view.search)[rows]] if view.search else rows

    def blind(self, view: View) -> np.ndarray:
        blind = np.zeros(len(self.data.given), bool)
        blind[self.spots.remaining if view.kind == "spot" else self.spots.blind] = True
        return blind

    def _of_kind(self, kind: str) -> np.ndarray:
        if kind in ("spot", "queue"):
            return self.spots.remaining if kind == "spot" else self._queued
        if (mask := self.kinds.get(kind)) is None:
            raise InputError(f"This review has no rows of the kind {kind!r}.")
        if kind == "copies":
            return self.data.copies_order[mask[self.data.copies_order]]
        if kind in ("suspects", "outliers", "disputed") and self.ranking is not None:
            return self.ranking.order[mask[self.ranking.order]]
        rows = np.flatnonzero(mask)
        return rows[np.argsort(-self.log.time[rows], kind="stable")] if kind == "answered" else rows

    def _number(self, name: str) -> int:
        if name not in self.log.names:
            raise InputError(f"There is no class {name!r}.")
        return self.log.names.index(name)
