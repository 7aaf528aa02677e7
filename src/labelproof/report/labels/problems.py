"""The user's problems, each with its rows and what to do."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from labelproof._util.errors import quoted
from labelproof._util.options import option
from labelproof.labels.findings import Findings
from labelproof.report.labels.rows import shown_rows
from labelproof.report.labels.words import (
    Summary,
    counted,
    how_to_measure,
    noise_sentence,
)
from labelproof.report.page import percent
from labelproof.rows.merged import ADVICE

SUSPECTS_SHOWN, PICTURES_SHOWN, OTHERS_SHOWN, OF_EACH_SET = 12, 24, 8, 4
REVIEW = "labelproof review ."


class Harm(IntEnum):
    MISLEADS = 0  # a figure, or the model, cannot be believed
    FIRST = 1  # the next step, on which the others rest
    SPOILS = 2  # the model is worse than it could be
    UNKNOWN = 3  # something has not been measured
    UNTIDY = 4  # it is allowed for


@dataclass(frozen=True)
class Problem:
    """`layout` says how `rows` are shown: as suspects, in sets, or plain."""

    harm: Harm
    title: str
    text: str
    action: str
    command: str | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)
    layout: str = "plain"


def label_problems(findings: Findings, summary: Summary) -> Iterator[Problem]:
    if columns := summary["row_checks"]["giveaway_columns"]:
        yield Problem(
            Harm.MISLEADS,
            f"The column {quoted(columns)} gives the label away",
            "It predicts the label almost perfectly on its own. If it was made from the label, "
            "wrong labels look right, and a model's accuracy means nothing.",
            f"Unless it will be known before the label is, leave it out with {option('ignore')}.",
        )
    for one in findings.confounders:
        yield Problem(
            Harm.SPOILS,
            f"The column {one.name!r} predicts which labels are wrong",
            one.note,
            "Check a few suspects. If they are wrong, find out how those rows were labelled. If "
            f"they are right, train with {option('trust_labels', True)}.",
        )
    if unjudged := not summary["votes"] and summary["labels"]["unjudged_classes"]:
        everything = len(unjudged) == len(findings.data.classes)
        yield Problem(
            Harm.MISLEADS if everything else Harm.UNKNOWN,
            "The labels cannot be judged" if everything else "Some classes cannot be judged",
            f"The inputs do not predict {quoted(unjudged)} clearly better than guessing, so a "
            "wrong label there looks like a right one.",
            "Check the label column and the order of the rows. More rows, or better features, "
            "help.",
        )
    if findings.merged:
        yield Problem(Harm.MISLEADS, "A class keeps none of its rows", findings.merged, ADVICE)
    labels = summary["labels"]
    if findings.from_pixels and labels["weak_scores"] and not labels["spot_checks"]:
        yield Problem(
            Harm.MISLEADS,
            "Raw pixels cannot tell these classes apart",
            f"Models of the pixels match only {percent(labels['agreement'], 0)} of the labels, so "
            "many suspects are likely just hard images.",
            f"For photographs, run again with {option('encoder', 'dinov2-small')}.",
        )
    yield from _wrong_labels(findings, summary)
    yield from _copies(findings, summary)
    if (table := findings.annotators) is not None and table["guesses"].any():
        guessing = table[table["guesses"]]
        yield Problem(
            Harm.UNTIDY,
            f"{counted(len(guessing), 'annotator seems', 'annotators seem')} to guess",
            f"The {guessing['votes'].sum():,} votes of {quoted(guessing['annotator'])} agree with "
            "the consensus hardly more than chance would. They already count for little.",
            "Look at their work before you give them more.",
        )
    if count := summary["row_checks"]["outliers"]:
        strangest = np.argsort(-findings.row_checks.outlier_score)[: min(count, OTHERS_SHOWN)]
        yield Problem(
            Harm.UNTIDY,
            f"{counted(count, 'row is', 'rows are')} unlike the rest",
            "Each lies far from all other rows. It may be a slip, a foreign item, or just rare.",
            "Sort labels.csv by outlier, and type x under drop for those that do not belong.",
            rows=shown_rows(findings, strangest),
        )


def _wrong_labels(findings: Findings, summary: Summary) -> Iterator[Problem]:
    labels, measure = summary["labels"], how_to_measure(summary)
    if count := labels["suspects"]:
        most = PICTURES_SHOWN if findings.data.kind == "images" else SUSPECTS_SHOWN
        basis = "Your spot checks" if labels["spot_checks"] else "The labels alone"
        expected = f" {basis} suggest that about {round(labels['suspects_wrong']):,} are wrong."
        yield Problem(
            Harm.SPOILS,
            f"{counted(count, 'label is', 'labels are')} worth checking",
            "They head labels.csv."
            + expected * bool(labels["spot_checks"] or not labels["weak_scores"]),
            "Type the right label under corrected, also where it stays the same, and run again "
            f"with {option('corrections')}. Or check them in the browser, by running this in the "
            "report's folder:",
            REVIEW,
            shown_rows(findings, findings.issues.order[: min(count, most)]),
            "suspects",
        )
    if measure:
        yield Problem(
            Harm.UNKNOWN if labels["spot_checks"] else Harm.FIRST,
            "The share of wrong labels is "
            f"{'only roughly ' if labels['spot_checks'] else 'not '}measured",
            noise_sentence(summary),
            f"{measure} Take them in the order of spot_check in labels.csv, and run again with "
            f"{option('corrections')}. To be shown them, run this in the report's folder:",
            REVIEW,
        )


def _copies(findings: Findings, summary: Summary) -> Iterator[Problem]:
    first, labels = findings.row_checks.first_copy, findings.issues.annotations.labels
    if len(clashing := findings.clashing_copies):
        sets = np.unique(first[clashing])
        rows = clashing[np.isin(first[clashing], sets[:OTHERS_SHOWN])]
        distinct = np.unique(np.column_stack([first, labels])[rows], axis=0, return_index=True)[1]
        yield Problem(
            Harm.SPOILS,
            f"{counted(len(sets), 'set of copies has', 'sets of copies have')} labels that "
            "disagree",
            "The rows of a set are the same, or nearly so, and so one of its labels is likely "
            "wrong.",
            "Give each set one label under corrected. copy_of in labels.csv names its first row.",
            rows=shown_rows(findings, rows[distinct]),
            layout="sets",
        )
    if count := summary["row_checks"]["copies"]:
        sizes = np.bincount(first)
        largest = np.argsort(-sizes, kind="stable")[: min(OTHERS_SHOWN // 2, np.sum(sizes > 1))]
        rows = np.concatenate([np.flatnonzero(first == one)[:OF_EACH_SET] for one in largest])
        yield Problem(
            Harm.UNTIDY,
            f"{counted(count, 'row is a copy of another', 'rows are copies of others')}, or nearly",
            "Each set was kept together, so copies flatter no figure here. These are the largest.",
            "Keep them together in your own splits too. If they share a patient, a speaker or a "
            f"document, name that column with {option('group')}.",
            rows=shown_rows(findings, rows),
            layout="sets",
        )
