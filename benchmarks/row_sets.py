"""The real tables, texts and images in which the row benchmarks plant their faults.

DATA holds uci/, arrays/ and emb/ (see embed_cifar.sh), and TASKS the other tables and the texts,
as NAME.csv.gz.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from labelproof.io.dataset import Columns, Dataset
from labelproof.io.images.files import as_rgb
from labelproof.io.read import read_dataset

UCI = {
    "adult": ("adult.data", Columns("15")),
    "letter": ("letter-recognition.data", Columns("1")),
    "wdbc": ("wdbc.data", Columns("2", id="1")),
    "banknote": ("data_banknote_authentication.txt", Columns("5")),
    "magic": ("magic04.data", Columns("11")),
}
TEXTS = {"banking77": "label", "hausa": "gold", "agnews_med": "gold", "sentiment": "gold"}
IMAGES = ["cifar10n_worst", "mnist", "cifar100_test"]


def arguments(description: str | None, names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("names", nargs="*", default=names)
    warnings.simplefilter("ignore")
    return parser.parse_args()


def load(folders: argparse.Namespace, name: str) -> Dataset:
    if name in UCI:
        return read_dataset(folders.data / "uci" / UCI[name][0], UCI[name][1])
    if name.startswith("emb/"):
        return read_dataset(folders.data / f"{name}.npz")
    if name in [*IMAGES, "dtd"]:
        data = read_dataset(folders.data / "arrays" / f"{name}.npz")
        return replace(data, x=np.stack([as_rgb(image) for image in data.x]))
    table = pd.read_csv(folders.tasks / f"{name}.csv.gz")
    if name in TEXTS:
        return read_dataset(table[["text", TEXTS[name]]], Columns(TEXTS[name], text=("text",)))
    return read_dataset(table, Columns("label"))
