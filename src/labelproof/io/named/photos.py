"""Animal-10N and Food-101N, whose labels are noisy, and their clean test sets."""

from pathlib import Path

import numpy as np

from labelproof.io.dataset import Dataset
from labelproof.io.images.files import ImageFiles
from labelproof.io.images.folders import list_images
from labelproof.io.labels import index_labels
from labelproof.io.named.fetch import Download
from labelproof.io.named.places import Part, locate

_ANIMALS_PAGE = "https://dm.kaist.ac.kr/datasets/animal-10n/"
_FOOD_NOISY = Part("Food-101N_release", "the Food-101N page (Lee et al., CVPR 2018)")
_FOOD = Part(
    "food-101",
    Download(
        "https://data.vision.ee.ethz.ch/cvl/food-101.tar.gz", "85eeb15f3717b99a5da872d97d918f87"
    ),
)


def read_animals(split: str, folder: Path | None) -> Dataset:
    """A file's name starts with its label and an underscore."""
    root = locate(Part(split, _ANIMALS_PAGE), folder)
    files, _ = list_images(root)
    return _photos(root, files, [int(file.name.partition("_")[0]) for file in files])


def read_food_noisy(folder: Path | None) -> Dataset:
    root = locate(_FOOD_NOISY, folder)
    _header, *lines = (root / "meta/imagelist.tsv").read_text(encoding="utf-8").splitlines()
    return _food(root, [Path(line.strip()) for line in lines if line.strip()])


def read_food_test(folder: Path | None) -> Dataset:
    root = locate(_FOOD, folder)
    keys = (root / "meta/test.txt").read_text(encoding="utf-8").split()
    return _food(root, [Path(f"{key}.jpg") for key in keys])


def _food(root: Path, files: list[Path]) -> Dataset:
    return _photos(root / "images", files, [file.parts[0] for file in files])


def _photos(root: Path, files: list[Path], labels: list[int] | list[str]) -> Dataset:
    if not files:
        raise ValueError(f"{root} holds no images")
    y, classes = index_labels(labels, str(root))
    ids = np.array([file.as_posix() for file in files], object)
    return Dataset(
        "", ImageFiles([root / file for file in files]), y, classes, np.arange(len(y)), ids=ids
    )
