"""`labelproof check`: which labels and rows to look at, with no net trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from labelproof._util.errors import warn
from labelproof._util.files import PathLike
from labelproof.api.intake import (
    Corrections,
    annotated,
    keep_edited_labels,
    read_rows,
    split_group,
    write_findings,
)
from labelproof.api.job import RUN, checked_seed, folder_job
from labelproof.features.fit import fit_encoder
from labelproof.io.dataset import Columns
from labelproof.io.probabilities import read_probabilities
from labelproof.io.read import Source
from labelproof.io.tables.dialect import Dialect
from labelproof.io.votes.read import VoteSources
from labelproof.labels.findings import Findings
from labelproof.labels.in_sample import are_usable
from labelproof.labels.inputs import Inputs
from labelproof.labels.judge import judge
from labelproof.labels.scorers.given import as_scores
from labelproof.review.reading import Reading
from labelproof.review.saved.paths import ReviewPaths
from labelproof.rows.rows import RowChecks, has_inputs


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """From `labelproof.check`.

    `labels` is labels.csv, `summary` is run.json, and `annotators` is annotators.csv or None.
    """

    summary: dict[str, Any]
    findings: Findings

    def __repr__(self) -> str:
        labels = self.summary["labels"]
        return f"<labelproof check: {labels['suspects']:,} of {labels['rows']:,} labels suspect>"

    @cached_property
    def labels(self) -> pd.DataFrame:
        return self.findings.table()

    @property
    def annotators(self) -> pd.DataFrame | None:
        return self.findings.annotators


def check(
    data: Source | None = None,
    y: Any = None,
    *,
    probs: Any = None,
    votes: VoteSources = None,
    corrections: Corrections = None,
    group: Any = None,
    out: PathLike | None = None,
    label: str | int | None = None,
    id: str | int | None = None,
    ignore: str | Sequence[str | int] = (),
    text: str | Sequence[str | int] = (),
    encoder: str | None = None,
    seed: int = 0,
    device: str = "auto",
    separator: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Check:
    """Name the labels that are likely wrong, and the copies, outliers and leaks among the rows.

    Args:
        data: What `train` takes. With `probs` or `votes` it needs no features, and may be None.
        y: The labels, if `data` does not hold them. None, NaN and "" mean unlabelled.
        probs: Your model's out-of-sample probabilities, in the rows' order: a table with a column
            for each class, or an array whose columns follow the sorted classes.
        votes: A table of `id`, `annotator` and `label`, one with a column for each annotator, or
            an export of Label Studio or doccano.
        corrections: An earlier labels.csv with `corrected` filled in, any table with that column
            and `row` or `id`, or a folder that was reviewed. In a list, the later one wins.
        group: The column that names each row's patient, speaker or document, or those names.
        out: A folder for labels.csv, run.json and report.html.
        label, id, ignore, text: A table's columns, each by name or by position from 1.
        encoder, device: A pretrained model for images or text, and where it runs.
        seed: The same seed gives the same result. It does not move the spot checks.
        separator, decimal, header_row, sheet, encoding: How a table is written, if it is misread.

    Returns:
        A `Check`, with `labels`, `summary` and `annotators`.
    """
    seed, (group_column, groups) = checked_seed(seed), split_group(group)
    columns = Columns.of(label, id, ignore, text, group_column)
    dialect = Dialect(separator, decimal, header_row, sheet, encoding)
    with folder_job(out, RUN, [data, probs, votes]) as job:
        needs_features = probs is None and votes is None
        rows, cast = read_rows(
            data, y, columns, dialect, votes, needs_features=needs_features, groups=groups
        )
        reading = Reading(
            data if y is None else None, rows, dialect, probs=probs, votes=votes, encoder=encoder
        )
        given = None if probs is None else read_probabilities(probs, rows)
        place = ReviewPaths.of_run(job.out) if job.out else None
        rows, annotations = annotated(rows, cast, corrections, reading, place)
        checks, x, layout = RowChecks.of(rows), None, None
        if has_inputs(rows):
            fitted = fit_encoder(rows, encoder, device=device)
            x, layout = fitted(rows), fitted.layout
        table = layout is not None and layout.kind == "table"
        parts = x, table, checks.copy_of, checks.groups
        inputs = Inputs(annotations, len(rows.classes), *parts, seed=seed)
        if given is not None and are_usable(given, inputs):
            judged = judge(inputs, as_scores(given, len(rows.classes)), own_scorers=False)
        else:
            judged = judge(inputs := inputs.without_confounders(rows, layout))
        findings = Findings.of(rows, inputs, judged, checks)

        result = Check(findings.summary() | {"notes": job.notes}, findings)
        if job.out is not None and job.staging is not None:
            from labelproof.report.check.page import write_check_page

            if (job.out / "model.json").exists():
                warn(f"The model in {out} is kept, but its report gives way to this check's.")
            keep_edited_labels(job, corrections)
            write_findings(job, findings, result.labels, result.summary, reading)
            write_check_page(findings, result.summary, job.staging / "report.html")
    return result
