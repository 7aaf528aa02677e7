"""Estimates with 95% confidence intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Z = 1.959963984540054
DRAWS = 1000


@dataclass(frozen=True)
class Estimate:
    """A value and its interval. `reason` says why either is missing, or not to be relied on."""

    value: float | None
    interval: tuple[float, float] | None = None
    reason: str | None = None

    def fields(self, name: str) -> dict[str, Any]:
        """For a JSON file: `name`, `name_interval` and, if there is one, `name_reason`."""
        return {
            name: None if self.value is None else float(self.value),
            f"{name}_interval": self.interval and [float(end) for end in self.interval],
        } | ({} if self.reason is None else {f"{name}_reason": self.reason})


def undefined(reason: str) -> Estimate:
    return Estimate(None, None, reason)


def normal(value: float, variance: float, low: float = -np.inf, high: float = np.inf) -> Estimate:
    """The value ± 1.96 standard errors, within its limits. A variance of NaN gives no interval."""
    if np.isnan(variance):
        return Estimate(value, None, "An interval needs at least two rows in each group.")
    radius = Z * np.sqrt(variance)
    interval = max(low, value - radius), min(high, value + radius)
    flat = "The rows show no variation, so the interval understates the uncertainty."
    return Estimate(value, interval, flat if radius < 1e-12 else None)


def variance_of_mean(values: np.ndarray) -> float:
    return float(values.var(ddof=1)) / len(values) if len(values) > 1 else np.nan


def wilson(count: int, total: int) -> Estimate:
    """A proportion, with Wilson's score interval."""
    from scipy.stats import binomtest

    # Testing against the observed share spares the search for a p-value, nine tenths of the time.
    low, high = binomtest(count, total, count / total).proportion_ci(method="wilson")
    return Estimate(count / total, (low, high))


def percentile(value: float, draws: np.ndarray) -> Estimate:
    """The central 95% of bootstrap draws, widened if need be to hold the value."""
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(value, (min(low, value), max(high, value)))
