"""The figures of the study's page. Bands are 95% bootstrap intervals over seeds."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, MaxNLocator

from labelproof._util.stats.paired import mean_interval
from labelproof.experiments.report.study.words import share
from labelproof.experiments.study.design import BASELINE
from labelproof.experiments.study.hypotheses import Record
from labelproof.report.drawing import GREY, PALETTE, figure_uri, new_figure

Line = tuple[Sequence[float] | np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""x, and the mean, low and high at each x."""


def learning_curves(trials: pd.DataFrame, heading: str) -> str:
    """`trials` are the rows of curves.csv for one data set and condition."""
    lines: dict[str, Line] = {}
    for plan, rows in trials.groupby("strategy", sort=False):
        table = rows.pivot(index="seed", columns="budget", values="balanced_accuracy")
        lines[str(plan)] = (table.columns.to_numpy(), *mean_interval(table.to_numpy()))
    return _draw(lines, heading, "Labels bought", "Balanced accuracy (%)")


def by_rate(series: Mapping[str, list[Record]], heading: str, what: str) -> str:
    """A paired difference against the noise rate."""
    lines: dict[str, Line] = {}
    for name, records in series.items():
        rate, mean, low, high = np.array(
            [[record[key] for record in records] for key in ("rate", "mean", "low", "high")]
        )
        lines[name] = rate, mean, low, high
    return _draw(lines, heading, "Noise rate", f"{what} (points)", rates=True)


def exposure(trials: pd.DataFrame, names: Mapping[tuple[str, str], str], heading: str) -> str:
    """The final share of wrong labels against the rate, for each (strategy, noise) in `names`."""
    final = trials[trials.budget == trials.budget.max()]
    lines: dict[str, Line] = {}
    for (plan, noise), name in names.items():
        rows = final[(final.strategy == plan) & (final.noise == noise)]
        table = rows.pivot(index="seed", columns="rate", values="exposure")
        lines[name] = (table.columns.to_numpy(), *mean_interval(table.to_numpy()))
    return _draw(lines, heading, "Noise rate", "Wrong labels bought (%)", rates=True)


def _draw(
    lines: Mapping[str, Line], heading: str, x_name: str, y_name: str, *, rates: bool = False
) -> str:
    with new_figure(4.9, 3.5) as figure:
        axes, styles = figure.subplots(), _styles()
        for name, (x, mean, low, high) in lines.items():
            colour, dashes = (GREY, "--") if name == BASELINE else next(styles)
            marker = "o" if rates else ""
            axes.plot(x, 100 * mean, color=colour, ls=dashes, marker=marker, ms=3.5, label=name)
            axes.fill_between(x, 100 * low, 100 * high, color=colour, alpha=0.12, linewidth=0)
        if rates:
            axes.axhline(0, color=GREY, linewidth=0.8)
            axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda rate, _: share(rate)))
        axes.set(title=heading, xlabel=x_name, ylabel=y_name)
        columns = 3 if max(map(len, lines)) < 18 else 2
        figure.legend(loc="outside lower center", ncols=columns, fontsize=9)
        return figure_uri(figure)


def _styles() -> Iterator[tuple[str, str]]:
    return ((colour, dashes) for dashes in cycle(["-", ":", "-."]) for colour in PALETTE)
