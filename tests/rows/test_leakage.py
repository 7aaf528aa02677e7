from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import datasets

from labelproof.io.dataset import Dataset
from labelproof.io.images.files import ImageFiles
from labelproof.rows.leakage import leaking_columns, repeated_rows

NAMES = np.array(["cat", "dog", "fox"])


def dataset(x, y=None):
    y = np.full(len(x), -1) if y is None else y
    classes = tuple(NAMES) if y.max() < 3 else tuple(range(y.max() + 1))
    return Dataset("made", x, y, classes, np.arange(len(x)))


@pytest.mark.parametrize("wrap", [pd.DataFrame, np.asarray])
def test_test_rows_that_repeat_training_rows(wrap):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 10), np.float32)
    test = np.vstack([x[:10], x[10:20] + 0.01, x[300:], x[300:310]])
    found = repeated_rows(dataset(wrap(test)), dataset(wrap(x[:300])))
    assert np.flatnonzero(found).tolist() == list(range(20))


def test_a_shared_group_is_a_repeat_but_an_empty_one_is_not():
    def grouped(*groups):
        data = dataset(pd.DataFrame(index=range(len(groups))))
        return replace(data, groups=np.array(groups, object))

    assert repeated_rows(grouped("a", "", "c"), grouped("", "a")).tolist() == [True, False, False]


def test_a_test_file_that_is_an_enlarged_training_array(tmp_path):
    coarse = np.random.default_rng(0).integers(256, size=(32, 4, 4, 3), dtype=np.uint8)
    images = [Image.fromarray(pixels).resize((32, 32)) for pixels in coarse]
    paths = [tmp_path / f"{at}.jpg" for at in range(3)]
    for image, path in zip(images[29:], paths, strict=True):
        image.resize((100, 100)).save(path)
    found = repeated_rows(dataset(ImageFiles(paths)), dataset(np.stack(images[:30])))
    assert found.tolist() == [True, False, False]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("classes", [2, 3])
def test_each_kind_of_target_leakage_is_named(seed, classes):
    rng = np.random.default_rng(seed)
    y = np.sort(rng.integers(classes, size=600))
    honest = pd.DataFrame(y[:, None] + 0.6 * rng.normal(size=(600, 3)), columns=list("abc"))

    def noisy(rate):
        return (y + (rng.random(600) < rate)) % classes

    leaks = [
        np.array(["x", "y", "z"])[y],
        7.0 - noisy(0.1),
        NAMES[noisy(0.2)],
        np.arange(600.0),
        y + 0.1 * rng.normal(size=600),
        np.where(y == 1, np.nan, rng.normal(size=600)),
        np.where(y == 0, "seen", None),
        (10 * y + rng.integers(10, size=600)).astype(str),
    ]
    unlabelled = np.where(rng.random(600) < 0.1, -1, y)
    assert leaking_columns(dataset(honest, y)) == []
    for leak in leaks:
        assert leaking_columns(dataset(honest.assign(leak=leak), unlabelled)) == ["leak"]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_easy_real_tables_are_no_alarm(name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    assert leaking_columns(dataset(x, y.to_numpy())) == []


def test_far_classes_strong_votes_and_rare_labels_are_no_alarm():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=800)
    far = pd.DataFrame(20 * y[:, None] + rng.normal(size=(800, 3)))
    leaning = 3 * (y[:, None] - 0.5) + rng.normal(size=(800, 1))
    votes = pd.DataFrame(leaning + 0.5 * rng.normal(size=(800, 5)) > 0).astype(str)
    idle = pd.DataFrame({"same": 1.0, "blank": np.nan, "name": np.arange(800).astype(str)})
    for x, labels in ((far, y), (votes, y), (idle, y), (idle, (np.arange(800) < 6).astype(int))):
        assert leaking_columns(dataset(x, labels)) == []
