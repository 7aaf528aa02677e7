"""Rank correlations across learners, from tables with a column per seed."""

import pandas as pd

from labelproof._util.stats.intervals import Estimate
from labelproof.experiments.bench.seeds import SETTING, over_seeds

FEWEST_LEARNERS = 4


def rankable(table: pd.DataFrame) -> pd.DataFrame:
    return table.groupby(SETTING).filter(lambda setting: len(setting) >= FEWEST_LEARNERS)


def within_settings(first: pd.DataFrame, second: pd.DataFrame) -> Estimate:
    """Spearman's rho across the learners of a setting, averaged over the settings of each seed."""
    return _mean_rho([one for _, one in first.groupby(SETTING)], second)


def pooled(first: pd.DataFrame, second: pd.DataFrame) -> Estimate:
    """One rho over all learners and settings. Heavy noise lowers every figure, which raises it."""
    return _mean_rho([first], second)


def between_seeds(table: pd.DataFrame) -> float | None:
    """Each seed's ranking against the next one's. These share seeds, so there is no interval."""
    seeds = list(table.columns)
    if len(seeds) < 2:
        return None
    return within_settings(table, table[[*seeds[1:], seeds[0]]].set_axis(seeds, axis=1)).value


def _mean_rho(parts: list[pd.DataFrame], second: pd.DataFrame) -> Estimate:
    rhos = []
    for one in parts:
        ranks = [table.rank() for table in (one, second.reindex_like(one))]
        x, y = (table - table.mean() for table in ranks)
        # Where every learner ties, this is 0 / 0, and the setting is left out.
        rhos.append((x * y).sum() / ((x**2).sum() * (y**2).sum()) ** 0.5)
    # Ranks move in steps, so a few seeds often agree by chance. The step is one swap of neighbours.
    fewest = min(map(len, parts))
    found = over_seeds(pd.DataFrame(rhos).mean(), 12 / (fewest**3 - fewest) / len(parts))
    if found.interval is None:
        return found
    return Estimate(found.value, (max(found.interval[0], -1), min(found.interval[1], 1)))
