"""Problems with the labels and rows, each with examples and what to do."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from labelproof._util.errors import quoted
from labelproof._util.options import option
from labelproof.labels.findings import Findings
from labelproof.labels.merged import ADVICE
from labelproof.report.labels.previews import previews
from labelproof.report.labels.text import counted, how_to_measure, noise_rate
from labelproof.report.page import Summary, percent

SUSPECTS_SHOWN, PICTURES_SHOWN, OTHERS_SHOWN, OF_EACH_SET = 12, 24, 8, 4


class Severity(IntEnum):
    ERROR = 0  # a figure, or the model, cannot be believed
    NEXT = 1  # the next step, on which the others rest
    WARNING = 2  # the model is worse than it could be
    UNKNOWN = 3  # something has not been measured
    INFO = 4  # it is allowed for


class Problem(NamedTuple):
    """`layout` shows `rows` as suspects, in sets, or plain. `review` adds that command."""

    severity: Severity
    title: str
    text: str
    action: str
    rows: Sequence[dict[str, Any]] = ()
    layout: str = "plain"
    review: bool = False


def label_problems(findings: Findings, summary: Summary) -> Iterator[Problem]:
    labels = summary["labels"]
    if columns := summary["row_checks"]["giveaway_columns"]:
        yield Problem(
            Severity.ERROR,
            f"The column {quoted(columns)} leaks the label",
            "It predicts the label almost perfectly on its own. If it was made from the label, "
            "wrong labels look right, and a model's accuracy means nothing.",
            f"Unless it will be known before the label is, leave it out with {option('ignore')}.",
        )
    for one in findings.confounders:
        yield Problem(
            Severity.WARNING,
            f"The column {one.name!r} predicts which labels are wrong",
            one.note,
            "Check a few suspects. If they are wrong, find out how those rows were labelled. If "
            f"they are right, train with {option('trust_labels', True)}.",
        )
    if unjudged := not summary["votes"] and labels["unjudged_classes"]:
        everything = len(unjudged) == len(findings.data.classes)
        yield Problem(
            Severity.ERROR if everything else Severity.UNKNOWN,
            "The labels cannot be judged" if everything else "Some classes cannot be judged",
            f"The inputs do not predict {quoted(unjudged)} clearly better than guessing, so a "
            "wrong label there looks like a right one.",
            "Check the label column and the order of the rows. More rows or better features help.",
        )
    if findings.merged:
        yield Problem(Severity.ERROR, "A class keeps none of its rows", findings.merged, ADVICE)
    if findings.from_pixels and labels["weak_scores"] and not labels["spot_checks"]:
        yield Problem(
            Severity.ERROR,
            "Raw pixels cannot tell these classes apart",
            f"Models of the pixels match only {percent(labels['agreement'], 0)} of the labels, so "
            "many suspects are likely just hard images.",
            f"For photographs, run again with {option('encoder', 'dinov2-small')}.",
        )
    if count := labels["suspects"]:
        most = PICTURES_SHOWN if findings.data.kind == "images" else SUSPECTS_SHOWN
        expected = f" About {round(labels['suspects_wrong']):,} of them are expected to be wrong."
        yield Problem(
            Severity.WARNING,
            f"{counted(count, 'label is', 'labels are')} worth checking",
            "These suspects are at the top of labels.csv."
            + expected * bool(labels["spot_checks"] or not labels["weak_scores"]),
            "Type each one's right label, changed or not, in that file's column 'corrected'.",
            previews(findings, findings.issues.order[: min(count, most)]),
            "suspects",
            review=True,
        )
    if measure := how_to_measure(summary):
        yield Problem(
            Severity.UNKNOWN if labels["spot_checks"] else Severity.NEXT,
            "Measure the noise rate" + " more closely" * bool(labels["spot_checks"]),
            f"Noise rate: {noise_rate(summary)}",
            f"{measure} In labels.csv, sort by 'spot_check' and fill in 'corrected'.",
            review=True,
        )
    yield from _row_problems(findings, summary["row_checks"])
    if (table := findings.annotators) is not None and len(guessing := table[table["guesses"]]):
        yield Problem(
            Severity.INFO,
            f"{counted(len(guessing), 'annotator seems', 'annotators seem')} to guess",
            f"The {guessing['votes'].sum():,} votes of {quoted(guessing['annotator'])} agree with "
            "the consensus hardly more than chance would. They already count for little.",
            "Look at their work before you give them more.",
        )


def _row_problems(findings: Findings, counts: Summary) -> Iterator[Problem]:
    first, labels = findings.row_checks.first_copy, findings.issues.annotations.labels
    if len(clashing := findings.clashing_copies):
        sets = np.unique(first[clashing])
        rows = clashing[np.isin(first[clashing], sets[:OTHERS_SHOWN])]
        distinct = np.unique(np.column_stack([first, labels])[rows], axis=0, return_index=True)[1]
        yield Problem(
            Severity.WARNING,
            f"{counted(len(sets), 'set of copies has', 'sets of copies have')} conflicting labels",
            "The rows of a set are the same, or nearly, so one of its labels is likely wrong.",
            "In labels.csv, give each set one label in 'corrected'. 'copy_of' names its first row.",
            previews(findings, rows[distinct]),
            "sets",
        )
    if count := counts["copies"]:
        sizes = np.bincount(first)
        largest = np.argsort(-sizes, kind="stable")[: min(OTHERS_SHOWN // 2, np.sum(sizes > 1))]
        rows = np.concatenate([np.flatnonzero(first == one)[:OF_EACH_SET] for one in largest])
        yield Problem(
            Severity.INFO,
            f"{counted(count, 'row is a copy of another', 'rows are copies of others')}, or nearly",
            "Each set was kept together, so copies inflate no figure here. These are the largest.",
            "Keep them together in your own splits too. If they share a patient, a speaker or a "
            f"document, name that column with {option('group')}.",
            previews(findings, rows),
            "sets",
        )
    if count := counts["outliers"]:
        farthest = np.argsort(-findings.row_checks.outlier_score)[: min(count, OTHERS_SHOWN)]
        yield Problem(
            Severity.INFO,
            f"{counted(count, 'row is', 'rows are')} unlike the rest",
            "Each of these outliers is far from all other rows. It may be an error, or just rare.",
            "Sort labels.csv by 'outlier', and type x in 'drop' for those that do not belong.",
            previews(findings, farthest),
        )
