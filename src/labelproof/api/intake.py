"""The one way in, and out, for the commands that judge labels."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, warn
from labelproof._util.files import PathLike, read_json, write_json
from labelproof._util.options import option
from labelproof.api.job import Job
from labelproof.io.data_warnings import require_labels
from labelproof.io.dataset import Columns, Dataset
from labelproof.io.read import Labels, Source, read_dataset
from labelproof.io.tables.csv import read_own_csv, write_csv
from labelproof.io.tables.dialect import Dialect
from labelproof.io.votes.read import VoteSources, read_votes
from labelproof.labels.annotations import Annotations, Votes
from labelproof.labels.corrections import with_corrections
from labelproof.labels.findings import Findings
from labelproof.labels.voting import voted_rows, with_votes
from labelproof.review.reading import Reading
from labelproof.review.saved.paths import SNAPSHOT, ReviewPaths

Corrections: TypeAlias = PathLike | pd.DataFrame | Sequence[PathLike | pd.DataFrame] | None


def read_rows(
    source: Source | None,
    y: Any,
    columns: Columns,
    dialect: Dialect,
    votes: VoteSources,
    *,
    labels: Labels = "required",
    needs_features: bool = True,
    groups: Any = None,
) -> tuple[Dataset, Votes | None]:
    """The rows, with the labels that were given or that most votes were for."""
    if y is not None and columns.label is not None:
        raise InputError("The labels are given twice. Pass y or label, not both.")
    if source is None and y is not None:
        source = pd.DataFrame({"label": _column(y)})
        columns, y = Columns("label"), None
    if source is not None:
        data = read_dataset(
            source if y is None else (source, y),
            columns,
            labels=labels if votes is None else "optional",
            dialect=dialect,
            needs_features=needs_features,
        )
        # Of how the data is written, only the encoding cannot be found anew in the votes.
        stated = Dialect(encoding=dialect.encoding)
        table = None if votes is None else read_votes(votes, data.columns.id or columns.id, stated)
    elif votes is not None:
        data = voted_rows(table := read_votes(votes, columns.id, dialect))
    else:
        raise InputError(f"Give the data, or at least its labels or {option('votes')}.")
    data = data if groups is None else data.with_groups(groups)
    if table is None:
        return data, None
    data, cast = with_votes(data, table)
    if labels == "required":
        require_labels(data, for_training=True)
    return data, cast


def split_group(group: Any) -> tuple[str | int | None, Any]:
    """A caller may name the group column, or give each row's group."""
    return (group, None) if isinstance(group, str | int | None) else (None, group)


def annotated(
    data: Dataset,
    votes: Votes | None,
    corrections: Corrections,
    reading: Reading | None = None,
    place: ReviewPaths | None = None,
) -> tuple[Dataset, Annotations]:
    """`place` is where the command will write, which may hold an earlier round."""
    reading, annotations = reading or Reading(None, data, Dialect()), Annotations.of(data, votes)
    tables = list(_correction_tables(corrections, data, reading))
    if place is not None and place.reviewable:
        annotations = reading.take_over(place, data, annotations)
    return with_corrections(data, annotations, tables)


def write_findings(
    job: Job, findings: Findings, labels: pd.DataFrame, summary: Mapping[str, Any], reading: Reading
) -> None:
    """labels.csv, annotators.csv, run.json, and the snapshot that `review` opens."""
    assert job.out is not None and job.staging is not None
    write_csv(labels, job.staging / "labels.csv")
    if findings.annotators is not None:
        write_csv(findings.annotators, job.staging / "annotators.csv")
    digest = _sha256(job.staging / "labels.csv")
    checks = findings.row_checks
    reading.snapshot(
        ReviewPaths.of_run(job.out),
        findings.data,
        findings.issues.annotations,
        digest,
        posterior=findings.judged.posterior,
        vectors=findings.vectors,
        copy_of=checks.copy_of,
        outlier=checks.outlier,
    ).write(job.staging / SNAPSHOT, job.out)
    write_json(job.staging / "run.json", {**summary, "labels_sha256": digest})


def keep_edited_labels(job: Job, corrections: Corrections) -> None:
    """A user's edits to labels.csv are hours of work, which another run must not erase."""
    if job.out is None or job.staging is None or not (earlier := job.out / "labels.csv").is_file():
        return
    try:
        written = read_json(job.out / "run.json").get("labels_sha256")
    except InputError:
        written = None
    if (sha256 := _sha256(earlier)) != written:
        copy = f"labels.edited-{sha256[:8]}.csv"
        shutil.copyfile(earlier, job.staging / copy)
        hint = f" To use the edits, pass it to {option('corrections')}." * (corrections is None)
        warn(f"labels.csv had been edited, so it is kept as {copy}.{hint}")


def _correction_tables(
    corrections: Corrections, data: Dataset, reading: Reading
) -> Iterator[pd.DataFrame]:
    listed: Sequence[Any] = corrections if isinstance(corrections, list | tuple) else [corrections]
    for source in listed:
        if isinstance(source, pd.DataFrame):
            yield source.astype("string").fillna("")
        elif source is not None:
            place = ReviewPaths.of(source)
            table = reading.answers(place, data) if place.reviewable else read_own_csv(place.table)
            table.attrs["name"] = os.fspath(source)
            yield table


def _column(y: Any) -> pd.Series:
    if np.ndim(y) != 1:
        raise InputError(f"y has shape {np.shape(y)}. Give one label for each row.")
    return pd.Series(y).reset_index(drop=True)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
