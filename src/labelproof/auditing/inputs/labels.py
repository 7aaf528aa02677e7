"""Match labels to the columns of the logits, by name or by number."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from labelproof._util.errors import InputError, quoted, warn
from labelproof.io.dataset import UNLABELLED, Label
from labelproof.io.labels import index_labels, lookalikes, respeller
from labelproof.io.tables.cells import MISSING

Classes = tuple[Label, ...] | None

_TRUTHS = {"false": 0, "true": 1}


def class_numbers(
    arrays: Mapping[str, Any], name: str, n: int, n_classes: int, known: Classes
) -> tuple[np.ndarray | None, Classes]:
    """`y` as (n,) with -1 for no label, and the classes. `known` are the test rows' classes."""
    classes = _classes(arrays["classes"], name, n_classes) if "classes" in arrays else known
    if known and classes and list(map(str, classes)) != list(map(str, known)):
        raise InputError(
            f"{name}: classes is {quoted(classes)}, but the test rows' are {quoted(known)}. "
            "Give the same names, in the order of the logits' columns."
        )
    if "y" not in arrays:
        return None, classes
    codes, found = index_labels(_one_per_row(arrays["y"], name, n, n_classes), name)
    y = np.array([*_positions(found, classes, name, n_classes), UNLABELLED])[codes]
    if 0 < (blank := np.count_nonzero(y == UNLABELLED)) < n:
        warn(f"{name}: y is -1, NaN or blank in {blank:,} rows, which count as unlabelled.")
    return y, classes


def _classes(given: Any, name: str, n_classes: int) -> tuple[Label, ...]:
    order, distinct = index_labels(np.ravel(given), name)
    if not len(order) == len(distinct) == n_classes:
        raise InputError(
            f"{name}: classes has {len(distinct)} different names in {len(order)} places, but the "
            f"logits or probs have {n_classes} columns. Name each column once, in order."
        )
    return tuple(distinct[place] for place in order)


def _one_per_row(given: Any, name: str, n: int, n_classes: int) -> np.ndarray:
    # As objects, so that NumPy does not turn a NaN among strings into the class 'nan'.
    y = np.array(given, object) if isinstance(given, list | tuple) else np.asarray(given)
    if y.shape == (n, n_classes) and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        return y.argmax(axis=1)
    if y.shape not in ((n,), (n, 1)):
        raise InputError(
            f"{name}: y has shape {y.shape}, but the logits or probs have {n:,} rows. "
            "Give one label for each row, in the same order."
        )
    return y.ravel().astype(np.float64) if y.dtype.kind == "f" else y.ravel()


def _positions(found: tuple[Label, ...], classes: Classes, name: str, n_classes: int) -> list[int]:
    numbers = [_TRUTHS.get(str(label).lower(), label) for label in found]
    by_name = label_places(found, classes or ())
    by_number = label_places(numbers, range(-1, n_classes), -1)
    if None not in by_name:
        return by_name
    if n_classes == 2 and set(by_number) == {-1, 1} and -1 in lookalikes(found):
        raise InputError(
            f"{name}: y holds -1 and 1, and -1 means no label. If it is a class, use 0 in its "
            "place, or add classes=[-1, 1]."
        )
    if None not in by_number:
        return by_number
    places = zip(found, by_name, by_number, strict=True)
    unmatched = [label for label, named, numbered in places if named is None and numbered is None]
    if None not in label_places(found, range(1, n_classes + 1)):
        fix = "If the labels count from 1, subtract 1."
    elif classes:
        fix = f"Use those numbers, or the names in classes: {quoted(classes)}."
    else:
        fix = "Use those numbers, or add `classes`: the label of each column, in order."
    raise InputError(
        f"{name}: the labels {quoted(unmatched or found)} in y are out of range. The model has "
        f"{n_classes} classes, numbered 0 to {n_classes - 1}. {fix}"
    )


def label_places(found: Sequence[Label], names: Sequence[Label], first: int = 0) -> list[Any]:
    """Each label's place in `names`, though spelt a little differently, or None if it has none."""
    places: dict[Label | None, int] = {
        key: place for place, label in enumerate(names, first) for key in (label, str(label))
    }
    # ImageNet's names are lists, such as 'tabby, tabby cat'. A part that is unique will do.
    parts = {(part.casefold(), name) for name in names for part in str(name).split(", ")}
    uses = Counter(part for part, _ in parts)
    synonyms, respell = {part: name for part, name in parts if uses[part] == 1}, respeller(names)

    def find(label: Label) -> int | None:
        for spelling in label, respell(label), synonyms.get(str(label).casefold()):
            if spelling in places:
                return places[spelling]
        return UNLABELLED if str(label).lower() in MISSING else None

    return [find(label) for label in found]
