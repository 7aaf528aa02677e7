"""The share of wrong labels, measured on a random sample of checked rows."""

import numpy as np
from scipy import optimize
from scipy.special import expit, logit

ALPHA = 0.05
PLANNED = 100  # the interval is tightest at about this many checks
_BOLDEST, _GRID = 0.9, 1000


def confidence_sequence(
    p_wrong: np.ndarray, sample: np.ndarray, wrong: np.ndarray
) -> tuple[float, float]:
    """A 95% interval for the share of all rows that are wrong, valid whenever checking stops.

    `sample` holds positions in the order in which they were drawn, and `wrong` their outcomes. It
    is Waudby-Smith and Ramdas's (2023) betting interval without replacement. `p_wrong` is a control
    variate, as in prediction-powered inference: it must not depend on the answers.
    """
    n, m, seen = len(p_wrong), len(sample), np.arange(len(sample))
    guess, outcome = p_wrong[sample].astype(np.float64), wrong.astype(np.float64)
    found = outcome.sum()
    if m == n:
        return found / n, found / n

    def before(values: np.ndarray) -> np.ndarray:
        return values.cumsum() - values

    # Each check's bet rests on the earlier checks alone.
    rest = (p_wrong.sum(dtype=np.float64) - before(guess)) / (n - seen)
    centred, rate = guess - rest, (before(outcome) + 0.5) / (seen + 1)
    slope = (before(centred * (outcome - rate)) + 0.25) / (before(centred**2) + 0.25)
    slope = slope.clip(0, 1)
    draws = outcome - slope * centred
    variance = (before((draws - rate) ** 2) + 0.25) / (seen + 1)
    stakes = np.sqrt(2 * np.log(2 / ALPHA) / (variance * np.maximum(seen + 1, PLANNED)))
    lowest, highest = slope * (rest - p_wrong.max()), 1 + slope * (rest - p_wrong.min())

    totals = np.linspace(found, found + n - m, min(_GRID, n - m) + 1)
    wealth = np.zeros((2, len(totals)))
    for at in np.array_split(seen, 1 + m // _GRID):
        means = (totals[:, None] - before(outcome)[at]) / (n - at)
        for side, (sign, worst) in enumerate([(1, means - lowest[at]), (-1, highest[at] - means)]):
            bets = np.minimum(stakes[at], _BOLDEST / worst.clip(1e-12))
            wealth[side] += np.log1p(sign * bets * (draws[at] - means)).sum(axis=1)
    too_low, too_high = wealth > np.log(2 / ALPHA)
    # A coarse grid is rounded outward.
    slack = int(n - m > _GRID)
    first = min(max(0, too_low.sum() - slack), len(totals) - 1)
    last = max(min(len(totals) - 1, len(totals) - 1 - too_high.sum() + slack), first)
    return float(totals[first] / n), float(totals[last] / n)


def with_mean(p: np.ndarray, mean: float) -> np.ndarray:
    """Probabilities with their log odds shifted alike, so as to have this mean."""
    z = logit(p.clip(1e-12, 1 - 1e-12))
    mean = float(np.clip(mean, 1e-9, 1 - 1e-9))
    return expit(z + optimize.brentq(lambda s: expit(z + s).mean() - mean, -60, 60, xtol=1e-6))
