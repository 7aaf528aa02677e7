"""A whole study, on the user's data or the paper's, and the result that it gives."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from labelproof.experiments.runner import Runner
from labelproof.experiments.study import analysis, paper
from labelproof.experiments.study.design import Design
from labelproof.experiments.study.simulation import CLEAN, run_design
from labelproof.experiments.study.split import Subject

TABLES = (
    *("h1", "h2", "h3", "h4"),
    *("overall", "comparisons", "crossings", "second_opinions", "final", "extended"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """`summary` is the content of study.json, and `curves` that of curves.csv."""

    summary: dict[str, Any]
    curves: pd.DataFrame

    @property
    def findings(self) -> list[str]:
        """The answers in plain words."""
        return self.summary["findings"]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each list of records in the summary that is not empty, as a table."""
        found = {name: self.summary.get(name) for name in TABLES}
        return {name: pd.json_normalize(rows, sep="_") for name, rows in found.items() if rows}

    def __repr__(self) -> str:
        return "\n".join(self.findings)


def study_data(runner: Runner, subjects: Mapping[str, Subject], design: Design) -> Study:
    """Run the design on each data set, and test the results."""
    studied = [run_design(runner, name, subject, design) for name, subject in subjects.items()]
    summary: dict[str, Any] = {"design": asdict(design), "data": [], **analysis.hypotheses(studied)}
    for curves, subject in zip(studied, subjects.values(), strict=True):
        classes = list(subject.data.classes)
        about = {"data": curves.data, "rows": len(subject.data), "classes": classes}
        about |= {"positive": classes[subject.positive]} if len(classes) == 2 else {}
        for name, records in ({"data": [about]} | analysis.compare_plans(curves)).items():
            summary.setdefault(name, []).extend(records)
    return Study(summary, pd.concat([curves.frame() for curves in studied], ignore_index=True))


def study_paper(runner: Runner, subjects: Mapping[str, Subject], design: Design) -> Study:
    """`study_data`, with the longer run on Breast Cancer, and how three choices move the tests."""
    main, plan = study_data(runner, subjects, design), design.focus
    longer = replace(design, rates=(), budgets=paper.LONG_BUDGETS)
    curves = run_design(runner, paper.BREAST_CANCER, subjects[paper.BREAST_CANCER], longer)
    gain, budget = curves.advantage(plan, CLEAN), longer.budgets[-1]
    whole = analysis.paired_test(curves, plan, gain, budget=budget, metric="aulc")
    extended, sensitivity = [whole, *analysis.final_gains(curves, plan, CLEAN)], []
    for choice, other in paper.variants(design).items():
        varied = [run_design(runner, name, s, other, control=False) for name, s in subjects.items()]
        tests = analysis.hypotheses(varied)
        sensitivity.append({"choice": choice} | {name: tests[name] for name in ("h1", "h2", "h3")})
    main.summary.update(extended=extended, sensitivity=sensitivity, published=paper.PUBLISHED)
    return Study(
        main.summary, pd.concat([main.curves, curves.frame("extended")], ignore_index=True)
    )
