"""The usual far-OOD sets. They come unlabelled, since only their images are used."""

import gzip
from pathlib import Path

import numpy as np

from labelproof.io.arrays import from_array
from labelproof.io.dataset import Dataset
from labelproof.io.images.folders import read_folder
from labelproof.io.named.fetch import Download
from labelproof.io.named.places import Part, locate

_MNIST = Download(
    "https://ossci-datasets.s3.amazonaws.com/mnist/t10k-images-idx3-ubyte.gz",
    "9fb629c4189551a2d022fa330f9573f3",
)
_SVHN = Download(
    "http://ufldl.stanford.edu/housenumbers/test_32x32.mat", "eb5a983be6a315427106f1b164d9cef3"
)
DTD = Part(
    "dtd/images",
    Download(
        "https://www.robots.ox.ac.uk/~vgg/data/dtd/download/dtd-r1.0.1.tar.gz",
        "fff73e5086ae6bdbea199a49dfb8a4c1",
    ),
)
PLACES = Part(
    "val_256",
    Download(
        "http://data.csail.mit.edu/places/places365/val_256.tar", "e27b17d8d44f4af9a78502beb927f808"
    ),
)
LSUN = Part(
    "LSUN_resize/LSUN_resize",
    Download(
        "https://www.dropbox.com/s/raw/moqh2wh8696c3yl/LSUN_resize.tar.gz",
        "278b7b31c8cb7e804a1465a8ce03a2dc",
    ),
)


def read_mnist(folder: Path | None) -> Dataset:
    """IDX format: four big-endian words (a mark, the count, the height, the width), then pixels."""
    path = locate(Part(_MNIST.name, _MNIST), folder)
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=4)[1:]
    return from_array(np.frombuffer(content, np.uint8, offset=16).reshape(shape).copy(), str(path))


def read_svhn(folder: Path | None) -> Dataset:
    from scipy.io.matlab import MatReadError, loadmat

    path = locate(Part(_SVHN.name, _SVHN), folder)
    with path.open("rb") as file:
        try:
            pixels = loadmat(file, variable_names=["X"])["X"]
        except MatReadError as error:
            raise ValueError(error) from error
    return from_array(pixels.transpose(3, 0, 1, 2).copy(), str(path))


def read_pictures(part: Part, folder: Path | None) -> Dataset:
    root = locate(part, folder)
    return read_folder(root, str(root), labelled=False)
