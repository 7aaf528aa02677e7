"""Means, paired changes and rank correlations over seeds, the unit of repetition."""

import numpy as np
import pandas as pd
from scipy import stats

from labelproof._util.stats.intervals import Estimate

SETTING = ["data", "noise"]
PAIR = [*SETTING, "learner", "seed"]


def seed_mean(values: pd.Series, least_spread: float = 0.0) -> Estimate:
    """The mean and Student's 95% interval, which holds for three seeds where a bootstrap fails.

    Seeds that happen to agree do not make a figure certain. So their deviation counts as at least
    `least_spread`, and a deviation of zero gives no interval.
    """
    if not (count := values.count()):
        return Estimate(None, None, "No seed has this figure.")
    mean = float(values.mean())
    if count == 1:
        return Estimate(mean, None, "An interval needs at least two seeds.")
    if (spread := max(values.std(), least_spread)) < 1e-12:
        return Estimate(mean, None, "Every seed gave the same figure, which gives no interval.")
    return Estimate(mean, stats.t.interval(0.95, count - 1, mean, spread / np.sqrt(count)))


def by_seed(trials: pd.DataFrame, metric: str) -> pd.DataFrame:
    """A column per seed, and a row per setting and learner that has the metric in every seed.

    A mean over the rows is then a mean over the same trials in each seed.
    """
    table = trials.pivot(index=[*SETTING, "learner"], columns="seed", values=metric)
    return table.dropna(axis=1, how="all").dropna().astype(float)


def vmr_changes(trials: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Each VMR trial, with `metrics` less those of its host: the same with a weight of 0."""
    hosts = trials.loc[trials.vmr == 0, [*PAIR, *metrics]]
    joined = trials[trials.vmr > 0].merge(hosts, on=PAIR, suffixes=("", "_host"))
    return joined.assign(**{name: joined[name] - joined[f"{name}_host"] for name in metrics})


def rank_correlation(first: pd.DataFrame, second: pd.DataFrame, pooled: bool = False) -> Estimate:
    """Spearman's rho across a setting's learners, averaged over each seed's settings.

    Both tables are from `by_seed`. `pooled` gives one rho over all settings instead.
    """
    parts = [first] if pooled else [part for _, part in first.groupby(SETTING)]
    with np.errstate(invalid="ignore"):  # Where every learner ties, the setting is left out.
        rhos = [part.rank().corrwith(second.reindex_like(part).rank()) for part in parts]
    # Ranks move in steps, so a few seeds often agree by chance. The step is one swap of neighbours.
    fewest = min(map(len, parts))
    found = seed_mean(pd.DataFrame(rhos).mean(), 12 / (fewest**3 - fewest) / len(parts))
    if found.interval is None:
        return found
    return Estimate(found.value, (max(found.interval[0], -1), min(found.interval[1], 1)))
