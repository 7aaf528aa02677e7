import itertools

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from labelproof.io.dataset import Columns, Dataset
from labelproof.io.images.files import ImageFiles
from labelproof.rows.duplicates.find import find_duplicates
from labelproof.rows.groups import independent_groups


def copies(x, text=()):
    y = np.full(len(x), -1)
    return find_duplicates(Dataset("made", x, y, (), np.arange(len(x)), columns=Columns(text=text)))


def expected(origin):
    first = pd.Series(np.arange(len(origin))).groupby(origin).transform("min").to_numpy()
    return np.where(first == np.arange(len(origin)), -1, first)


def people(rng, rows, numbers=3):
    table = pd.DataFrame(rng.normal(size=(rows, numbers)).round(3)).add_prefix("x")
    table.loc[rng.random(rows) < 0.1, "x0"] = np.nan
    return table.assign(city=rng.choice(["Bath", "York", None], rows))


def sentences(rng, rows, words=14):
    vocabulary = ["".join(rng.choice(list("abcdefghijklmnopé"), 6)) for _ in range(500)]
    return [" ".join(rng.choice(vocabulary, words)) for _ in range(rows)]


def pictures(rng, count):
    coarse = rng.integers(256, size=(count, 5, 5, 3), dtype=np.uint8)
    return [Image.fromarray(pixels).resize((120, 90)) for pixels in coarse]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["table", "narrow", "wide", "wide table"])
def test_each_row_copied_one_to_five_times(seed, kind):
    rng = np.random.default_rng(seed)
    origin = rng.permutation(np.repeat(np.arange(300), rng.integers(1, 6, 300)))
    if "table" in kind:
        x = people(rng, 300, 80 if "wide" in kind else 3).iloc[origin]
    else:
        x = rng.standard_normal((300, 100 if kind == "wide" else 6), np.float32)[origin]
    assert (copies(x) == expected(origin)).mean() > 0.99


@pytest.mark.parametrize("width", [12, 100])
@pytest.mark.parametrize("rows", [200, pytest.param(7_000, marks=pytest.mark.slow)])
def test_a_few_copies_and_near_duplicates_at_the_start_of_a_file(rows, width):
    rng = np.random.default_rng(0)
    origin = np.concatenate([np.arange(rows), np.arange(40)])
    x = rng.standard_normal((rows, width), np.float32)[origin]
    x[-20:] += 0.02 * rng.standard_normal((20, width), np.float32)
    found = copies(x)
    assert np.array_equal(found[rows:], np.arange(40))
    assert (found[:rows] >= 0).mean() < 0.001


def test_four_noisy_visits_of_each_patient_survive_an_outlying_cell():
    rng = np.random.default_rng(0)
    origin = np.repeat(np.arange(200), 4)
    x = (rng.normal(size=(200, 20))[origin] + 0.1 * rng.normal(size=(800, 20))) * 3 ** np.arange(20)
    x[0, 3] = 1e30
    assert (copies(pd.DataFrame(x)) == expected(origin))[4:].all()


def test_a_copy_with_one_cell_retyped():
    table = people(np.random.default_rng(0), 300, numbers=15)
    retyped = table.iloc[:10].assign(x4=table.x4.iloc[:10] + 2)
    assert np.array_equal(copies(pd.concat([table, retyped]))[300:], np.arange(10))


