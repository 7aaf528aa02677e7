"""One review: it takes answers, stores them, and keeps the queue up to date."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError
from labelproof._util.files import PathLike
from labelproof.io.labels import respeller
from labelproof.io.limits import MOST_CLASSES
from labelproof.labels.annotations import Annotations
from labelproof.review.saved.ledger import Ledger, all_lines, as_lines
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.saved.snapshot import Snapshot
from labelproof.review.saved.store import CLEAR, DROP, LABEL, SKIP, Store
from labelproof.review.session.material import Material
from labelproof.review.session.opening import open_material
from labelproof.review.session.queue import Queue
from labelproof.review.session.ranking import Background, Ranking

LONGEST_NAME = 200


class ConflictError(Exception):
    """The row was answered elsewhere since the page showed it. Nothing was stored."""

    def __init__(self, position: int) -> None:
        self.position = position


@dataclass(frozen=True)
class Answer:
    """`seen` is the time of the row's latest word as the page showed it."""

    position: int
    verdict: str
    label: str | None = None
    seen: float = 0.0


class Session:
    """Hold `lock` around each use. Without `background`, the queue learns only in `refit`."""

    material: Material
    ledger: Ledger

    def __init__(
        self,
        place: ReviewPaths,
        data: PathLike | None = None,
        images: PathLike | None = None,
        background: bool = True,
    ) -> None:
        self.place, self._sources, self._store = place, (data, images), Store(place.answers)
        self.lock = threading.RLock()
        self._background = Background(self.refit) if background else None
        self._stamp: tuple[object, ...] = (None, None)
        self._length = self._changes = self._fitted = 0
        self._undo: dict[float, tuple[np.ndarray, pd.DataFrame, pd.DataFrame]] = {}
        self.catch_up()

    @property
    def edition(self) -> str:
        """It changes with a new run, whose positions may mean other rows."""
        return repr(self.material.snapshot.time)

    @property
    def learning(self) -> bool:
        return self._ranking is not None and self._fitted != self._changes

    def queue(self) -> Queue:
        return Queue(self.material, self.ledger, self._ranking)

    def catch_up(self) -> None:
        """Take in a new run, an edit of its table, and answers given to another server."""
        stamp, length = self.place.stamp(), len(self._store)
        if (stamp, length) == (self._stamp, self._length):
            return
        is_new = stamp[0] != self._stamp[0]
        material = open_material(self.place, *self._sources) if is_new else self.material
        snapshot = material.snapshot
        ledger = Ledger.of(all_lines(self.place, snapshot), material.data, snapshot.identity)
        if is_new or ledger.names != self.ledger.names:
            self._ranking = _ranked(snapshot, ledger.upon(snapshot.annotations), len(ledger.names))
        if is_new:
            self._undo, self._fitted = {}, self._changes
        self.material, self.ledger, self._stamp, self._length = material, ledger, stamp, length
        if not is_new:
            self._changed()

    def answer(self, answers: Sequence[Answer], copies: bool = True) -> float | None:
        """Store the answers, all or none. It returns what `undo` takes, if anything was stored."""
        words = {one.position: self._word(one) for one in answers}
        for position, word in list(words.items()) if copies else ():
            for copy in self.material.copies(position).tolist():
                words.setdefault(copy, word)
        answered = self.ledger.answered
        words = {at: word for at, word in words.items() if word[0] != SKIP or not answered[at]}
        if not words:
            return None
        positions = np.array(list(words))
        before = self.ledger.words(positions)
        when = self._record(positions, pd.DataFrame(words.values(), columns=before.columns))
        self._undo[when] = positions, before, self.ledger.words(positions)
        return when

    def undo(self, when: float) -> int:
        """Put back what stood before an answer. It returns the position of the answer's row."""
        if when not in self._undo:
            raise InputError("That answer can no longer be undone. Change it under Answered.")
        positions, before, after = self._undo[when]
        if not self.ledger.words(positions).equals(after):
            raise ConflictError(int(positions[0]))
        self._record(positions, before)
        del self._undo[when]
        return int(positions[0])

    def refit(self) -> None:
        with self.lock:
            snapshot, changes = self.material.snapshot, self._changes
            annotations, names = self.ledger.upon(snapshot.annotations), list(self.ledger.names)
        ranking = _ranked(snapshot, annotations, len(names))
        with self.lock:
            if snapshot is self.material.snapshot and names == self.ledger.names[: len(names)]:
                self._ranking, self._fitted = ranking, changes

    def close(self) -> None:
        if self._background is not None:
            self._background.stop()

    def check_position(self, position: int) -> int:
        if not 0 <= position < len(self.material.data):
            raise InputError(f"There is no row at position {position}.")
        return position

    def _word(self, answer: Answer) -> tuple[str, str | None]:
        if answer.verdict not in (LABEL, DROP, SKIP, CLEAR):
            raise InputError(f"{answer.verdict!r} is no answer.")
        if self.ledger.time[self.check_position(answer.position)] != answer.seen:
            raise ConflictError(answer.position)
        return answer.verdict, self._class(answer.label) if answer.verdict == LABEL else None

    def _class(self, label: str | None) -> str:
        """A name that differs from one class only in case or spacing is that class."""
        names = self.ledger.names
        if label in names:
            return str(label)
        name = normalize("NFC", label or "").strip()
        if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
            raise InputError(f"A class's name is one line of 1 to {LONGEST_NAME} characters.")
        if (alike := respeller(names)(name)) is None and len(names) >= MOST_CLASSES:
            raise InputError(f"There are {MOST_CLASSES:,} classes, which is the limit.")
        return name if alike is None else str(alike)

    def _record(self, positions: np.ndarray, words: pd.DataFrame) -> float:
        # Later than the row's last word, even if the clock has been set back.
        when = max(time.time(), float(self.ledger.time.max()) + 1e-3)
        lines = as_lines(words, positions, self.material.snapshot, when)
        length = self._store.add(lines)
        self.ledger.enter(positions, lines)
        if length == self._length + len(lines):  # or else another server has written too
            self._length = length
        self._changed()
        return when

    def _changed(self) -> None:
        self._changes += 1
        if self._background is not None:
            self._background.request()


def _ranked(snapshot: Snapshot, annotations: Annotations, n_classes: int) -> Ranking | None:
    return None if snapshot.posterior is None else Ranking.of(snapshot, annotations, n_classes)
