"""What each feature column of a table holds: numbers, categories, free text or image paths."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, warn
from labelproof._util.options import option
from labelproof.io.dataset import Columns
from labelproof.io.images.files import IMAGE_SUFFIXES
from labelproof.io.schema import Schema
from labelproof.io.tables.cells import as_text, holds_numbers, nested
from labelproof.io.tables.dates import look_like_dates
from labelproof.io.tables.marks import decimal_marks
from labelproof.io.tables.roles import listing

_PATHS_TO_TRY = 50
_WORDS_IN_PROSE = 4


@dataclass(frozen=True)
class Features:
    """`marks` has each numeric column's decimal mark. Image paths are the only feature, if any."""

    names: list[str]
    marks: dict[str, str] = field(default_factory=dict)
    text: tuple[str, ...] = ()
    images: bool = False


@dataclass(frozen=True)
class Origin:
    """`locate` finds an image that a cell names. `decimal` is the user's word for the mark."""

    name: str
    locate: Callable[[str], Path]
    separator: str | None
    decimal: str | None

    def marks(self, columns: Mapping[str, pd.Series]) -> dict[str, str]:
        if self.decimal:
            return dict.fromkeys(columns, self.decimal)
        return decimal_marks(columns, self.name, self.separator)


def choose_features(
    sample: pd.DataFrame, roles: Columns, like: Schema | None, origin: Origin, needed: bool = True
) -> Features:
    """From the training data if there is any, and otherwise from the table's first rows."""
    source = origin.name
    unused = {roles.label, roles.id, roles.group, *roles.ignore}
    trained = list(like.features) if like else []
    names = trained or [name for name in sample if name not in unused]
    if needed and not names:
        raise InputError(
            f"{source} has no column left to learn from. Separate its columns with commas, "
            f"semicolons or tabs, and check {option('id')} and {option('ignore')}. "
            f"{listing(list(sample))}"
        )
    if like is None:
        return _guessed(
            {name: single_values(sample[name], source) for name in names}, roles, origin
        )
    if like.kind != "images":
        numeric = (
            [n for n in like.numeric if n not in like.dates] if like.kind == "table" else names
        )
        return Features(names, origin.marks({name: sample[name] for name in numeric}), roles.text)
    if paths := [n for n in names if nested(sample[n]) is None and image_paths(sample[n])]:
        return Features(
            [name for name in paths if name in like.header][:1] or paths[:1], images=True
        )
    raise InputError(
        f"{source} has no column of image paths, but the training data was images. "
        "Give a folder of images, or a table that names image files."
    )


def _guessed(sample: Mapping[str, pd.Series], roles: Columns, origin: Origin) -> Features:
    names, source = list(sample), origin.name
    plain = {name: sample[name] for name in names if name not in roles.text}
    numeric = {
        n: cells for n, cells in plain.items() if holds_numbers(cells, origin.decimal or ".,")
    }
    words = {name: cells for name, cells in plain.items() if name not in numeric}
    for name, cells in words.items():
        paths = image_paths(cells)
        # Beside other features, a column that only names absent files is just a column.
        if paths and (len(names) == 1 or any(origin.locate(path).is_file() for path in paths)):
            if len(names) > 1:
                warn(
                    f"{source}: column {name!r} names image files, so the images are the input and "
                    "the other columns are unused. To use those instead, name it with "
                    f"{option('id')}."
                )
            return Features([name], images=True)
    for name in (n for n, cells in words.items() if origin.decimal and holds_numbers(cells)):
        warn(
            f"{source}: column {name!r} is read as categories, since its cells are not numbers "
            f"with {option('decimal', origin.decimal)}."
        )
    prose = [name for name, cells in words.items() if _is_prose(cells)]
    for name in prose:
        warn(f"{source}: column {name!r} is read as free text, as with {option('text')}.")
    return Features(names, origin.marks(numeric), (*roles.text, *prose))


def image_paths(cells: pd.Series) -> list[str]:
    """The first few cells, if they all name image files."""
    texts = [text for text in as_text(cells.head(_PATHS_TO_TRY)) if text]
    return texts if all(Path(text).suffix.lower() in IMAGE_SUFFIXES for text in texts) else []


def _is_prose(cells: pd.Series) -> bool:
    texts = [text for text in as_text(cells) if text]
    varied = len(set(texts)) > len(texts) / 2 and not look_like_dates(texts[:50])
    return varied and bool(np.mean([len(text.split()) for text in texts]) >= _WORDS_IN_PROSE)


def single_values(cells: pd.Series, source: str, *, strict: bool = True) -> pd.Series:
    """The cells, of which none may be a list or a record. If not `strict`, those are missing."""
    if (several := nested(cells)) is None:
        return cells
    if strict:
        raise InputError(
            f"{source}: column {cells.name!r} holds lists or records. A row takes one label, one "
            "id and one value of each feature. Give each value its own column, save vectors as x "
            f"in an .npz file, or leave the column out with {option('ignore')}."
        )
    warn(
        f"{source}, row {cells.index[several][0]}: column {cells.name!r} holds a list or a record. "
        f"Such cells ({several.sum():,}) are read as missing."
    )
    return cells.where(~several, None)


def single_labels(cells: pd.Series, source: str) -> np.ndarray:
    """A list of one label is that label, and an empty one is none."""
    labels, several = cells.to_numpy(copy=True), nested(cells)
    for at in () if several is None else np.flatnonzero(several):
        listed = isinstance(labels[at], list | np.ndarray) and len(labels[at]) < 2
        if not listed or not all(isinstance(label, Hashable) for label in labels[at]):
            raise InputError(
                f"{source}, row {cells.index[at]}: column {cells.name!r} holds lists of several "
                f"labels, or records, such as {str(labels[at])[:40]}. Give each row one label, or "
                "make a yes-or-no column for each label."
            )
        labels[at] = next(iter(labels[at]), None)
    return labels
