"""The study's page."""

from pathlib import Path

import pandas as pd

from labelproof.active.round import strategies
from labelproof.experiments.report.study import figures as draw
from labelproof.experiments.report.study import tables as study_tables
from labelproof.experiments.report.study.findings import Summary
from labelproof.experiments.report.study.paper import beside_published, sensitivity
from labelproof.experiments.report.study.words import NOISE_NAMES, condition, title, where
from labelproof.experiments.study.curves import DIFFICULTY, NONE, RCN
from labelproof.experiments.study.paper import BREAST_CANCER
from labelproof.experiments.study.result import Study
from labelproof.report.page import write_page

Figures = dict[str, list[tuple[str, str]]]
"""For each section, its images and their captions."""


def write_study_report(study: Study, path: Path) -> None:
    summary = study.summary
    paper = "published" in summary
    tables = study_tables.tables(summary)
    figures: Figures = {"curves": [], "advantage": [], "exposure": [], "extended": []}
    for about in summary["data"]:
        name = about["data"]
        trials = study.curves[(study.curves.data == name) & (study.curves.part == "main")]
        _add_figures(figures, summary, name, trials, paper)
    if paper:
        tables["published"] = beside_published(summary)
        tables["sensitivity"] = sensitivity(summary)
        longer = study.curves[study.curves.part == "extended"]
        image = draw.learning_curves(longer, f"{title(BREAST_CANCER)}, to 400 labels")
        figures["extended"].append((image, "Learning curves on clean labels."))
    write_page(
        path,
        "experiments/report/study/page.html",
        summary=summary,
        design=summary["design"],
        paper=paper,
        names=[title(about["data"]) for about in summary["data"]],
        focus=summary["h1"][0]["strategy"],
        strategies={
            name: _described(name) for name in summary["design"]["plans"] if "+" not in name
        },
        tables=tables,
        figures=figures,
    )


def _described(strategy: str) -> str:
    return (strategies[strategy].__doc__ or "").strip().partition("\n")[0]


def _add_figures(
    figures: Figures, summary: Summary, name: str, trials: pd.DataFrame, paper: bool
) -> None:
    rates, plans = summary["design"]["rates"], summary["design"]["plans"]
    for noise, rate in [(NONE, 0), *((DIFFICULTY, rate) for rate in rates[-1:])]:
        rows = trials[(trials.noise == noise) & (trials.rate == rate)]
        image = draw.learning_curves(rows, title(name))
        figures["curves"].append((image, f"Learning curves with {condition(noise, rate)}."))
    if not rates or len(plans) == 1:
        return

    def gains(plan: str, kind: str) -> list:
        records = where(summary["comparisons"], data=name, strategy=plan)
        return where(records, noise=NONE) + where(records, noise=kind)

    focus, kinds = summary["h1"][0]["strategy"], (RCN, DIFFICULTY)
    if paper:
        groups = {title(name): {NOISE_NAMES[kind]: gains(focus, kind) for kind in kinds}}
    else:
        groups = {
            NOISE_NAMES[kind].capitalize(): {plan: gains(plan, kind) for plan in plans[1:]}
            for kind in kinds
        }
    for heading, series in groups.items():
        image = draw.by_rate(series, heading, "Gain over random")
        figures["advantage"].append((image, "Above zero, choosing beats random picking."))
    lines = {(plan, DIFFICULTY): plan for plan in plans}
    caption = "The share of bought labels that are wrong, under difficulty-dependent noise."
    figures["exposure"].append((draw.exposure(trials, lines, title(name)), caption))
    tests = {
        "H2: against random noise": where(summary["h2"], data=name),
        "H4: at equal exposure": where(summary["h4"], data=name),
    }
    caption = f"Below zero, difficulty-dependent noise is the more harmful kind for {focus}."
    figures["exposure"].append((draw.by_rate(tests, title(name), "Difference"), caption))
