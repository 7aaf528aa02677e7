"""What the answers so far say of the other rows, worked out while the page goes on."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelproof.io.dataset import UNLABELLED
from labelproof.labels.annotations import Annotations
from labelproof.labels.issues import LabelIssues, find_issues
from labelproof.labels.posterior import against
from labelproof.review.saved.snapshot import Snapshot

HEAD_START = 0.1  # seconds in which the page shows its next row, before a refit takes a core


@dataclass(frozen=True, eq=False)
class Ranking:
    """Arrays of shape (n,), and `order`, which is positions with the most suspect first.

    Answered rows are ranked too, so that an answer can be taken back.
    """

    issues: LabelIssues
    p_wrong: np.ndarray
    alternative: np.ndarray
    suspect: np.ndarray
    order: np.ndarray

    @classmethod
    def of(cls, snapshot: Snapshot, annotations: Annotations, n_classes: int) -> "Ranking":
        found, checked = issues_of(snapshot, annotations, n_classes), annotations.checked
        wrong, alternative = against(found.posterior, annotations.given)
        wrong[checked], alternative[checked] = against(found.unchecked, annotations.given[checked])
        p_right = found.posterior[np.arange(len(wrong)), annotations.given]
        suspect = (wrong >= found.cut) & (annotations.given != UNLABELLED)
        return cls(found, wrong, alternative, suspect, np.lexsort((p_right, -wrong)))

    def probabilities(self, position: int) -> np.ndarray:
        checked = self.issues.annotations.checked
        if checked[position]:
            return self.issues.unchecked[np.count_nonzero(checked[:position])]
        return self.issues.posterior[position]


def issues_of(snapshot: Snapshot, annotations: Annotations, n_classes: int) -> LabelIssues:
    """As `check` finds them. A class that was added since the run starts with no probability."""
    posterior, rows = snapshot.posterior, np.arange(len(annotations.given))
    assert posterior is not None
    if added := n_classes - posterior.shape[1]:
        posterior = np.pad(posterior, ((0, 0), (0, added)))
    copy_of = rows if snapshot.copy_of is None else snapshot.copy_of
    copies = np.where(copy_of < 0, rows, copy_of)
    return find_issues(posterior, annotations, snapshot.vectors, copies)


class Background:
    """Runs `work` in a thread. Requests that come meanwhile are met by one more run."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work, self._wanted, self._stopped = work, threading.Event(), False
        threading.Thread(target=self._run, daemon=True).start()

    def request(self) -> None:
        self._wanted.set()

    def stop(self) -> None:
        self._stopped = True
        self._wanted.set()

    def _run(self) -> None:
        while self._wanted.wait() and not self._stopped:
            time.sleep(HEAD_START)
            self._wanted.clear()
            started = time.monotonic()
            self._work()
            time.sleep(time.monotonic() - started)  # half of a core is left to the browser