@pytest.mark.parametrize(("seed", "rows"), [(0, 60), (1, 60), (2, 60), (0, 2_000)])
def test_few_distinct_values_are_no_alarm(seed, rows):
    rng = np.random.default_rng(seed)
    codes = rng.integers(4, size=(rows, 5))
    hidden = rng.normal(size=(rows, 1))
    tables = [
        pd.DataFrame(codes).astype(str),
        pd.DataFrame(codes[:, :1]),
        pd.DataFrame(np.hstack([codes, 7 - codes, codes // 2])).astype(str),
        np.eye(4, dtype=np.float32)[codes].reshape(rows, -1),
        np.eye(40, dtype=np.float32)[codes[:, :2]].reshape(rows, -1),
        pd.DataFrame((hidden + 0.4 * rng.normal(size=(rows, 6))).round()),
    ]
    for x in tables:
        assert (copies(x) >= 0).sum() <= max(1, 0.01 * rows)


def test_repeats_stand_out_in_a_table_that_lists_each_case_once():
    grid = pd.DataFrame(itertools.product("abcd", repeat=5))
    assert (copies(grid) == -1).all()
    origin = np.concatenate([np.arange(len(grid)), np.arange(0, 1000, 25)])
    assert np.array_equal(copies(grid.iloc[origin]), expected(origin))


@pytest.mark.parametrize("times", [(3, 4), (1, 6)])
def test_a_table_of_few_values_with_every_row_copied(times):
    rng = np.random.default_rng(0)
    grid = pd.DataFrame(itertools.product("abcd", repeat=6)).sample(1_500, random_state=0)
    origin = rng.permutation(np.repeat(np.arange(1_500), rng.integers(*times, 1_500)))
    assert np.array_equal(copies(grid.iloc[origin]), expected(origin))


@pytest.mark.parametrize("width", [3, 100])
def test_a_dense_cluster_or_a_curve_is_not_one_set(width):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1_000, width), np.float32)
    x[:300] *= 1e-3
    x[300:600] = 5 + np.linspace(0, 1, 300)[:, None]
    assert (copies(x) >= 0).mean() < 0.01


def test_texts_with_other_case_spacing_punctuation_or_a_small_edit():
    texts = sentences(np.random.default_rng(0), 300)
    edited = [
        texts[0].upper(),
        texts[1].replace(" ", " ,\n ") + "…",
        texts[2].replace("é", "e\u0301"),
        texts[3][:30] + "z" + texts[3][31:],
        texts[4].split(" ", 1)[1],
    ]
    phrases = ["Thank you", "thank you!", None, ""] * 10 + ["🙂", "🙁"]
    found = copies(pd.DataFrame({"text": texts + edited + phrases}), ("text",))
    assert found.tolist() == [-1] * 300 + [0, 1, 2, 3, 4] + [-1] * len(phrases)


def test_texts_from_one_template_are_not_copies():
    numbers = np.random.default_rng(0).choice(10**6, 500, replace=False)
    texts = [
        f"Your order number {n:06} has left our warehouse and will arrive soon" for n in numbers
    ]
    assert (copies(pd.DataFrame({"text": texts}), ("text",)) < 0).all()


def test_a_text_makes_a_copy_only_with_the_rest_of_its_row():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"question": sentences(rng, 50) * 2, "answer": sentences(rng, 100)})
    table["channel"] = rng.choice(["mail", "chat"], 100)
    again = table.iloc[:1].assign(answer=table.answer[0].upper())
    assert copies(pd.concat([table, again]), ("question", "answer")).tolist() == [-1] * 100 + [0]


def test_image_files_resized_or_saved_again(tmp_path):
    images = pictures(np.random.default_rng(0), 30)
    images += [images[0], images[1].resize((50, 37)), images[2].resize((400, 300)), images[3]]
    paths = [tmp_path / f"{at}.{'jpg' if at > 31 else 'png'}" for at in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        image.save(path, quality=50)
    assert copies(ImageFiles(paths)).tolist() == [-1] * 30 + [0, 1, 2, 3]


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_image_arrays(mode):
    images = pictures(np.random.default_rng(0), 30)
    images += [images[5], images[6].resize((40, 30)).resize((120, 90))]
    x = np.stack([np.atleast_3d(image.convert(mode)) for image in images])
    assert copies(x).tolist() == [-1] * 30 + [5, 6]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1, 2, 3, 5, 30])
def test_tiny_empty_and_constant_inputs(rows):
    rng = np.random.default_rng(0)
    inputs = [
        pd.DataFrame(index=range(rows)),
        pd.DataFrame({"a": np.nan, "b": 1.0, "c": None}, index=range(rows)),
        people(rng, rows),
        np.zeros((rows, 100), np.float32),
        rng.standard_normal((rows, 100), np.float32) * 1e30,
        rng.integers(256, size=(rows, 2, 3, 1), dtype=np.uint8),
    ]
    for x in inputs:
        assert copies(x).tolist() == [-1] * rows


@pytest.mark.parametrize("seed", range(5))
def test_duplicates_and_groups_join_transitively(seed):
    rng = np.random.default_rng(seed)
    origin, groups = rng.integers(60, size=40), rng.choice(["", "", "", "", *"abcdef"], 40)
    linked = (origin[:, None] == origin) | ((groups[:, None] == groups) & (groups != ""))
    joined = independent_groups(expected(origin), groups.astype(object))
    assert np.array_equal(joined[:, None] == joined, np.linalg.matrix_power(linked, 40))
    assert set(joined) == set(range(joined.max() + 1))


def test_single_rows_are_their_own_groups():
    assert independent_groups(np.full(4, -1), None).tolist() == [0, 1, 2, 3]
