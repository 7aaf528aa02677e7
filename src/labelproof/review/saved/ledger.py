"""The latest word on each row, wherever it was said: to the run, in its table, or on the page."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.labels.annotations import Annotations
from labelproof.review.saved.identity import LOST, Identity, find
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.saved.snapshot import Snapshot
from labelproof.review.saved.store import CLEAR, DROP, LABEL, SKIP, Store
from labelproof.review.saved.typed import typed_answers


@dataclass(eq=False)
class Ledger:
    """Arrays of shape (n,). `answers` indexes `names`: the data's classes, and then new ones.

    `time` is when the row's latest word was said, or 0. `astray` counts the labels that were
    given to rows which the data does not have.
    """

    names: list[str]
    answers: np.ndarray
    dropped: np.ndarray
    skipped: np.ndarray
    time: np.ndarray
    astray: int = 0

    @classmethod
    def of(cls, lines: pd.DataFrame, data: Dataset, identity: Identity) -> "Ledger":
        """`lines` are as in the store, and may come from any edition of the data."""
        n, names = len(data), list(map(str, data.classes))
        ledger = cls(
            names, np.full(n, UNLABELLED), np.zeros(n, bool), np.zeros(n, bool), np.zeros(n)
        )
        found, ledger.astray = latest(lines, data, identity)
        ledger.enter(found["at"].to_numpy(np.int64), found)
        return ledger

    @property
    def answered(self) -> np.ndarray:
        return (self.answers != UNLABELLED) | self.dropped

    def enter(self, positions: np.ndarray, lines: pd.DataFrame) -> None:
        verdicts = lines["verdict"].to_numpy(object)
        labels = lines["label"].to_numpy(object)[verdicts == LABEL]
        self.names += sorted(set(labels) - set(self.names))
        self.answers[positions] = UNLABELLED
        self.answers[positions[verdicts == LABEL]] = pd.Index(self.names).get_indexer(labels)
        self.dropped[positions], self.skipped[positions] = verdicts == DROP, verdicts == SKIP
        self.time[positions] = lines["time"]

    def words(self, positions: np.ndarray) -> pd.DataFrame:
        """The `verdict` and `label` that stand for these rows."""
        answers = self.answers[positions]
        cases = [self.dropped[positions], answers != UNLABELLED, self.skipped[positions]]
        verdicts = np.select(cases, [DROP, LABEL, SKIP], CLEAR)
        labels = np.where(verdicts == LABEL, np.array([*self.names, None], object)[answers], None)
        return pd.DataFrame({"verdict": verdicts, "label": pd.Series(labels, dtype=object)})

    def upon(self, annotations: Annotations) -> Annotations:
        return replace(annotations, answers=self.answers.copy(), dropped=self.dropped.copy())


def latest(lines: pd.DataFrame, data: Dataset, identity: Identity) -> tuple[pd.DataFrame, int]:
    """Each row's latest line, with its position `at`, and the number of labels that are astray."""
    lines = lines.assign(at=find(lines, identity, data)).sort_values("time", kind="stable")
    lost = lines[lines["at"] == LOST].drop_duplicates(["content", "row"], keep="last")
    found = lines[lines["at"] != LOST].drop_duplicates("at", keep="last")
    return found, int((lost["verdict"] == LABEL).sum())


def all_lines(place: ReviewPaths, snapshot: Snapshot) -> pd.DataFrame:
    """Everything that was said at this place, as the store's lines. The run's own come first."""
    annotations, names = snapshot.annotations, list(map(str, snapshot.data.classes))
    nothing = np.zeros(len(annotations.given), bool)
    known = Ledger(
        names, annotations.answers, annotations.dropped, nothing, nothing + snapshot.time
    )
    rows = np.flatnonzero(known.answered)
    pieces = [as_lines(known.words(rows), rows, snapshot, snapshot.time)]
    if (typed := typed_answers(place, snapshot)) is not None:
        saved = max(place.table.stat().st_mtime, snapshot.time)
        edits = Ledger(typed.names, typed.answers, typed.dropped, nothing, known.time)
        pieces.append(as_lines(edits.words(typed.edited), typed.edited, snapshot, saved))
    stored = Store(place.answers).read()
    if snapshot.read_answers:  # so what it holds stands for these, also where it holds none
        taken = (stored["time"] < snapshot.time) & (stored["verdict"] != SKIP)
        stored = stored[~taken | (find(stored, snapshot.identity) == LOST)]
    pieces.append(stored)
    return pd.concat([piece for piece in pieces if len(piece)] or pieces[:1], ignore_index=True)


def store_answers(place: ReviewPaths, snapshot: Snapshot, lines: pd.DataFrame) -> None:
    """Add to the store what was typed at this place, before a new run replaces its table.

    `lines` are from `all_lines`. What the run was given from elsewhere is still there.
    """
    store = Store(place.answers)
    if not snapshot.read_answers:
        lines = lines[
            lines.index >= np.sum(snapshot.annotations.checked | snapshot.annotations.dropped)
        ]
    everything, stored = (
        Ledger.of(some, snapshot.data, snapshot.identity) for some in (lines, store.read())
    )
    rows = np.flatnonzero(everything.answered | stored.answered)
    differs = (everything.words(rows).fillna("") != stored.words(rows).fillna("")).any(axis=1)
    if len(rows := rows[differs]):
        # A stored answer that a run took back has no later time of its own.
        times = np.maximum(everything.time[rows], snapshot.time)
        store.add(as_lines(everything.words(rows), rows, snapshot, 0.0).assign(time=times))


def as_lines(
    words: pd.DataFrame, rows: np.ndarray, snapshot: Snapshot, time: float
) -> pd.DataFrame:
    """What was said of these positions, with all that is needed to find their rows again."""
    data = snapshot.data
    given = np.array([*map(str, data.classes), None], object)[snapshot.annotations.given[rows]]
    ids = None if data.ids is None else data.ids[rows]
    return words.assign(time=time, given=given, id=ids).join(snapshot.identity.marks(rows))
