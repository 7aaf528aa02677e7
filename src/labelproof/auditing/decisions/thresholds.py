"""The thresholds for accept, review and reject, calibrated on held-out rows."""

import math
from dataclasses import asdict, dataclass
from fractions import Fraction

import numpy as np
from scipy.special import betaincinv

from labelproof._util.files import State

DECISIONS = np.array(["accept", "review", "reject"], dtype=object)
CANDIDATES, DELTA = 20, 0.05
# Where errors are rare overall, a limit on their share alone would accept even a toss-up.
MIN_CONFIDENCE = 0.75
MAX_UNCERTAINTY = math.log(1 / MIN_CONFIDENCE - 1)


@dataclass(frozen=True)
class Calibration:
    """Held-out rows, unfiltered. `uncertainty` is ln((1 - c) / c) at confidence c.

    `checked` marks a random sample whose labels are right, and `wrong` the predictions that differ
    from the label. `novelty` is NaN for a row that was scored by a cross-fitted model.
    """

    novelty: np.ndarray
    uncertainty: np.ndarray
    wrong: np.ndarray
    checked: np.ndarray


@dataclass(frozen=True)
class Thresholds:
    """Reject above `novelty`. Otherwise accept an uncertainty up to `doubt`, and review the rest.

    `novelty` is None if there were too few rows to set it, and `doubt` if nothing is accepted.
    `error` is the share of accepted rows that are wrong: an upper bound if `certified`, and
    otherwise an estimate. `measured` says that there were enough checked labels to set `doubt`.
    """

    novelty: float | None
    doubt: float | None
    reject_rate: float
    max_error: float
    certified: bool
    error: float | None
    rows: int
    measured: bool

    def decide(self, novelty: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
        uncertain = True if self.doubt is None else uncertainty > self.doubt
        familiar = novelty <= (np.inf if self.novelty is None else self.novelty)
        return DECISIONS[np.where(familiar, uncertain, 2)]

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> "Thresholds":
        return cls(**state)


def rows_needed(reject_rate: float) -> int:
    """The fewest rows that give a conformal threshold at this rate."""
    return math.ceil(1 / Fraction(str(reject_rate))) - 1


def checks_needed(max_error: float) -> int:
    return 2 * rows_needed(max_error)


def conformal_threshold(scores: np.ndarray, reject_rate: float) -> float | None:
    """The split-conformal threshold, which a new row exceeds with probability `reject_rate`."""
    rank = math.ceil((len(scores) + 1) * (1 - Fraction(str(reject_rate))))
    return None if rank > len(scores) else float(np.sort(scores)[rank - 1])


def error_bound(errors: np.ndarray, rows: np.ndarray, delta: float) -> np.ndarray:
    """Clopper and Pearson's upper bound on a rate, which fails with probability `delta`."""
    return np.where(errors < rows, betaincinv(errors + 1, (rows - errors).clip(1), 1 - delta), 1.0)


def estimated_thresholds(held: Calibration, reject_rate: float, max_error: float) -> Thresholds:
    """Accept as much as keeps the error on the checked rows within `max_error`, or else nothing.

    One more error is assumed than was seen, as in conformal risk control.
    """
    novelty = conformal_threshold(held.novelty[~np.isnan(held.novelty)], reject_rate)
    measured = bool(held.checked.sum() >= checks_needed(max_error))
    confident = held.uncertainty <= MAX_UNCERTAINTY
    kept = held.checked & _familiar(held.novelty, novelty) & confident & measured
    order = np.argsort(held.uncertainty[kept])
    ordered = held.uncertainty[kept][order]
    errors = (held.wrong[kept][order].cumsum() + 1) / np.arange(2, len(order) + 2)
    # A threshold takes all of a tie or none of it.
    passing = np.flatnonzero((errors <= max_error) & (np.diff(ordered, append=np.inf) > 0))
    limit, error = None, None
    if len(passing):
        last = passing[-1]
        limit = MAX_UNCERTAINTY if last == len(order) - 1 else float(ordered[last])
        error = float(errors[last])
    rows = len(held.uncertainty)
    return Thresholds(novelty, limit, reject_rate, max_error, False, error, rows, measured)


def certified_thresholds(held: Calibration, reject_rate: float, max_error: float) -> Thresholds:
    """Propose thresholds on half of the rows or more, and bound their error on checked others.

    The rows must be in random order. If none passes, `error` is the lowest bound.
    """
    rows = len(held.uncertainty)
    half = max((rows + 1) // 2, rows - int(held.checked.sum()))
    first, second = np.split(np.argsort(held.checked, kind="stable"), [half])
    novelty = conformal_threshold(held.novelty[first], reject_rate)
    if held.checked.sum() < checks_needed(max_error):
        return Thresholds(novelty, None, reject_rate, max_error, True, None, rows, False)
    familiar, shares = _familiar(held.novelty, novelty), np.arange(1, CANDIDATES + 1) / CANDIDATES
    proposals = held.uncertainty[first][familiar[first]]
    candidates = np.quantile(proposals, shares, method="inverted_cdf")
    accepted = familiar[second] & (held.uncertainty[second] <= candidates[:, None])
    errors = (accepted & held.wrong[second]).sum(axis=1)
    bounds = error_bound(errors, accepted.sum(axis=1), DELTA / CANDIDATES)
    passing = np.flatnonzero(bounds <= max_error)
    limit = float(candidates[passing[-1]]) if len(passing) else None
    error = float(bounds[passing[-1]] if len(passing) else bounds.min())
    return Thresholds(novelty, limit, reject_rate, max_error, True, error, rows, True)


def _familiar(novelty: np.ndarray, threshold: float | None) -> np.ndarray:
    return ~(novelty > (np.inf if threshold is None else threshold))
