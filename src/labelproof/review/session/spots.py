"""When to ask for a spot check: a row drawn at random, which measures the errors that are left."""

from functools import cached_property

import numpy as np

from labelproof.labels.issues import NARROW
from labelproof.review.saved.ledger import Ledger

FEWEST, MOST, SHARE = 10, 50, 0.2  # how many come first
# Later ones may cost this share of the errors found, until the interval is narrow.
PRICE, CLOSEST_SPACING = 0.015, 5


class Spots:
    """`order` lists the labelled rows in their random order. It holds for one state of `ledger`."""

    def __init__(self, order: np.ndarray, ledger: Ledger) -> None:
        self._order, self._ledger = order, ledger
        self.first = order[: int(np.clip(SHARE * len(order), FEWEST, MOST))]

    @cached_property
    def _answered(self) -> np.ndarray:
        return self._ledger.answered

    @cached_property
    def done(self) -> int:
        """Only an unbroken run from the start of the order is a random sample."""
        return int(np.argmin(np.r_[self._answered[self._order], False]))

    @cached_property
    def first_done(self) -> int:
        return int(self._answered[self.first].sum())

    @cached_property
    def blind(self) -> np.ndarray:
        """The rows whose label is withheld, wherever they are shown."""
        head = self._order[: max(len(self.first), self.done + 1)]
        return head[~self._answered[head]]

    @cached_property
    def skipped(self) -> np.ndarray:
        """Spot checks after these do not count until these are answered."""
        return self.blind[self._ledger.skipped[self.blind]]

    def remaining(self) -> np.ndarray:
        return self._order[~self._answered[self._order]]

    def opening(self) -> np.ndarray:
        """What is left of those that come first. A skipped one is offered again after the rest."""
        left, time = self.first[~self._answered[self.first]], self._ledger.time
        skipped = self._ledger.skipped[left]
        latest = time[self.first[self._answered[self.first]]].max(initial=0)
        return np.r_[left[~skipped], left[skipped & (time[left] < latest)]]

    def due(self, interval: tuple[float, float] | None, p_next: float) -> np.ndarray:
        """The next one, if its turn has come.

        It takes the place of a row that is wrong with chance `p_next`. So it is rare while the
        queue is rich, and frequent once a random row is nearly as likely to be wrong.
        """
        if interval is None or len(self.skipped) or interval[1] - interval[0] <= NARROW:
            return self.blind[:0]
        forgone = 1 - np.mean(interval) / max(p_next, 1e-9)
        time = self._ledger.time
        since = np.count_nonzero(time > time[self._order[: self.done]].max(initial=0))
        return self.blind[: int(since + 1 >= max(CLOSEST_SPACING, forgone / PRICE))]
