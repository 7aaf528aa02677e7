"""What each feature column of a table holds: numbers, categories, free text or image paths."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labelproof._util.errors import InputError, warn
from labelproof._util.options import option
from labelproof.io.images.files import IMAGE_SUFFIXES, locate_image
from labelproof.io.schema import Schema
from labelproof.io.tables.cells import as_text, holds_numbers, nested
from labelproof.io.tables.dates import look_like_dates
from labelproof.io.tables.table import Cells

_WORDS_IN_FREE_TEXT = 4


@dataclass(frozen=True)
class ColumnTypes:
    """Features that are neither `numeric` nor `text` are categories. Image paths come alone."""

    features: tuple[str, ...]
    numeric: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    images: bool = False


def infer_types(
    sample: Mapping[str, Cells],
    text: tuple[str, ...],
    categorical: Collection[str],
    decimal: str | None,
    folder: Path | None,
    source: str,
) -> ColumnTypes:
    """Infer the types from the feature columns' first rows, and from those that the user stated."""
    rest = {name: cells for name, cells in sample.items() if name not in text}
    numeric = [n for n in rest if n not in categorical and holds_numbers(rest[n], decimal or ".,")]
    words = {name: rest[name] for name in rest.keys() - numeric}
    free_text = []
    for name in filter(words.__contains__, sample):
        paths = image_paths(words[name])
        if paths and len(sample) == 1:
            return ColumnTypes((name,), images=True)
        # Beside other features, a column that only names absent files is just a column.
        if any(locate_image(path, folder).is_file() for path in paths):
            warn(
                f"{source}: column {name!r} names image files, so the images are the input and the "
                f"other columns are unused. To use those instead, name it with {option('id')}."
            )
            return ColumnTypes((name,), images=True)
        if decimal and name not in categorical and holds_numbers(words[name]):
            warn(
                f"{source}: column {name!r} is read as categories, since its cells are not "
                f"numbers with {option('decimal', decimal)}."
            )
        if _is_free_text(words[name]):
            free_text.append(name)
    for name in free_text:
        warn(f"{source}: column {name!r} is read as free text, as with {option('text')}.")
    return ColumnTypes(tuple(sample), tuple(numeric), (*text, *free_text))


def types_like(
    like: Schema, sample: Mapping[str, Cells], text: tuple[str, ...], source: str
) -> ColumnTypes:
    """The types that the training data had."""
    if like.kind == "table":
        numeric = tuple(name for name in like.numeric if name not in like.dates)
        return ColumnTypes(like.features, numeric, text)
    if like.kind == "vectors":
        return ColumnTypes(tuple(sample), tuple(sample), text)
    paths = [name for name, cells in sample.items() if not nested(cells) and image_paths(cells)]
    if not paths:
        raise InputError(
            f"{source} has no column of image paths, but the training data was images. "
            "Give a folder of images, or a table that names image files."
        )
    return ColumnTypes((max(paths, key=like.header.__contains__),), images=True)


def image_paths(cells: Cells) -> list[str]:
    """The first few cells, if they all name image files."""
    texts = list(filter(None, as_text(cells[:50])))
    return texts if all(Path(text).suffix.lower() in IMAGE_SUFFIXES for text in texts) else []


def _is_free_text(cells: Cells) -> bool:
    texts = list(filter(None, as_text(cells)))
    varied = len(set(texts)) > len(texts) / 2 and not look_like_dates(texts[:50])
    return varied and bool(np.mean([len(text.split()) for text in texts]) >= _WORDS_IN_FREE_TEXT)
