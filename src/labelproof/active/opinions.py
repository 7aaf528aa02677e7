"""Repeated labelling: which labelled rows to ask about again, at the price of a new row each."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from labelproof._util.errors import InputError
from labelproof.active.round import strategies
from labelproof.active.solver.logistic import Fit

MOST_OPINIONS = 5
RECHECK_SHARE = 0.4


class Opinions:
    """The opinions bought so far. A row's label is its majority, and a tie leaves it without one.

    The first rows are known to be right, so they start with two opinions and are never asked again.
    """

    def __init__(self, pool: int, classes: int, rows: np.ndarray, y: np.ndarray) -> None:
        self.counts = np.zeros((pool, classes), np.int8)
        self.counts[rows, y] = 2
        self.rows = rows

    def add(self, again: np.ndarray, new: np.ndarray, labels: np.ndarray) -> None:
        self.counts[np.concatenate([again, new]), labels] += 1
        self.rows = np.concatenate([self.rows, new])

    def majority(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have a label, in the order first asked, and their labels."""
        counts = self.counts[self.rows]
        y = counts.argmax(axis=1)
        decided = y == counts.shape[1] - 1 - counts[:, ::-1].argmax(axis=1)
        return self.rows[decided], y[decided]

    def unsettled(self, least: int) -> np.ndarray:
        """Rows with at least `least` opinions, of which no two agree."""
        counts = self.counts[self.rows]
        asked = counts.sum(axis=1)
        return self.rows[(counts.max(axis=1) == 1) & (least <= asked) & (asked < MOST_OPINIONS)]


def _other_class_lead(fit: Fit) -> np.ndarray:
    """The likeliest other class's probability minus the label's, by held-out predictions."""
    probabilities, given = softmax(fit.held_out, axis=0), (fit.y, np.arange(len(fit.y)))
    own = probabilities[given]
    probabilities[given] = 0
    return probabilities.max(axis=0) - own


Policy = Callable[[Opinions, Fit, int], np.ndarray]
"""`policy(opinions, fit, n)` gives up to `n` rows to ask about again. `fit` is on the majority."""


def _never(opinions: Opinions, fit: Fit, n: int) -> np.ndarray:
    return opinions.rows[:0]


def _vote(opinions: Opinions, fit: Fit, n: int) -> np.ndarray:
    """Every row, until two opinions agree."""
    return opinions.unsettled(least=1)[:n]


def _recheck(opinions: Opinions, fit: Fit, n: int) -> np.ndarray:
    """Ties, then the single opinions that held-out predictions contradict most."""
    rows, _ = opinions.majority()
    leads = _other_class_lead(fit) * (opinions.counts[rows].sum(axis=1) == 1)
    contradicted = rows[np.argsort(-leads, kind="stable")[: np.count_nonzero(leads > 0)]]
    most = max(1, round(RECHECK_SHARE * n))
    return np.concatenate([opinions.unsettled(least=2), contradicted])[:most]


POLICIES: dict[str, Policy] = {"vote": _vote, "recheck": _recheck}


def parse_plan(plan: str) -> tuple[str, Policy]:
    """A plan is a strategy's name, alone or as NAME+vote or NAME+recheck."""
    name, plus, policy = plan.partition("+")
    strategies.find(name)
    if plus and policy not in POLICIES:
        raise InputError(
            f"There is no way of repeating labels named {policy!r}. "
            f"Write {name}+recheck or {name}+vote."
        )
    return name, POLICIES.get(policy, _never)
