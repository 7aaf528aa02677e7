"""Figures with their 95% intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Z = 1.959963984540054
DRAWS = 1000


@dataclass(frozen=True)
class Estimate:
    """A figure and its interval. `reason` says why either is missing, or not to be relied on."""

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
    reach = Z * np.sqrt(variance)
    flat = "The rows show no variation, so the interval understates the uncertainty."
    return Estimate(
        value, (max(low, value - reach), min(high, value + reach)), flat if reach < 1e-12 else None
    )


def variance_of_mean(values: np.ndarray) -> float:
    return float(values.var(ddof=1)) / len(values) if len(values) > 1 else np.nan


def wilson(count: int, total: int) -> Estimate:
    """A share, with Wilson's score interval."""
    share, centre = count / total, (count + Z**2 / 2) / (total + Z**2)
    reach = Z * np.sqrt(count * (1 - share) + Z**2 / 4) / (total + Z**2)
    return Estimate(share, (np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)))


def from_draws(value: float, draws: np.ndarray) -> Estimate:
    """The central 95% of bootstrap draws, widened if need be to hold the value."""
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(value, (min(low, value), max(high, value)))


def order_statistic_draws(ordered: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """The k-th smallest of bootstrap samples, without drawing them: its quantile is Beta."""
    n = len(ordered)
    return ordered[np.minimum((n * rng.beta(k, n + 1 - k, DRAWS)).astype(int), n - 1)]


def share_draws(counts: np.ndarray, total: int, noise: np.ndarray) -> np.ndarray:
    """Shares moved by standard normal `noise` on the arcsine scale, where even 0 and 1 can vary."""
    angle = np.arcsin(np.sqrt((counts + 3 / 8) / (total + 3 / 4)))
    return np.sin(np.clip(angle + noise / np.sqrt(4 * total + 2), 0, np.pi / 2)) ** 2
