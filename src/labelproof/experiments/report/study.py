"""A study's page."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pandas as pd

from labelproof._util.stats.paired import mean_interval
from labelproof.active.round import strategies
from labelproof.experiments.report import study_text as text
from labelproof.experiments.report.figures import line_plot
from labelproof.experiments.report.study_text import NOISES, Summary, points, significant, where
from labelproof.experiments.report.tables import Entry, to_html
from labelproof.experiments.study.analysis import Record, verdict
from labelproof.experiments.study.paper import BREAST_CANCER, MAGIC, TITLES
from labelproof.experiments.study.result import Study
from labelproof.experiments.study.simulation import DIFFICULTY, NONE, RCN
from labelproof.experiments.study.trial import TPR_METRICS
from labelproof.report.page import write_page

_METRICS = {
    "aulc": "Area under the learning curve",
    "balanced_accuracy": "Balanced accuracy",
    "average_precision": "Average precision",
} | {name: f"True-positive rate at {p}% false positives" for name, p in TPR_METRICS.items()}


def write_study_report(study: Study, path: Path) -> None:
    summary, paper = study.summary, "published" in study.summary
    tables = _tables(summary)
    if paper:
        rows = {about: map(Entry, cells) for about, *cells in _beside_published(summary)}
        columns = ["Published", "Ours", "Verdict"]
        tables["published"] = pd.DataFrame(map(list, rows.values()), list(rows), columns)
        tables["sensitivity"] = _sensitivity(summary)
    plans = [name for name in summary["design"]["plans"] if "+" not in name]
    write_page(
        path,
        "experiments/report/study.html",
        summary=summary,
        paper=paper,
        titles=TITLES,
        strategies={name: (strategies[name].__doc__ or "").partition("\n")[0] for name in plans},
        tables={name: to_html(table.rename_axis("")) for name, table in tables.items()},
        figures=list(_figures(study)),
    )


def _figures(study: Study) -> Iterator[tuple[str, str, str]]:
    """Each figure's section, image and caption. Bands are 95% bootstrap intervals over seeds."""

    def lines(trials: pd.DataFrame, x: str, y: str) -> dict[str, pd.DataFrame]:
        found = {}
        for plan, rows in trials.groupby("strategy", sort=False):
            table = 100 * rows.pivot(index="seed", columns=x, values=y)
            means = mean_interval(table.to_numpy())
            found[str(plan)] = pd.DataFrame(means, ["mean", "low", "high"], table.columns).T
        return found

    design, curves = study.summary["design"], study.curves.assign(percent=100 * study.curves.rate)
    for (data, part), trials in curves[curves.part != "matched"].groupby(
        ["data", "part"], sort=False
    ):
        title = TITLES.get(str(data), str(data))
        for noise, rate in text.extreme_noises(design):
            if len(rows := trials[(trials.noise == noise) & (trials.rate == rate)]):
                shown = lines(rows, "budget", "balanced_accuracy")
                image = line_plot(shown, title, "Labels bought", "Balanced accuracy (%)")
                yield str(part), image, f"Learning curves with {text.condition(noise, rate)}."
        if part != "main" or not design["rates"] or len(design["plans"]) == 1:
            continue
        gains = pd.DataFrame(where(study.summary["comparisons"], data=data))
        gains.index = 100 * gains.rate
        for kind in RCN, DIFFICULTY:
            rows = gains[gains.noise.isin([NONE, kind])]
            by_plan = rows.groupby("strategy", sort=False)[["mean", "low", "high"]]
            shown = {str(plan): 100 * line for plan, line in by_plan}
            image = line_plot(shown, title, "Noise rate (%)", "Gain over random (points)")
            yield "advantage", image, f"Under {NOISES[kind]}. Above zero, choosing wins."
        rows = trials[(trials.noise == DIFFICULTY) & (trials.budget == design["budgets"][-1])]
        shown = lines(rows, "percent", "exposure")
        image = line_plot(shown, title, "Noise rate (%)", "Wrong labels bought (%)")
        yield "exposure", image, "Exposure under difficulty-dependent noise."


def _difference(record: Record) -> Entry:
    mean, low, high = (points(record[key]) for key in ("mean", "low", "high"))
    if "p_holm" not in record:
        return Entry(mean, f"{low} to {high}")
    return Entry(mean, f"{low} to {high}\n{text.p_value(record)}", "bold" * abs(verdict(record)))


