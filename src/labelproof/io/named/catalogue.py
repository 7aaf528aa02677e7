"""The names, and how NAME or NAME:FOLDER becomes a data set."""

import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from labelproof._util.errors import InputError
from labelproof.io.dataset import Dataset
from labelproof.io.named import far, photos
from labelproof.io.named.cifar import read_cifar, read_cifar_n

NAMED_SETS: dict[str, Callable[[Path | None], Dataset]] = {
    "cifar10": partial(read_cifar, 10, "train"),
    "cifar10-test": partial(read_cifar, 10, "test"),
    "cifar100": partial(read_cifar, 100, "train"),
    "cifar100-test": partial(read_cifar, 100, "test"),
    "cifar10n-aggregate": partial(read_cifar_n, 10, "aggre_label"),
    "cifar10n-random1": partial(read_cifar_n, 10, "random_label1"),
    "cifar10n-random2": partial(read_cifar_n, 10, "random_label2"),
    "cifar10n-random3": partial(read_cifar_n, 10, "random_label3"),
    "cifar10n-worst": partial(read_cifar_n, 10, "worse_label"),
    "cifar100n": partial(read_cifar_n, 100, "noisy_label"),
    "animal10n": partial(photos.read_animals, "training"),
    "animal10n-test": partial(photos.read_animals, "testing"),
    "food101n": photos.read_food_noisy,
    "food101-test": photos.read_food_test,
    "svhn": far.read_svhn,
    "lsun-resize": partial(far.read_pictures, far.LSUN),
    "places365": partial(far.read_pictures, far.PLACES),
    "dtd": partial(far.read_pictures, far.DTD),
    "mnist": far.read_mnist,
}


def set_name(source: object) -> str | None:
    """The set that NAME or NAME:FOLDER means, if any. Case and hyphens do not count."""
    if not isinstance(source, str):
        return None
    wanted = source.partition(":")[0].lower().replace("-", "").replace("_", "")
    return next((name for name in NAMED_SETS if name.replace("-", "") == wanted), None)


def read_named(source: str, name: str) -> Dataset:
    folder = source.partition(":")[2]
    try:
        data = NAMED_SETS[str(set_name(source))](Path(folder).expanduser() if folder else None)
    except InputError:
        raise
    except (
        FileNotFoundError,
        ValueError,
        KeyError,
        EOFError,
        zipfile.BadZipFile,
    ) as error:
        raise InputError(
            f"The files of {source} are incomplete, or not in their official layout ({error}). "
            "Download and unpack them again."
        ) from error
    return replace(data, name=name)
