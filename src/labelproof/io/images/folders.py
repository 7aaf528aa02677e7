"""A folder of images, with a subfolder for each class."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from labelproof._util.errors import InputError, quoted, warn
from labelproof.io.dataset import Dataset
from labelproof.io.images.files import IMAGE_SUFFIXES, ImageFiles
from labelproof.io.labels import index_labels

_SYSTEM_NAMES = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir"})
_SPLITS = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})


def read_folder(folder: Path, name: str, *, labelled: bool = True) -> Dataset:
    """Rows are in order of path, which is their id. Images outside any subfolder are unlabelled."""
    images, strays = list_images(folder)
    if not images:
        raise InputError(
            f"{name} holds no images. Give a folder with a subfolder of images for each class, "
            "or name a table file."
        )
    if strays:
        warn(f"{name}: skipped files that are not images: {quoted(strays, 3)}.")
    # A name that is not UTF-8, as from an archive made on Windows, could not be written out.
    ids = [path.as_posix().encode(errors="backslashreplace").decode() for path in images]
    labels = [id.partition("/")[0] if labelled and "/" in id else "" for id in ids]
    y, classes = index_labels(labels, name)
    nested = any(len(path.parts) > 2 for path in images)
    if classes and nested and {str(label).lower() for label in classes} <= _SPLITS:
        raise InputError(
            f"The subfolders of {name} are splits ({quoted(classes)}), not classes. "
            "Name one of them instead."
        )
    x = ImageFiles([folder / path for path in images])
    return Dataset(name, x, y, classes, np.arange(len(y)), ids=np.array(ids, object))


def list_images(folder: Path) -> tuple[list[Path], list[Path]]:
    """The relative paths of the images at any depth, and of the other files that are not hidden."""
    files = sorted(path.relative_to(folder) for path in _visible_files(folder))
    images = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    return images, [path for path in files if path.suffix.lower() not in IMAGE_SUFFIXES]


def _visible_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link back to a parent
        return
    for entry in list(os.scandir(folder)):
        if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_NAMES:
            continue
        if entry.is_dir():
            yield from _visible_files(Path(entry), (*above, real))
        else:
            yield Path(entry)
