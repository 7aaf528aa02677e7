"""Figures over seeds. The seed is the unit of repetition: it sets the noise, split and weights."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from labelproof._util.stats.intervals import Estimate, undefined

SETTING = ["data", "noise"]


def over_seeds(values: pd.Series, least_spread: float = 0.0) -> Estimate:
    """The mean and Student's 95% interval, which holds for three seeds where a bootstrap fails.

    Seeds that happen to agree do not make a figure certain. So their deviation counts as at least
    `least_spread`, and a deviation of zero gives no interval.
    """
    known = values.dropna().to_numpy(float)
    if not len(known):
        return undefined("No seed has this figure.")
    mean = float(known.mean())
    if len(known) == 1:
        return Estimate(mean, None, "An interval needs at least two seeds.")
    if (spread := max(known.std(ddof=1), least_spread)) < 1e-12:
        return Estimate(mean, None, "Every seed gave the same figure, which gives no interval.")
    reach = float(stdtrit(len(known) - 1, 0.975) * spread / np.sqrt(len(known)))
    return Estimate(mean, (mean - reach, mean + reach))


def by_seed(cells: pd.DataFrame, figure: str) -> pd.DataFrame:
    """A column per seed, and a row per setting and learner that has the figure in every seed.

    A mean over the rows is then a mean over the same cells in each seed.
    """
    table = cells.pivot(index=[*SETTING, "learner"], columns="seed", values=figure)
    return table.dropna(axis=1, how="all").dropna().astype(float)


def vmr_changes(results: pd.DataFrame, figures: list[str]) -> pd.DataFrame:
    """Each VMR cell, with `figures` less those of its host: the same cell with a weight of 0."""
    pair = [*SETTING, "learner", "seed"]
    hosts = results.loc[results.vmr == 0, [*pair, *figures]]
    joined = results[results.vmr > 0].merge(hosts, on=pair, suffixes=("", "_host"))
    return joined.assign(**{name: joined[name] - joined[f"{name}_host"] for name in figures})