def _tables(summary: Summary) -> dict[str, pd.DataFrame]:
    """Those that every study has: a column for each strategy, or for each of the paper's sets."""
    design = summary["design"]

    def pivot(
        records: Iterable[Record], row: Callable[[Record], str], entry: Callable = _difference
    ) -> pd.DataFrame:
        columns: dict[str, dict[str, Entry]] = defaultdict(dict)
        for one in records:
            column = TITLES[one["data"]] if "published" in summary else one["strategy"]
            columns[column][row(one)] = entry(one)
        return pd.DataFrame(columns)

    def condition(one: Record) -> str:
        named = text.condition(one["noise"], one["rate"]) if one.get("noise") else "all conditions"
        return named.capitalize()

    def needed(one: Record) -> Entry:
        return Entry(text.labels(one["labels_needed"], design["budgets"][-1]))

    def metric(one: Record) -> str:
        return _METRICS[one["metric"]]

    final, h2, h4 = summary["final"], summary["h2"], summary["h4"]
    hardest = where(final, noise=DIFFICULTY, rate=max(design["rates"], default=0))
    return {
        "h1": pivot(summary["h1"], lambda _: "No added noise"),
        "h2": pivot(h2, lambda one: text.rates_of([one])),
        "h4": pivot(h4, lambda one: text.rates_of([one])),
        "advantage": pivot(summary["overall"] + summary["comparisons"], condition),
        "needed": pivot(summary["comparisons"], condition, needed),
        "crossings": pivot(
            summary["crossings"],
            lambda one: NOISES[one["noise"]].capitalize(),
            lambda one: Entry(text.crossing(one, design)),
        ),
        "second_opinions": pivot(summary["second_opinions"], condition),
        "final": pivot(where(final, noise=NONE), metric),
        "final_noisy": pivot(hardest, metric),
        "extended": pivot(summary.get("extended", []), metric),
    }


def _beside_published(summary: Summary) -> Iterator[tuple[str, str, str, str]]:
    """What each result is about, the published value, ours, and whether they agree."""
    published, agreement = summary["published"], ["Differs", "Agrees"]

    def figure(about: str, theirs: float, ours: Record) -> tuple[str, str, str, str]:
        inside = ours["low"] <= theirs <= ours["high"]
        return about, points(theirs), text.with_interval(ours), agreement[inside]

    def rates(about: str, theirs: list[float], ours: list[Record]) -> tuple[str, str, str, str]:
        stated, found = text.rates_of({"rate": rate} for rate in theirs), text.rates_of(ours)
        return about, stated or "none", found or "none", agreement[stated == found]

    for name, title in TITLES.items():
        h1, h2, h3, h4 = (where(summary[h], data=name) for h in ("h1", "h2", "h3", "h4"))
        cut = published["h2_breast_cancer"]["significant_rates"] if name == BREAST_CANCER else []
        yield figure(f"{title}: H1", published["h1"][name], h1[0])
        yield rates(f"{title}: H2 is negative at", cut, significant(h2, -1))
        yield rates(f"{title}: H3 crosses at", [], where(h3, censored=False))
        yield rates(f"{title}: H4 is negative at", [], significant(h4, -1))
    for theirs in published["h4_magic"]:
        (ours,) = where(summary["h4"], data=MAGIC, rate=theirs["rate"])
        yield figure(f"MAGIC: H4 at {text.rates_of([ours])}", theirs["mean"], ours)
    clean = published["clean_magic_at_120"]
    accuracy, precision, *tprs = where(summary["final"], data=MAGIC, noise=NONE)
    tprs.sort(key=lambda record: record["mean"])
    yield figure("Clean MAGIC: balanced accuracy", clean["balanced_accuracy"], accuracy)
    yield figure("Clean MAGIC: average precision", clean["average_precision"], precision)
    yield figure("Clean MAGIC: worst true-positive rate", clean["tpr_range"][0], tprs[0])
    yield figure("Clean MAGIC: best true-positive rate", clean["tpr_range"][1], tprs[-1])


def _sensitivity(summary: Summary) -> pd.DataFrame:
    """The main results again under each other choice."""
    columns: dict[str, dict[str, Entry]] = defaultdict(dict)
    for run in summary, *summary["sensitivity"]:
        for name, title in TITLES.items():
            column, h2 = columns[run.get("choice", "As above")], where(run["h2"], data=name)
            column[f"{title}: H1"] = _difference(where(run["h1"], data=name)[0])
            means = sorted(record["mean"] for record in h2)
            cut = f"significantly negative at {len(significant(h2, -1))} of {len(h2)}"
            column[f"{title}: H2"] = Entry(f"{points(means[0])} to {points(means[-1])}", cut)
            for one in where(run["h3"], data=name):
                end = text.crossing(one, summary["design"])
                column[f"{title}: H3, {NOISES[one['noise']]}"] = Entry(end)
    return pd.DataFrame(columns)
