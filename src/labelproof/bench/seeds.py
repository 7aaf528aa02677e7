"""Figures over seeds. The seed is the unit of repetition: it sets the noise, split and weights."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from labelproof.stats.intervals import Estimate, undefined

SETTING = ["data", "noise"]


def over_seeds(values: pd.Series) -> Estimate:
    """The mean and Student's 95% interval, which holds for three seeds where a bootstrap fails."""
    known = values.dropna().to_numpy(float)
    if not len(known):
        return undefined("No seed has this figure.")
    mean = float(known.mean())
    if len(known) == 1:
        return Estimate(mean, None, "An interval needs at least two seeds.")
    reach = float(stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / np.sqrt(len(known)))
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
