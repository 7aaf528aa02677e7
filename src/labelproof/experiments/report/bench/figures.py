"""The benchmark's figures. Each is written as a PDF, and returned as an image for the page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from labelproof.auditing.scoring import score_title
from labelproof.experiments.bench.cell import DENSITY, POINTS
from labelproof.experiments.bench.seeds import over_seeds
from labelproof.experiments.bench.tables import TITLES
from labelproof.experiments.jobs.cells import Result
from labelproof.report.drawing import (
    BLUE,
    GREEN,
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
_MARKERS = "oDs^v"
_WIDTH = 5.6


def profile(cells: pd.DataFrame, path: Path) -> str:
    """One setting's accuracy, near AUROC and far AUROC, a line for each learner."""
    figures = [name for name in ("accuracy", "near_auroc", "far_auroc") if cells[name].count()]
    learners, weights = list(cells.learner.unique()), sorted(cells.vmr.unique())
    height = 0.9 + 0.3 * len(learners)
    with new_figure(_WIDTH, height) as figure:
        panels = _panels(figure, 1, len(figures), left=1.0, top=0.55, bottom=0.3, wspace=0.28)[0]
        for axes, name in zip(panels, figures, strict=True):
            for place, weight in enumerate(weights):
                shift = 0.6 * ((place + 0.5) / len(weights) - 0.5)
                _dots(axes, cells[cells.vmr == weight], name, learners, shift, place)
            axes.set_title(f"{TITLES[name]} (%)", y=1)
            axes.set(ylim=(len(learners) - 0.5, -0.5), yticks=[])
            axes.set_xlim(max(0, axes.get_xlim()[0]), min(100.5, axes.get_xlim()[1]))
            axes.xaxis.set_major_locator(MaxNLocator(3))
            between = np.arange(1, len(learners)) - 0.5
            axes.hlines(between, 0, 1, "#e1e4ea", lw=0.6, transform=axes.get_yaxis_transform())
        panels[0].set_yticks(range(len(learners)), learners)
        keys = [Line2D([], [], **_style(place)) for place in range(len(weights))]
        figure.legend(keys, map(_weight_title, weights), loc="upper right", ncols=4, borderpad=0)
        return _saved(figure, path)


def before_and_after(results: Mapping[float, Result], path: Path) -> str:
    """A column for each VMR weight: the score's densities, above the features' projection."""
    with new_figure(_WIDTH, 4.3) as figure:
        panels = _panels(figure, 2, len(results), left=0.2, top=0.6, bottom=0.3, hspace=0.42)
        for (above, below), (weight, result) in zip(panels.T, results.items(), strict=True):
            score = result["audit"]["primary"]
            auroc = result["audit"]["scores"][score]["far"]["auroc"]
            far = "" if auroc is None else f": far AUROC {100 * auroc:.1f}"
            above.set_title(_weight_title(weight) + far, y=1, fontsize=10)
            _densities(above, _groups(result, DENSITY))
            above.set(xlabel=score_title(score), yticks=[], ylim=(0, None))
            above.xaxis.set_major_locator(MaxNLocator(4))
            for group, points in _groups(result, POINTS).items():
                below.plot(*points.T, ".", color=_GROUPS[group][1], ms=4, mew=0, alpha=0.6)
                below.lines[-1].set(rasterized=True, zorder=3 if group == "wrong" else 2)
            share = f", {result['explained']:.0%} of variance" if "explained" in result else ""
            below.set(xticks=[], yticks=[], xlabel=f"Features{share}")
        shown = [g for g in _GROUPS if any(DENSITY + g in result for result in results.values())]
        keys = [Line2D([], [], color=_GROUPS[group][1], lw=3) for group in shown]
        labels = [_GROUPS[group][0] for group in shown]
        figure.legend(keys, labels, loc="upper center", ncols=4, handlelength=1, borderpad=0)
        return _saved(figure, path)


def _panels(
    figure: Figure, rows: int, columns: int, left: float, top: float, bottom: float, **gaps: float
) -> np.ndarray:
    """With fixed margins in inches. Solving a layout would double the time of a large report."""
    width, height = figure.get_size_inches()
    figure.set_layout_engine(None)
    edges = {
        "left": left / width,
        "right": 0.97,
        "top": 1 - top / height,
        "bottom": bottom / height,
    }
    return figure.subplots(rows, columns, squeeze=False, gridspec_kw=edges | gaps)


def _dots(
    axes: Axes, cells: pd.DataFrame, name: str, learners: Sequence[str], shift: float, place: int
) -> None:
    found = {
        learners.index(str(k)) + shift: over_seeds(v[name]) for k, v in cells.groupby("learner")
    }
    known = {line: one for line, one in found.items() if one.value is not None}
    means = 100 * np.array([one.value for one in known.values()], float)
    reach = [50 * np.ptp(one.interval or 0) for one in known.values()]
    axes.errorbar(means, list(known), xerr=reach, elinewidth=1, **_style(place))


def _densities(axes: Axes, groups: Mapping[str, np.ndarray]) -> None:
    """Gaussian kernels on each group's stored quantiles, at Silverman's width."""
    ends = np.concatenate([np.quantile(values, [0.005, 0.995]) for values in groups.values()])
    margin = 0.08 * np.ptp(ends) or 1.0
    x = np.linspace(ends.min() - margin, ends.max() + margin, 120)
    for group, values in groups.items():
        spread = np.ptp(np.quantile(values, [0.25, 0.75])) / 1.34
        width = max(0.9 * spread * len(values) ** -0.2, x[1] - x[0])
        density = np.exp(-0.5 * ((x[:, None] - values) / width) ** 2).mean(axis=1) / width
        axes.plot(x, density, "--" if group == "near" else "-", color=_GROUPS[group][1])


def _groups(result: Result, prefix: str) -> dict[str, np.ndarray]:
    return {group: result[prefix + group] for group in _GROUPS if prefix + group in result}


def _style(place: int) -> dict:
    colour, marker = PALETTE[place % len(PALETTE)], _MARKERS[place % len(_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4, "linestyle": "none"}


def _weight_title(weight: float) -> str:
    return f"VMR {weight:g}" if weight else "No VMR"


def _saved(figure: Figure, path: Path) -> str:
    # Many publishers refuse Matplotlib's default Type 3 fonts.
    with mpl.rc_context({"pdf.fonttype": 42}):
        figure.savefig(path, dpi=200, metadata={"CreationDate": None})
    return figure_uri(figure)
