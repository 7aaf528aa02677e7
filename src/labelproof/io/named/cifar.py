"""CIFAR-10 and CIFAR-100 in their binary layout, and CIFAR-N's human labels."""

import pickletools
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from labelproof._util.errors import InputError, warn
from labelproof.io.dataset import Dataset
from labelproof.io.named.fetch import Download, locate

_TORONTO = "https://www.cs.toronto.edu/~kriz"
_UCSC = "https://github.com/UCSC-REAL/cifar-10-100n/raw/main/data"
_IMAGES = {
    10: Download(f"{_TORONTO}/cifar-10-binary.tar.gz", "c32a1d4ab5d03f1284b67883e8d87530"),
    100: Download(f"{_TORONTO}/cifar-100-binary.tar.gz", "03b5dce01913d631647c71ecec9e9cb8"),
}
_HUMAN_LABELS = {
    10: Download(f"{_UCSC}/CIFAR-10_human.pt", "96644db5574813cae939af5f7f2a0aec"),
    100: Download(f"{_UCSC}/CIFAR-100_human.pt", "a67b45c1d7992051865b5c755bd68bb1"),
}


def read_cifar(count: int, split: str, folder: Path | None) -> Dataset:
    """A record is the label (for CIFAR-100, coarse then fine) and three planes of pixels."""
    if count == 10:
        part, names, label_bytes = "cifar-10-batches-bin", "batches.meta.txt", 1
        files = ["test_batch"] if split == "test" else [f"data_batch_{k}" for k in range(1, 6)]
    else:
        part, names, label_bytes, files = "cifar-100-binary", "fine_label_names.txt", 2, [split]
    root = locate(part, _IMAGES[count], folder)
    classes = tuple((root / names).read_text(encoding="utf-8").split())
    content = np.concatenate([np.fromfile(root / f"{file}.bin", np.uint8) for file in files])
    records = content.reshape(-1, label_bytes + 3 * 32 * 32)
    x = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1).copy()
    y = records[:, label_bytes - 1].astype(np.int64)
    if y.max() >= len(classes):
        raise ValueError(f"{root} has a label beyond its {len(classes)} classes")
    return Dataset("", x, y, classes, np.arange(len(y)))


def read_cifar_n(count: int, key: str, folder: Path | None) -> Dataset:
    """CIFAR's training images under one set of human labels, with the original ones as `y_true`."""
    data = read_cifar(count, "train", folder)
    download = _HUMAN_LABELS[count]
    path = locate(download.name, download, folder)
    labels = read_label_file(path)
    if not np.array_equal(labels["clean_label"][: len(data)], data.y):
        raise InputError(
            f"The clean labels in {path} differ from those of the images, so the images are in "
            "another order and the human labels would not match. Use CIFAR's official binary files."
        )
    if len(data) < len(labels[key]):
        warn(f"Only the first {len(data):,} of CIFAR-{count}'s training images are present.")
    return replace(data, y=labels[key][: len(data)], y_true=data.y)


def read_label_file(path: Path) -> dict[str, np.ndarray]:
    """The int64 arrays in a CIFAR-N file, by name.

    The file is a pickle, and nothing in it is run. Its text constants are listed in order: each
    array's bytes are one of them, spelt in Latin-1, and follow the array's name.
    """
    with zipfile.ZipFile(path) as archive:
        (member,) = (name for name in archive.namelist() if name.endswith("data.pkl"))
        opcodes = pickletools.genops(archive.read(member))
    arrays, name = {}, ""
    for text in (str(value) for code, value, _ in opcodes if code.name == "BINUNICODE"):
        if "\0" in text:
            arrays[name] = np.frombuffer(text.encode("latin-1"), "<i8").astype(np.int64)
        elif "label" in text:
            name = text
    return arrays
