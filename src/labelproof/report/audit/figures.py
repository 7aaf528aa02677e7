"""The audit's figures. Each draws on given axes and returns its caption, or None without data."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter1d

from labelproof.auditing.metrics.predictions import BINS, confidence_bins, risk_coverage
from labelproof.auditing.result import KINDS, Audit
from labelproof.auditing.scoring import score_title
from labelproof.report.drawing import BLUE, GREEN, GREY, PURPLE, RED, figure_uri, new_figure

SIZE = (5.0, 3.5)
_GROUPS = {
    "correct": ("Correct", BLUE),
    "wrong": ("Mistakes", RED),
    "test": ("Test rows", BLUE),
    "far": ("Far OOD", GREEN),
    "near": ("Near OOD", PURPLE),
}


def draw(name: str, audit: Audit) -> tuple[str, str] | None:
    """One of `FIGURES`, as an image's source and its caption."""
    with new_figure(*SIZE) as figure:
        caption = FIGURES[name](audit, figure.subplots())
        return None if caption is None else (figure_uri(figure), caption)


def legend_above(axes: Axes, handles: Sequence[Any], names: Iterable[str]) -> None:
    """A legend that hides no data. Long names are shortened, since it cannot wrap."""
    short = [name if len(name) <= 28 else f"{name[:14]}…{name[-13:]}" for name in names]
    axes.figure.legend(handles, short, loc="outside upper center", ncols=2, fontsize=9)


def densities(audit: Audit, axes: Axes) -> str:
    name, predictions = audit.summary["primary"], audit.predictions
    inside = audit.id_scores(name)
    groups = {"correct": inside[predictions.correct], "wrong": inside[predictions.wrong]}
    if not predictions.labelled.any():
        groups = {"test": inside}
    groups |= {kind: audit.pooled(name, kind) for kind in reversed(KINDS)}
    groups = {group: values for group, values in groups.items() if len(values)}
    ends = [np.quantile(values, [0.005, 0.995]) for values in groups.values()]
    margin = 0.1 * np.ptp(ends) or max(1.0, 0.1 * np.abs(ends).max())
    edges, lines = np.linspace(np.min(ends) - margin, np.max(ends) + margin, 201), []
    for group, values in groups.items():
        # Scott's bandwidth on a histogram: a kernel estimate that is quick on a million rows.
        width = max(2, values.clip(*edges[[0, -1]]).std() * len(values) ** -0.2 / np.diff(edges)[0])
        density = gaussian_filter1d(np.histogram(values, edges)[0] / len(values), width)
        colour, is_near = _GROUPS[group][1], group == "near"
        lines += axes.plot(edges[1:], density, "--" if is_near else "-", color=colour)
        axes.fill_between(edges[1:], density, color=colour, alpha=0 if is_near else 0.12)
    axes.set(xlabel=f"{score_title(name)} (higher is more novel)", ylabel="Density", yticks=[])
    legend_above(axes, lines, [f"{_GROUPS[key][0]}: {len(one):,}" for key, one in groups.items()])
    return "Each group's scores. Where two groups overlap, no threshold can tell them apart."


def projection(audit: Audit, axes: Axes) -> str | None:
    if audit.projection is None:
        return None
    dots = []
    for group, points in audit.projection.points.items():
        # Mistakes are crosses on top, so that they show without colour.
        marker, layer = ("x", 3) if group == "wrong" else (".", 2)
        style: dict[str, Any] = {"color": _GROUPS[group][1], "zorder": layer, "alpha": 0.6}
        dots += axes.plot(*points.T, marker, markersize=4, rasterized=True, **style)
    axes.set(xticks=[], yticks=[], xlabel="First principal axis", ylabel="Second principal axis")
    legend_above(axes, dots, [_GROUPS[group][0] for group in audit.projection.points])
    return (
        f"PCA of a sample of each group's features. It shows {audit.projection.explained:.0%} of "
        "their variance, so groups that overlap here may still differ."
    )


def roc(audit: Audit, axes: Axes) -> str | None:
    from sklearn.metrics import roc_curve

    name, lines = audit.summary["primary"], []
    inside, sets = audit.id_scores(name), audit.ood_scores(name)
    for ood in sets.values():
        is_ood = np.repeat([False, True], [len(inside), len(ood)])
        lines += axes.plot(*roc_curve(is_ood, np.append(inside, ood))[:2])
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.set(xlabel="Test rows flagged (false alarms)", ylabel="OOD inputs flagged")
    legend_above(axes, lines, sets)
    return f"ROC curves of {score_title(name)}. The dotted line is chance." if sets else None


def reliability(audit: Audit, axes: Axes) -> str | None:
    if not (rows := audit.predictions.labelled).any():
        return None
    confidence, correct = audit.predictions.confidence[rows], audit.predictions.correct[rows]
    bins = pd.DataFrame({"x": confidence, "y": correct}).groupby(confidence_bins(confidence))
    shares = bins.size() / len(correct)
    axes.bar((shares.index + 0.5) / BINS, shares, 0.9 / BINS, color=GREY, alpha=0.3)
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.plot(*bins.mean().to_numpy().T, "o-", color=BLUE, markersize=4)
    axes.set(xlabel="Confidence", ylabel="Accuracy")
    return (
        "Reliability diagram: below the dotted line the model is overconfident. The bars show the "
        "share of rows at each confidence."
    )


def risk(audit: Audit, axes: Axes) -> str | None:
    predictions, rows = audit.predictions, audit.predictions.labelled
    if not predictions.wrong.any():
        return None
    orders = {"Confidence (MSP)": predictions.uncertainty}
    orders |= {
        score_title(k): audit.id_scores(k) for k in ("energy", "novelty") if k in audit.values
    }
    for label, values in orders.items():
        coverage, errors = risk_coverage(values[rows], predictions.wrong[rows])
        selective = errors / coverage
        axes.plot(np.append(0, coverage), np.append(selective[0], selective), label=label)
    axes.set(xlabel="Coverage: share of rows accepted", ylabel="Error rate", ylim=(0, None))
    axes.legend(title="Surest first, by", alignment="left", fontsize=9, loc="upper left")
    return "Risk and coverage: the error rate if only the surest predictions are accepted."


FIGURES = {one.__name__: one for one in (densities, projection, roc, reliability, risk)}
