"""Which rows train, which set the thresholds, and which stand in for a test set."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError
from labelproof._util.options import option
from labelproof.auditing.decisions.thresholds import checks_needed, rows_needed
from labelproof.io.dataset import UNLABELLED
from labelproof.labels.spot_checks import PLANNED
from labelproof.model.settings import Settings

KEPT_FOR_TRAINING = 5  # groups of each class
MAX_HELD_OUT, MAX_SPOT_CHECKS = 1 / 4, 1 / 3  # shares of the rows


@dataclass(frozen=True, eq=False)
class Split:
    """Positions of labelled rows, disjoint but for the last. Held-out ones are in random order.

    `calibration` has one row of each of its groups, so that its rows are independent. The other
    rows of those groups are `unused`. `cross_fitted` are checked rows of `train`, one of each of
    their groups, which also set a threshold through models that were trained without them.
    """

    train: np.ndarray
    calibration: np.ndarray
    validation: np.ndarray
    unused: np.ndarray
    cross_fitted: np.ndarray


def split_rows(
    y: np.ndarray,
    groups: np.ndarray,
    spot_checks: np.ndarray,
    clean: np.ndarray,
    settings: Settings,
    validate: bool,
    cross_fit: bool,
) -> Split:
    """Whole groups are held out at random: choosing by trust would void the reject guarantee.

    Spot checks and the further `clean` rows show what is really wrong. With `cross_fit` they train
    too. Otherwise half of them train, once there are enough, and none under `certify`.
    """
    seed, checks_wanted = settings.seed, checks_needed(settings.max_error)
    order = np.random.default_rng([seed, 1]).permutation(np.flatnonzero(y != UNLABELLED))
    sizes = np.bincount(groups[order])
    first = np.r_[clean, spot_checks, order]
    first = first[~pd.Index(groups[first]).duplicated()]
    spot, others = np.split(first, [np.isin(first, np.r_[clean, spot_checks]).sum()])
    if len(first) < len(order):
        # A large group's first row comes early. This is the order that single rows would have had.
        others = np.random.default_rng([seed, 1]).permutation(others[np.argsort(groups[others])])
    # The judge learns from none of their groups, so most rows must be left to it.
    taken = (sizes[groups[spot]] * ~np.isin(spot, clean)).cumsum()
    spot = spot[taken <= MAX_SPOT_CHECKS * (len(order) - len(clean))]
    crossed = spot[: len(spot) * (cross_fit and len(spot) >= checks_wanted)]
    held = len(spot) if settings.certify else max(PLANNED, checks_wanted, len(spot) // 2)
    useful = len(spot) >= checks_wanted or settings.trust_labels
    spot = spot[: held if useful and not len(crossed) else 0]
    first = np.r_[spot, others, first[~np.isin(first, np.r_[spot, others])]]

    later_in_class = pd.Series(y[first]).groupby(y[first]).cumcount(ascending=False).to_numpy()
    spare = later_in_class >= np.clip(later_in_class.max(), 1, KEPT_FOR_TRAINING)
    spare = first[spare & (sizes[groups[first]] <= max(1, MAX_HELD_OUT * len(order)))]
    spare = spare[np.isin(spare, spot) | ~np.isin(spare, clean)]
    if np.isin(spare, clean).all() and (validate or len(first) == len(order)):
        raise InputError(
            "Every class has a single row, so nothing can be learned. Check that the labels are "
            "not ids, or add rows."
            if len(first) == len(order)
            else f"The rows form only {len(first):,} groups or sets of copies, so none can be held "
            f"out. Add rows that differ, choose a finer {option('group')}, or pass "
            f"{option('test')}."
        )

    n, needed = int(np.sum(~np.isin(first, clean))), rows_needed(settings.reject_rate)
    size = min(n // 10, math.ceil(5 * math.sqrt(n)))
    least = (needed, checks_wanted * settings.trust_labels)
    wanted = max(size, np.isin(spare, spot).sum(), *(one for one in least if one <= n // 4))
    wanted *= needed <= n // 4 or len(spot) >= checks_wanted
    calibration = spare[: min(wanted, len(spare) - validate)]
    validated = spare[~np.isin(spare, np.r_[calibration, clean])][: max(1, size) * validate]
    calibrating, validating = (
        np.isin(groups[order], groups[held]) for held in (calibration, validated)
    )
    unused = np.setdiff1d(order[calibrating], calibration)
    train = np.sort(order[~calibrating & ~validating])
    return Split(train, calibration, order[validating], unused, crossed[np.isin(crossed, train)])
