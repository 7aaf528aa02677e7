"""The checked, test and OOD sets of `train`, read as its training data was."""

import os
from dataclasses import replace

import numpy as np

from labelproof._util.errors import InputError, muted_notes, quoted, warn
from labelproof._util.options import TableOptions, option
from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.io.labels import with_classes
from labelproof.io.read import Labels, Source, read_dataset
from labelproof.io.schema import Schema
from labelproof.io.sources import Sources, named_sources
from labelproof.io.tables.dialect import Dialect
from labelproof.rows.leakage import repeated_rows


def read_sets(
    rows: Dataset,
    checked: Source | None,
    test: Source | None,
    near: Sources,
    far: Sources,
    table: TableOptions,
) -> tuple[Dataset, Dataset | None, Dataset | None, list[dict[str, Dataset]]]:
    """The training rows with any class that `checked` adds; checked; test; near and far."""

    def read(source: Source, labels: Labels, name: str | None = None) -> Dataset:
        columns, like, dialect = rows.columns, Schema.of(rows), Dialect(**table)
        in_table = labels == "required" and rows.kind == "table" and not isinstance(source, tuple)
        if in_table and columns.label is None:  # the training labels came from votes, or as y
            columns = replace(columns, label="label")
        return read_dataset(source, columns, labels=labels, like=like, dialect=dialect, name=name)

    clean = tested = None
    if checked is not None:
        name = None if isinstance(checked, str | os.PathLike) else "The checked data"
        clean = read(checked, "required", name)
        if new := _new_classes(clean, rows):
            warn(f"{clean.name} adds {quoted(new)} to the classes of the training data.")
        rows = replace(rows, classes=(*rows.classes, *new))
        clean = replace(with_classes(clean, rows.classes), y_true=None)
        clean = clean.take(np.flatnonzero(clean.y != UNLABELLED))
    if test is not None:
        tested = read(test, "required")
        _new_classes(tested, rows, f" If its classes are new ones, pass it with {option('near')}.")
        tested = with_classes(tested, rows.classes)
    if tested and clean and repeated_rows(tested, clean).mean() > 0.5:
        raise InputError(
            f"Most rows of {option('test')} are also in {option('checked')}, which trains the "
            f"model. Split them between the two, or leave out {option('test')}."
        )
    named = named_sources(near, "near"), named_sources(far, "far")
    if both := named[0].keys() & named[1].keys():
        raise InputError(
            f"A near set and a far set are both named {quoted(both)}. Name them with NAME=PATH."
        )
    ood = [{k: with_classes(read(v, "none"), rows.classes) for k, v in s.items()} for s in named]
    return rows, clean, tested, ood


def _new_classes(data: Dataset, training: Dataset, advice: str = "") -> list:
    """The classes that only `data` has. It must share at least one with the training data."""
    with muted_notes():
        known = with_classes(data, training.classes).y != UNLABELLED
    if not known.any():
        raise InputError(
            f"{data.name} has none of the training labels, which are {quoted(training.classes)}. "
            f"Spell its labels the same way.{advice}"
        )
    return [data.classes[k] for k in np.unique(data.y[~known & (data.y != UNLABELLED)])]
