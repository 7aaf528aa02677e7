"""When to ask for a spot check: a row drawn at random, which measures the errors that are left."""

import numpy as np

from labelproof.labels.issues import NARROW
from labelproof.review.saved.answer_log import AnswerLog

FEWEST, MOST, SHARE = 10, 50, 0.2  # how many come first
# Later ones may cost this share of the errors found, until the interval is narrow.
COST, CLOSEST_SPACING = 0.015, 5


class SpotChecks:
    """Positions, for one state of the log. `order` lists the labelled rows in their random order.

    `first` open the review. The first `done` of the order are answered without a break, and only
    they are a random sample. The labels of the `blind` rows are withheld wherever they are shown.
    """

    def __init__(self, order: np.ndarray, log: AnswerLog) -> None:
        answered = log.answered
        self.first = order[: int(np.clip(SHARE * len(order), FEWEST, MOST))]
        self.first_done = int(answered[self.first].sum())
        self.done = int(np.argmin(np.r_[answered[order], False]))
        self.remaining = order[~answered[order]]
        left = self.remaining[: len(self.first) - self.first_done]
        self.blind = self.remaining[: max(len(left), 1)]
        self.skipped = self.blind[log.skipped[self.blind]]  # later ones do not count before these
        # A skipped one of the first is offered again after the rest.
        latest = log.time[self.first[answered[self.first]]].max(initial=0)
        again = log.skipped[left] & (log.time[left] < latest)
        self.first_left = np.r_[left[~log.skipped[left]], left[again]]
        self._answers_since = np.sum(log.time > log.time[order[: self.done]].max(initial=0))

    def due(self, interval: tuple[float, float] | None, p_next: float) -> np.ndarray:
        """Those to show now: the rest of the first, or else the next one if its turn has come.

        It takes the place of a row that is wrong with chance `p_next`. So it is rare while the
        queue is rich, and frequent once a random row is nearly as likely to be wrong.
        """
        low, high = interval or (0, 0)
        if len(self.first_left) or len(self.skipped) or high - low <= NARROW:
            return self.first_left
        forgone = 1 - (low + high) / 2 / max(p_next, 1e-9)
        return self.blind[: int(self._answers_since + 1 >= max(CLOSEST_SPACING, forgone / COST))]
