"""A whole study, on the user's data or the paper's, and the result that it gives."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from labelproof.experiments.jobs.grid import Grid
from labelproof.experiments.study import advice, paper
from labelproof.experiments.study.curves import CLEAN, Curves
from labelproof.experiments.study.design import Design
from labelproof.experiments.study.experiment import run_design
from labelproof.experiments.study.hypotheses import Record, final_differences, hypotheses, tested
from labelproof.experiments.study.setup import Subject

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


def study_data(grid: Grid, subjects: Mapping[str, Subject], design: Design) -> Study:
    studied = [run_design(grid, name, subject, design) for name, subject in subjects.items()]
    frames = [curves.frame() for curves in studied]
    return Study(_summary(studied, subjects), pd.concat(frames, ignore_index=True))


def study_paper(grid: Grid, subjects: Mapping[str, Subject], design: Design) -> Study:
    """The same, with the longer run on Breast Cancer, and how three choices move the tests."""
    main = study_data(grid, subjects, design)
    longer = replace(design, rates=(), budgets=paper.LONG_BUDGETS)
    extended = run_design(grid, paper.BREAST_CANCER, subjects[paper.BREAST_CANCER], longer)
    sensitivity = []
    for choice, other in paper.variants(design).items():
        varied = [run_design(grid, name, s, other, control=False) for name, s in subjects.items()]
        tests = hypotheses(varied)
        sensitivity.append({"choice": choice} | {name: tests[name] for name in ("h1", "h2", "h3")})
    more = {
        "extended": _extended(extended),
        "sensitivity": sensitivity,
        "published": paper.PUBLISHED,
    }
    curves = pd.concat([main.curves, extended.frame("extended")], ignore_index=True)
    return Study(main.summary | more, curves)


def _summary(studied: list[Curves], subjects: Mapping[str, Subject]) -> dict[str, Any]:
    summary: dict[str, Any] = {
        "design": asdict(studied[0].design),
        "data": [_describe(name, subject) for name, subject in subjects.items()],
        **hypotheses(studied),
    }
    for curves in studied:
        for name, records in advice.advise(curves).items():
            summary.setdefault(name, []).extend(records)
    return summary


def _describe(name: str, subject: Subject) -> Record:
    classes = subject.data.classes
    positive = {"positive": classes[subject.positive]} if len(classes) == 2 else {}
    return {"data": name, "rows": len(subject.data), "classes": list(classes), **positive}


def _extended(curves: Curves) -> list[Record]:
    """Margin minus random on clean labels: over the whole longer curve, then at its end."""
    plan, budget = curves.design.focus, curves.design.budgets[-1]
    head = {"data": curves.data, "strategy": plan, "budget": budget, "metric": "aulc"}
    return [head | tested(curves.advantage(plan, CLEAN)), *final_differences(curves, plan, CLEAN)]
