"""Labels that are not one class to a row: quantities, several in a cell, or -1 for none."""

import re

import numpy as np

from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.options import option
from labelproof.io.dataset import UNLABELLED, Dataset, Label
from labelproof.io.tables.cells import number

_FEW_CLASSES = 20
_FEW_ROWS = 3
_JOINER = re.compile(r"\s*[#|;,+&/\n]\s*")
_PLAIN_JOINER = re.compile(r"[#|;]|^\[.*,.*\]$")


def refuse_quantities(data: Dataset) -> None:
    """Whole numbers may always be classes, and so may codes such as 250.01 that many rows share."""
    if _are_fractions(data.classes) and np.median(_counts(data)) <= _FEW_ROWS:
        raise InputError(
            f"{data.name}: the labels are quantities, not classes: {len(data.classes):,} different "
            f"numbers in {len(data):,} rows, such as {quoted(data.classes[:3])}. Check "
            f"{option('label')}, or group them into ranges. If they are codes, put a letter in "
            "front of each."
        )


def note_label_kind(data: Dataset) -> None:
    classes, counts = data.classes, _counts(data)
    scarce = len(classes) > _FEW_CLASSES and np.median(counts) <= _FEW_ROWS
    numbered = scarce and None not in map(_value, classes)
    if len(classes) > max(_FEW_CLASSES, len(data) / 2) or numbered or _are_fractions(classes):
        warn(
            f"{data.name} has {len(classes):,} classes in {len(data):,} rows. "
            "Check that the labels are classes, and not ids or measurements."
        )
    if joined := _joined(classes):
        warn(
            f"{data.name}: some rows ({counts[joined].sum():,}) seem to have several labels, such "
            f"as {quoted((classes[at] for at in joined), 3)}. Each combination is treated as a "
            "class of its own. Give each row one label, or make a yes-or-no column for each label."
        )
    if (at := _minus_one(classes, counts)) is not None:
        warn(
            f"{data.name}: the label -1, in {counts[at]:,} of {len(data):,} rows, is kept as a "
            "class. If it means unlabelled, leave those labels empty, or make them NaN."
        )


def _counts(data: Dataset) -> np.ndarray:
    return np.bincount(data.y[data.y != UNLABELLED], minlength=len(data.classes))


def _value(label: Label) -> float | None:
    value = number(label, ".")
    value = number(label, ",") if value is None else value
    return value if value is not None and np.isfinite(value) else None


def _are_fractions(classes: tuple[Label, ...]) -> bool:
    values = [value for value in map(_value, classes) if value is not None]
    fractions = sum(value % 1 != 0 for value in values)
    return len(values) > max(_FEW_CLASSES, 0.9 * len(classes)) and 3 * fractions > len(values)


def _joined(classes: tuple[Label, ...]) -> list[int]:
    """The classes that are made of others, or that list names which turn up in other lists."""
    texts = [str(label) for label in classes]
    parts = [{part.strip("'\" ") for part in _JOINER.split(text.strip("[]"))} for text in texts]
    alone = {name for names in parts if len(names) == 1 for name in names}
    return [
        at
        for at, names in enumerate(parts)
        if len(names) > 1
        and "" not in names
        and _value(texts[at]) is None
        and (names <= alone or (_PLAIN_JOINER.search(texts[at]) and names & alone))
    ]


def _minus_one(classes: tuple[Label, ...], counts: np.ndarray) -> int | None:
    """Its position, if it is the only negative class, and no pole of -1 and 1, or -1, 0 and 1."""
    values = [_value(label) for label in classes]
    if [value for value in values if value is not None and value < 0] != [-1]:
        return None
    at = values.index(-1)
    poles = set(values) == {-1, 1} or (
        set(values) == {-1, 0, 1} and counts[at] < 0.6 * counts.sum()
    )
    return None if poles else at
