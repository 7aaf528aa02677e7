"""`labelproof demo`: check, review and train, on data that comes with scikit-learn."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits, load_sample_images
from typer import echo

import labelproof
from labelproof.io.labels import class_names
from labelproof.io.noise import add_noise
from labelproof.io.read import read_dataset
from labelproof.report.labels.text import label_lines, wrapped
from labelproof.report.run.page import run_text

KNOWN_DIGITS, TEST_ROWS, PATCHES = 8, 440, 400
NOISE, SPOT_CHECKS = "sym-exclusive:0.3", 200


def run_demo(out: Path) -> None:
    """Digits 0 to 7 with 30% wrong labels. Near: 8 and 9. Far: patches of two photographs.

    The true labels play the reviewer of the spot checks.
    """
    random = np.random.default_rng(0)
    digits = load_digits()
    images = (digits.images * 255 / 16).astype(np.uint8)[..., None]
    known = digits.target < KNOWN_DIGITS
    labelled = read_dataset((images[known], digits.target[known]), name="handwritten digits")
    test, training = np.split(random.permutation(len(labelled)), [TEST_ROWS])
    rows = replace(labelled.take(training), rows=np.arange(len(training)))
    first = labelproof.check(add_noise(rows, NOISE, seed=0)[0])
    echo(f"1. labelproof check\n{wrapped(label_lines(first.summary))}\n")
    answers = first.labels[["row", "spot_check"]].sort_values("spot_check")[:SPOT_CHECKS]
    echo(f"2. labelproof review: the true labels answer {SPOT_CHECKS} spot checks\n")
    run = labelproof.train(
        rows,
        out=out,
        noise=NOISE,
        corrections=answers.assign(corrected=class_names(rows.classes, rows.y[answers["row"]])),
        test=labelled.take(test),
        near={"digits 8 and 9": images[~known]},
        far={"photo patches": _patches(random)},
    )
    echo(f"3. labelproof train --corrections\n{run_text(run, out)}")


def _patches(random: np.random.Generator) -> np.ndarray:
    photos = [Image.fromarray(photo).convert("L") for photo in load_sample_images().images]
    patches = []
    for number in range(PATCHES):
        photo, side = photos[number % len(photos)], int(random.integers(32, 200))
        left, top = (int(random.integers(length - side)) for length in photo.size)
        patches.append(np.asarray(photo.resize((8, 8), box=(left, top, left + side, top + side))))
    return np.stack(patches)[..., None]
