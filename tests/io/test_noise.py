"""Injected label noise."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelproof._util.errors import InputError, InputWarning
from labelproof.io.dataset import Dataset
from labelproof.io.noise import CIFAR10_CLASSES, CIFAR100_SUPERCLASSES, add_noise


def balanced(classes, rows=20_000):
    y = np.arange(rows) % len(classes)
    return Dataset("d", np.zeros((rows, 1), np.float32), y, tuple(classes), np.arange(rows))


def moves(data):
    pairs = set(zip(data.y_true, data.y, strict=True))
    return {(data.classes[true], data.classes[given]) for true, given in pairs if true != given}


def test_symmetric_noise_names_its_convention_and_both_rates():
    data = balanced(range(10))
    noisy, record = add_noise(data, "sym:0.5", 0)
    assert "inclusive" in record["convention"]
    assert record["requested_rate"] == 0.5
    assert record["realised_rate"] == (noisy.y != data.y).mean() == pytest.approx(0.45, abs=0.01)
    assert len(moves(noisy)) == 90
    assert json.loads(json.dumps(record)) == record


@given(st.integers(0, 100), st.integers(2, 7), st.integers(0, 9))
def test_exclusive_noise_changes_exactly_the_share_asked(percent, classes, seed):
    noisy, _ = add_noise(balanced(range(classes), 100), f"sym-exclusive:{percent / 100}", seed)
    assert (noisy.y != noisy.y_true).sum() == percent


def test_cifar10s_map_is_found_by_name_in_any_order():
    noisy, record = add_noise(balanced(CIFAR10_CLASSES[::-1]), "asym:0.4", 0)
    usual = {"truck": "automobile", "bird": "airplane", "deer": "horse", "cat": "dog", "dog": "cat"}
    assert moves(noisy) == set(usual.items())
    assert record["realised_rate"] == pytest.approx(0.2, abs=0.01)


def test_cifar100_cycles_within_superclasses():
    classes = sorted(" ".join(CIFAR100_SUPERCLASSES).split())
    noisy, _ = add_noise(balanced(classes), "asym:1", 0)
    assert noisy.y[[4, 30, 55, 72, 95]].tolist() == [30, 55, 72, 95, 4]
    assert noisy.y[[41, 69, 81, 85, 89]].tolist() == [69, 81, 85, 89, 41]


def test_only_mapped_classes_change():
    noisy, _ = add_noise(balanced(["<=50K", ">50K", "c", "d"]), "asym:0.4:<=50K=>50K, d=c", 0)
    assert moves(noisy) == {("<=50K", ">50K"), ("d", "c")}


def test_other_classes_get_pair_noise_with_a_note():
    data = balanced("abc")
    with pytest.warns(InputWarning, match="no usual map"):
        noisy, _ = add_noise(data, "asym:0.4", 0)
    assert moves(noisy) == {("a", "b"), ("b", "c"), ("c", "a")}
    np.testing.assert_array_equal(noisy.y, add_noise(data, "pair:0.4", 0)[0].y)


def test_a_matrix_is_followed(tmp_path):
    matrix = np.array([[1, 0, 0], [0.2, 0.5, 0.3], [0, 0.4, 0.6]])
    np.savetxt(tmp_path / "m.csv", matrix, delimiter=",")
    noisy, _ = add_noise(balanced("abc"), f"matrix:{tmp_path / 'm.csv'}", 0)
    found = [np.bincount(noisy.y[noisy.y_true == k], minlength=3) / 6_667 for k in range(3)]
    np.testing.assert_allclose(found, matrix, atol=0.02)
    np.savetxt(tmp_path / "m.csv", matrix.T, delimiter=",")
    with pytest.raises(InputError, match=r"Line 1 .* sums to 1.2"):
        add_noise(balanced("abc"), f"matrix:{tmp_path / 'm.csv'}", 0)


def test_the_seed_decides_and_the_input_is_untouched():
    data = balanced("abc", 90)
    data = replace(data, y=np.where(data.rows < 30, -1, data.y), y_true=np.zeros(90, int))
    before = data.y.copy()
    first, again, other = (add_noise(data, "sym:0.9", seed)[0] for seed in (1, 1, 2))
    assert first.y.tolist() == again.y.tolist() != other.y.tolist()
    assert (first.y[:30] == -1).all()
    assert first.y_true is data.y_true
    np.testing.assert_array_equal(data.y, before)
    assert add_noise(data, "none", 0)[0] is data


@pytest.mark.parametrize(
    "spec",
    ["sym", "sym:20", "sym:nan", "0.2", "flip:0.2", "sym:0.2:a=b", "asym:0.2:a=z", "matrix:no"],
)
def test_a_bad_spec_is_refused(spec):
    with pytest.raises(InputError, match="noise"):
        add_noise(balanced("abc", 9), spec, 0)
