"""The problems that only a trained model can have."""

from collections.abc import Iterator

from labelproof._util.errors import quoted
from labelproof._util.options import option
from labelproof.model.run import Run
from labelproof.report.audit.classes import class_findings, class_rows
from labelproof.report.labels.problems import REVIEW, Harm, Problem
from labelproof.report.run.words import (
    checked_sentence,
    leak_sentence,
    missed_sentence,
    unmeasured_sentence,
)


def model_problems(run: Run) -> Iterator[Problem]:
    summary, audit, thresholds = run.summary, run.audit.summary, run.model.thresholds
    if missed := missed_sentence(summary):
        yield Problem(
            Harm.MISLEADS,
            "Too many accepted predictions are wrong",
            missed,
            "The test rows may differ from those that set the threshold, or either may have wrong "
            f"labels. Train on rows like the test's, or lower {option('max_error')}.",
        )
    if leak := leak_sentence(summary):
        yield Problem(
            Harm.MISLEADS,
            "Test rows repeat training rows",
            leak,
            "Remove them from the test set. run.json lists them, under test_leak.",
        )
    # A model that answers have taught is right to disagree with the noisy labels.
    poor = [one["name"] for one in class_rows(audit) if one["poor"]]
    if poor and not checked_sentence(summary, audit):
        balanced = run.model.record["settings"]["balance"]
        yield Problem(
            Harm.SPOILS,
            f"The model often misses {quoted(poor, 3)}",
            " ".join(class_findings(audit)),
            "Label more rows of that kind."
            + f" If a rare class matters as much as a common one, pass {option('balance', True)}."
            * (not balanced),
        )
    if unmeasured := unmeasured_sentence(thresholds):
        yield Problem(
            Harm.FIRST,
            "The model accepts nothing yet",
            "It may share the labels' mistakes, and only right labels can show how often.",
            f"{unmeasured} After spot checks, train again with {option('corrections')}. To be "
            "shown them, run this in the report's folder:",
            REVIEW,
        )
