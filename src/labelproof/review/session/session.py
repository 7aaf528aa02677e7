"""One review: it takes answers, stores them, and keeps the queue up to date."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from unicodedata import normalize

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError
from labelproof._util.files import PathLike
from labelproof.io.labels import respeller
from labelproof.io.limits import MOST_CLASSES
from labelproof.labels.annotations import Annotations
from labelproof.review.saved.answer_log import AnswerLog, as_records, read_records
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.saved.snapshot import Snapshot
from labelproof.review.saved.store import LABEL, SKIP, Store
from labelproof.review.session.data import SessionData
from labelproof.review.session.queue import Queue
from labelproof.review.session.ranking import Ranking

LONGEST_NAME = 200
REFIT_DELAY = 0.1  # seconds in which the page shows its next row, before a refit takes a core


class ConflictError(Exception):
    """The row at position `args[0]` was answered elsewhere meanwhile. Nothing was stored."""


@dataclass(frozen=True)
class Answer:
    """`seen` is the time of the row's latest record as the page showed it."""

    position: int
    verdict: Literal["label", "drop", "skip", "clear"]
    label: str = ""
    seen: float = 0.0


class Session:
    """Hold `lock` around each use. Without `background`, the queue learns only in `refit`."""

    data: SessionData
    log: AnswerLog

    def __init__(
        self,
        paths: ReviewPaths,
        data: PathLike | None = None,
        images: PathLike | None = None,
        background: bool = True,
    ) -> None:
        self.paths, self._sources, self._store = paths, (data, images), Store(paths.answers)
        self.lock, self._wake, self._closed = threading.RLock(), threading.Event(), False
        self._stamp: tuple[object, ...] = (None, None)
        self._length = self._changes = self._fitted = 0
        self._undo: dict[float, tuple[np.ndarray, pd.DataFrame, pd.DataFrame]] = {}
        self.reload()
        if background:
            threading.Thread(target=self._refit_until_closed, daemon=True).start()

    @property
    def run_id(self) -> str:
        """It changes with a new run, whose positions may mean other rows."""
        return repr(self.data.snapshot.time)

    @property
    def refitting(self) -> bool:
        return self._ranking is not None and self._fitted != self._changes

    def queue(self) -> Queue:
        return Queue(self.data, self.log, self._ranking)

    def reload(self) -> None:
        """Take in a new run, an edit of its table, and answers given to another server."""
        stamp, length = self.paths.stamp(), len(self._store)
        if (stamp, length) == (self._stamp, self._length):
            return
        is_new = stamp[0] != self._stamp[0]
        data = SessionData(self.paths, *self._sources) if is_new else self.data
        snapshot = data.snapshot
        log = AnswerLog(read_records(self.paths, snapshot), data.dataset, snapshot.identity)
        if is_new or log.names != self.log.names:
            self._ranking = _ranked(snapshot, log.annotate(snapshot.annotations), len(log.names))
        self.data, self.log, self._stamp, self._length = data, log, stamp, length
        if is_new:
            self._undo, self._fitted = {}, self._changes
        else:
            self._changed()

    def answer(self, answers: Sequence[Answer], copies: bool = True) -> float | None:
        """Store the answers, all or none. It returns what `undo` takes, if anything was stored."""
        verdicts = {one.position: self._verdict(one) for one in answers}
        for position, verdict in list(verdicts.items()) if copies else ():
            for copy in self.data.copies(position):
                verdicts.setdefault(copy, verdict)
        answered = self.log.answered
        verdicts = {at: one for at, one in verdicts.items() if one[0] != SKIP or not answered[at]}
        if not verdicts:
            return None
        positions = np.array(list(verdicts))
        before = self.log.verdicts(positions)
        when = self._record(positions, pd.DataFrame(verdicts.values(), columns=before.columns))
        self._undo[when] = positions, before, self.log.verdicts(positions)
        return when

    def undo(self, when: float) -> int:
        """Put back what stood before an answer. It returns the position of the answer's row."""
        if when not in self._undo:
            raise InputError("That answer can no longer be undone. Change it under Answered.")
        positions, before, after = self._undo[when]
        if not self.log.verdicts(positions).equals(after):
            raise ConflictError(int(positions[0]))
        self._record(positions, before)
        del self._undo[when]
        return int(positions[0])

    def refit(self) -> None:
        with self.lock:
            snapshot, changes = self.data.snapshot, self._changes
            annotations, names = self.log.annotate(snapshot.annotations), list(self.log.names)
        ranking = _ranked(snapshot, annotations, len(names))
        with self.lock:
            if snapshot is self.data.snapshot and names == self.log.names[: len(names)]:
                self._ranking, self._fitted = ranking, changes

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def checked_position(self, position: int) -> int:
        if not 0 <= position < len(self.data.given):
            raise InputError(f"There is no row at position {position}.")
        return position

    def _verdict(self, answer: Answer) -> tuple[str, str | None]:
        """A name that differs from one class only in case or spacing is that class."""
        if self.log.time[self.checked_position(answer.position)] != answer.seen:
            raise ConflictError(answer.position)
        if answer.verdict != LABEL or answer.label in self.log.names:
            return answer.verdict, answer.label if answer.verdict == LABEL else None
        name, names = normalize("NFC", answer.label).strip(), self.log.names
        if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
            raise InputError(f"A class's name is one line of 1 to {LONGEST_NAME} characters.")
        if (known := respeller(names)(name)) is None and len(names) >= MOST_CLASSES:
            raise InputError(f"There are {MOST_CLASSES:,} classes, which is the limit.")
        return LABEL, name if known is None else str(known)

    def _record(self, positions: np.ndarray, verdicts: pd.DataFrame) -> float:
        # Later than the last record, even if the clock has been set back.
        when = max(time.time(), float(self.log.time.max()) + 1e-3)
        records = as_records(verdicts, positions, self.data.snapshot, when)
        length = self._store.add(records)
        self.log.apply(positions, records)
        if length == self._length + len(records):  # or else another server has written too
            self._length = length
        self._changed()
        return when

    def _changed(self) -> None:
        self._changes += 1
        self._wake.set()

    def _refit_until_closed(self) -> None:
        """Answers that come during a refit are met by one more."""
        while self._wake.wait() and not self._closed:
            time.sleep(REFIT_DELAY)
            self._wake.clear()
            started = time.monotonic()
            self.refit()
            time.sleep(time.monotonic() - started)  # half of a core is left to the browser


def _ranked(snapshot: Snapshot, annotations: Annotations, n_classes: int) -> Ranking | None:
    return None if snapshot.posterior is None else Ranking(snapshot.issues(annotations, n_classes))
