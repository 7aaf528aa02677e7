"""The figures of both reports. Each is returned as an image for a page."""

from collections.abc import Mapping
from itertools import cycle, product
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from labelproof.auditing.scoring import score_title
from labelproof.experiments.jobs import Result
from labelproof.report.drawing import (
    BLUE,
    GREEN,
    GREY,
    PALETTE,
    PURPLE,
    RED,
    figure_uri,
    new_figure,
)

_GROUPS = {
    "correct": ("Right", BLUE),
    "wrong": ("Wrong", RED),
    "far": ("Far OOD", GREEN),
    "near": ("Near OOD", PURPLE),
}


def line_plot(lines: Mapping[str, pd.DataFrame], title: str, x_name: str, y_name: str) -> str:
    """For each name, the `mean` against the index, in a band from `low` to `high`."""
    styles = cycle(product(["-", ":", "-."], PALETTE))
    with new_figure(4.9, 3.5) as figure:
        axes = figure.subplots()
        for name, line in lines.items():
            dashes, colour = ("--", GREY) if name == "random" else next(styles)
            axes.plot(line["mean"], color=colour, ls=dashes, marker=".", label=name)
            axes.fill_between(line.index, line.low, line.high, color=colour, alpha=0.12, lw=0)
        axes.set(title=title, xlabel=x_name, ylabel=y_name)
        figure.legend(loc="outside lower center", ncols=2, fontsize=9)
        return figure_uri(figure)


def dot_plot(panels: Mapping[str, Mapping[float, pd.DataFrame]], path: Path) -> str:
    """A panel for each metric: each learner's `mean` and interval, for each VMR weight."""
    learners = pd.concat(next(iter(panels.values())).values()).index.unique()
    with new_figure(5.6, 1.1 + 0.3 * len(learners)) as figure:
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (title, weights) in zip(row, panels.items(), strict=True):
            for place, (weight, means) in enumerate(weights.items()):
                y = learners.get_indexer(means.index) + 0.6 * ((place + 0.5) / len(weights) - 0.5)
                style = {"fmt": "oDs^v"[place % 5], "ms": 4, "label": _weight_title(weight)}
                axes.errorbar(means["mean"], y, xerr=means.high - means["mean"], lw=1, **style)
            axes.set(title=f"{title} (%)", xlim=np.clip(axes.get_xlim(), 0, 100.5))
        axes.set_yticks(range(len(learners)), learners)
        axes.set_ylim(len(learners) - 0.5, -0.5)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=4)
        return _saved(figure, path)


def energy_plot(results: Mapping[float, Result], path: Path) -> str:
    """A column for each VMR weight: the score's densities, above the features' projection."""
    with new_figure(5.6, 4.3) as figure:
        columns = figure.subplots(2, len(results), squeeze=False).T
        for (above, below), (weight, result) in zip(columns, results.items(), strict=True):
            scores = {g: result[f"density.{g}"] for g in _GROUPS if f"density.{g}" in result}
            bins = np.histogram_bin_edges(np.concatenate(list(scores.values())), 30)
            for group, values in scores.items():
                label, colour = _GROUPS[group]
                above.hist(values, bins, density=True, histtype="step", color=colour, label=label)
                x, y = result.get(f"points.{group}", np.empty((0, 2))).T
                below.plot(x, y, ".", color=colour, ms=4, mew=0, alpha=0.6, rasterized=True)
            score = result["audit"]["primary"]
            auroc = result["audit"]["scores"][score]["far"]["auroc"]
            far = "" if auroc is None else f": far AUROC {100 * auroc:.1f}"
            above.set(title=_weight_title(weight) + far, xlabel=score_title(score), yticks=[])
            share = f", {result['explained']:.0%} of variance" if "explained" in result else ""
            below.set(xticks=[], yticks=[], xlabel=f"Features{share}")
        figure.legend(*above.get_legend_handles_labels(), loc="outside upper center", ncols=4)
        return _saved(figure, path)


def _weight_title(weight: float) -> str:
    return f"VMR {weight:g}" if weight else "No VMR"


def _saved(figure: Figure, path: Path) -> str:
    # Many publishers refuse Matplotlib's default Type 3 fonts.
    with mpl.rc_context({"pdf.fonttype": 42}):
        figure.savefig(path, dpi=200, metadata={"CreationDate": None})
    figure.set_layout_engine("none")  # Laying it out again would take as long as drawing it.
    return figure_uri(figure)
