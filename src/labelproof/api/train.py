"""`labelproof train`: a model, the labels to check, and what the model can be trusted with."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from labelproof._util.errors import InputError, muted_notes, quoted, warn
from labelproof._util.files import PathLike
from labelproof._util.options import option
from labelproof.api.intake import (
    Corrections,
    annotated,
    keep_edited_labels,
    read_rows,
    split_group,
    write_findings,
)
from labelproof.api.job import RUN, Job, folder_job
from labelproof.io.dataset import UNLABELLED, Columns, Dataset
from labelproof.io.labels import with_classes
from labelproof.io.noise.added import add_noise, parse_noise
from labelproof.io.read import Labels, Source, read_dataset
from labelproof.io.schema import Schema
from labelproof.io.sources import Sources, named_sources
from labelproof.io.tables.dialect import Dialect
from labelproof.io.votes.read import VoteSources
from labelproof.model.fit import fit_model
from labelproof.model.run import Run, examine
from labelproof.model.settings import Settings
from labelproof.model.store import save
from labelproof.model.weights import checked_weights
from labelproof.review.reading import Reading
from labelproof.review.saved.paths import ReviewPaths
from labelproof.rows.leaks import repeated_rows
from labelproof.training.contract import Learner

CHECKPOINTS = ".labelproof.checkpoints"


def train(
    data: Source,
    y: Any = None,
    *,
    out: PathLike | None = None,
    label: str | int | None = None,
    id: str | int | None = None,
    ignore: str | Sequence[str | int] = (),
    text: str | Sequence[str | int] = (),
    test: Source | None = None,
    near: Sources = None,
    far: Sources = None,
    corrections: Corrections = None,
    votes: VoteSources = None,
    group: Any = None,
    balance: bool = False,
    sample_weight: Any = None,
    learner: str | Learner = "auto",
    net: str | nn.Module | None = None,
    encoder: str | None = None,
    vmr: float | None = None,
    noise: str | None = None,
    epochs: int | None = None,
    preset: str | None = None,
    reject_rate: float = 0.05,
    max_error: float = 0.05,
    certify: bool = False,
    rehearsal: bool = True,
    seed: int = 0,
    device: str = "auto",
    separator: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    checked: Source | None = None,
    trust_labels: bool = False,
) -> Run:
    """Train a classifier on labels that may be wrong, name the wrong ones, and audit the model.

    Args:
        data: A path, a named set, a DataFrame, an array of vectors or images, or a pair (x, y).
        y: The labels, if `data` does not hold them. None, NaN and "" mean unlabelled.
        out: A folder for the model, labels.csv, audit.json, run.json and report.html.
        label, id, ignore, text: A table's columns, each by name or by position from 1.
        test: Rows with trustworthy labels. Without them, held-out rows stand in.
        near, far: Unfamiliar inputs to audit on: one set, a list, or a mapping from names to sets.
        corrections, votes, group: Answers, annotators' votes and groups of rows, as in `check`.
        checked: Further rows, drawn like new inputs, whose labels are right. They teach, and they
            set the threshold for accepting.
        trust_labels: The given labels are right, so held-out rows set that threshold. With neither
            of these and no spot checks, no input is accepted.
        balance: Predict as if all classes were equally common, so that rare ones are found.
        sample_weight: How much each row counts in training. A row of weight 0 is left out.
        learner, net, encoder: By name. `net` may be your own `torch.nn.Module`.
        vmr: The weight of Virtual Margin Regularization. By default it is on for `auto` alone.
        noise: Label noise to add for an experiment, such as "sym:0.2".
        epochs, preset: The length of training, and the name of a paper's full schedule.
        reject_rate: The share of ordinary inputs that may be rejected.
        max_error: The share of accepted inputs that may be wrong.
        certify: Accept only what a confidence bound allows, not what an estimate does.
        rehearsal: With no `near` or `far` set, try the novelty score on stand-ins.
        seed: The same seed gives the same run.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        separator, decimal, header_row, sheet, encoding: How the tables are written, if misread.

    Returns:
        A `Run`, with `labels`, `audit`, `summary`, `annotators`, `model`, `predict` and
        `predict_proba`.
    """
    settings = Settings(
        learner,
        net,
        encoder,
        vmr,
        epochs,
        preset,
        seed,
        device,
        reject_rate,
        max_error,
        certify,
        balance,
        trust_labels,
    )
    if noise is not None:
        parse_noise(noise)
        if trust_labels:
            raise InputError(f"{option('noise')} makes labels wrong, so they cannot be trusted.")
        if votes is not None:
            raise InputError(f"{option('noise')} is for single labels, not {option('votes')}.")
    group_column, groups = split_group(group)
    columns = Columns.of(label, id, ignore, text, group_column)
    dialect = Dialect(separator, decimal, header_row, sheet, encoding)
    with folder_job(out, RUN, [data, test, near, far, votes, checked]) as job:
        checkpoints = job.out and job.out / CHECKPOINTS
        rows, cast = read_rows(data, y, columns, dialect, votes, groups=groups)
        flags = {"votes": votes, "encoder": encoder, "checked": checked}
        reading = Reading(
            data if y is None else None, rows, dialect, trust_labels=trust_labels, **flags
        )
        weights, added = checked_weights(sample_weight, len(rows)), None
        if noise is not None:
            rows, added = add_noise(rows, noise, seed)
        place = ReviewPaths.of_run(job.out) if job.out else None
        rows, annotations = annotated(rows, cast, corrections, reading, place)
        # Read now, so that a bad file is refused before the long work.
        rows, clean = (rows, None) if checked is None else _read_clean(rows, checked, dialect)
        tested = None if test is None else _read_like(rows, test, "required", dialect)
        if tested and clean and repeated_rows(tested, clean).mean() > 0.5:
            raise InputError(
                f"Most rows of {option('test')} are also in {option('checked')}, which trains the "
                f"model. Split them between the two, or leave out {option('test')}."
            )
        near_sets, far_sets = _read_sets(rows, near, far, dialect)

        fitted = fit_model(
            rows,
            settings,
            validate=test is None,
            annotations=annotations,
            clean=clean,
            weights=weights,
            checkpoints=checkpoints,
        )
        run = examine(fitted, settings, tested, near_sets, far_sets, rehearsal=rehearsal)
        run.summary.update(added_noise=added, notes=job.notes)
        if job.out is not None:
            _write(run, job, corrections, reading)
    if checkpoints is not None:
        shutil.rmtree(checkpoints, ignore_errors=True)
    return run


def _read(
    training: Dataset, source: Source, labels: Labels, dialect: Dialect, name: str | None = None
) -> Dataset:
    columns = training.columns
    if (
        labels == "required"
        and columns.label is None
        and training.kind == "table"
        and not isinstance(source, tuple)
    ):
        columns = replace(columns, label="label")  # the training labels came from votes, or as y
    like = Schema.of(training)
    return read_dataset(source, columns, labels=labels, like=like, dialect=dialect, name=name)


def _read_like(training: Dataset, source: Source, labels: Labels, dialect: Dialect) -> Dataset:
    data = with_classes(_read(training, source, labels, dialect), training.classes)
    if labels == "required" and (data.y < 0).all():
        raise InputError(
            f"{data.name} has none of the training labels, which are {quoted(training.classes)}. "
            "Spell its labels the same way. If its classes are new ones, pass it with "
            f"{option('near')}."
        )
    return data


def _read_clean(training: Dataset, source: Source, dialect: Dialect) -> tuple[Dataset, Dataset]:
    """The training data, with any class that only the checked rows have, and those rows."""
    name = None if isinstance(source, str | os.PathLike) else "The checked data"
    data = _read(training, source, "required", dialect, name)
    with muted_notes():
        known = with_classes(data, training.classes).y != UNLABELLED
    if not known.any():
        raise InputError(
            f"{data.name} has none of the training labels, which are {quoted(training.classes)}. "
            "Spell its labels the same way."
        )
    new = [data.classes[k] for k in np.unique(data.y[~known & (data.y != UNLABELLED)])]
    if new:
        warn(f"{data.name} adds {quoted(new)} to the classes of the training data.")
    classes = (*training.classes, *new)
    data = replace(with_classes(data, classes), y_true=None)
    return replace(training, classes=classes), data.take(np.flatnonzero(data.y != UNLABELLED))


def _read_sets(
    training: Dataset, near: Sources, far: Sources, dialect: Dialect
) -> list[dict[str, Dataset]]:
    named = named_sources(near, "near"), named_sources(far, "far")
    if both := named[0].keys() & named[1].keys():
        raise InputError(
            f"A near set and a far set are both named {quoted(both)}. Name them with NAME=PATH."
        )
    return [
        {k: _read_like(training, v, "none", dialect) for k, v in sets.items()} for sets in named
    ]


def _write(run: Run, job: Job, corrections: Corrections, reading: Reading) -> None:
    from labelproof.report.run.page import write_run_page

    assert job.staging is not None
    keep_edited_labels(job, corrections)
    save(run.model, job.staging)
    run.audit.save(job.staging)
    write_findings(job, run.findings, run.labels, run.summary, reading)
    write_run_page(run, job.staging / "report.html")
