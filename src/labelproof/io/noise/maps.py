"""Which class is mistaken for which: the usual maps, and the user's own map or matrix."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labelproof._util.errors import InputError, quoted
from labelproof.io.dataset import Label

CIFAR10_CLASSES = (
    "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck",
)  # fmt: skip
_CIFAR10_MAP = {
    "truck": "automobile",
    "bird": "airplane",
    "deer": "horse",
    "cat": "dog",
    "dog": "cat",
}
CIFAR100_SUPERCLASSES = (
    "beaver dolphin otter seal whale",
    "aquarium_fish flatfish ray shark trout",
    "orchid poppy rose sunflower tulip",
    "bottle bowl can cup plate",
    "apple mushroom orange pear sweet_pepper",
    "clock keyboard lamp telephone television",
    "bed chair couch table wardrobe",
    "bee beetle butterfly caterpillar cockroach",
    "bear leopard lion tiger wolf",
    "bridge castle house road skyscraper",
    "cloud forest mountain plain sea",
    "camel cattle chimpanzee elephant kangaroo",
    "fox porcupine possum raccoon skunk",
    "crab lobster snail spider worm",
    "baby boy girl man woman",
    "crocodile dinosaur lizard snake turtle",
    "hamster mouse rabbit shrew squirrel",
    "maple_tree oak_tree palm_tree pine_tree willow_tree",
    "bicycle bus motorcycle pickup_truck train",
    "lawn_mower rocket streetcar tank tractor",
)
_CIFAR100_MAP = {
    name: group[(position + 1) % len(group)]
    for group in map(str.split, CIFAR100_SUPERCLASSES)
    for position, name in enumerate(group)
}


def next_class(count: int) -> np.ndarray:
    return (np.arange(count) + 1) % count


def usual_map(classes: Sequence[Label]) -> tuple[np.ndarray, str] | None:
    """Each class's target and the convention's name, if these are CIFAR's class names."""
    names = [str(label).lower() for label in classes]
    for known, targets, convention in (
        (CIFAR10_CLASSES, _CIFAR10_MAP, "asymmetric: CIFAR-10's usual map"),
        (_CIFAR100_MAP, _CIFAR100_MAP, "asymmetric: a cycle within each CIFAR-100 superclass"),
    ):
        if sorted(names) == sorted(known):
            return np.array([names.index(targets.get(name, name)) for name in names]), convention
    return None


def read_map(text: str, classes: Sequence[Label]) -> np.ndarray:
    """Each class's target, from FROM=TO,FROM=TO. Classes that are not named stay."""
    names = [str(label) for label in classes]
    # Whole pairs are looked up, since a class's name may itself hold '=', as '<=50K' does.
    targets = np.arange(len(names))
    for pair in text.split(","):
        splits = [
            (pair[:at].strip(), pair[at + 1 :].strip()) for at, c in enumerate(pair) if c == "="
        ]
        found = [(a, b) for a, b in splits if a in names and b in names]
        if not found:
            raise InputError(
                f"{pair!r} in the noise map is not FROM=TO with two of the classes, which are "
                f"{quoted(names, 20)}."
            )
        source, target = map(names.index, found[0])
        if targets[source] != source:
            raise InputError(
                f"The noise map moves {names[source]!r} twice. Use matrix:FILE for that."
            )
        targets[source] = target
    return targets


def read_matrix(path: Path, classes: Sequence[Label]) -> np.ndarray:
    """Row i holds the chance of each label for a row of class i."""
    count = len(classes)
    shape = (
        f"Give {count} lines of {count} comma-separated chances, with no header, "
        f"in the order {quoted(classes)}."
    )
    try:
        matrix = np.loadtxt(path, delimiter=",", ndmin=2, encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"The noise matrix {path} cannot be read ({error}). {shape}") from error
    if matrix.shape != (count, count):
        raise InputError(f"The noise matrix {path} has shape {matrix.shape}. {shape}")
    totals = matrix.sum(axis=1)
    if (bad := ~np.isclose(totals, 1, atol=0.011) | (matrix < 0).any(axis=1)).any():
        raise InputError(
            f"Line {bad.argmax() + 1} of {path} sums to {totals[bad][0]:g}. "
            "Give each line chances of 0 or more that sum to 1."
        )
    return matrix / totals[:, None]
