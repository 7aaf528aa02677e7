import numpy as np
import pandas as pd
import pytest

from labelproof.io.dataset import Columns, Dataset
from labelproof.rows import text_outliers
from labelproof.rows.checks import RowChecks

LATIN, GREEK = "abcdefghijklmnop", "αβγδεζηθικλμνξοπ"


def sentences(letters, rows):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list(letters), 7)) for _ in range(150)]
    return [" ".join(rng.choice(words, rng.integers(1, 20))) for _ in range(rows)]


def marked(texts, y=None):
    rows = len(texts)
    y = np.zeros(rows, int) if y is None else y
    x, columns = pd.DataFrame({"text": texts}), Columns(text=("text",))
    data = Dataset("made", x, y, ("a", "b"), np.arange(rows), columns=columns)
    return RowChecks.of(data).outlier


@pytest.mark.parametrize("reference", [400, 20_000])
def test_another_language_and_no_words_are_marked_however_often_copied(monkeypatch, reference):
    monkeypatch.setattr(text_outliers, "_REFERENCE_TEXTS", reference)
    outliers = [
        "Ich habe meine Karte gestern im Zug verloren",
        *["x8q z0wv 77yr tqs9 uu2z 5rw1"] * 50,
    ]
    found = marked([*outliers, None, "", *sentences(LATIN, 1_000)])
    assert found[:51].all() and not found[51:53].any() and found[53:].mean() <= 0.01


def test_a_rare_class_may_have_words_of_its_own():
    texts = sentences(GREEK, 20) + sentences(LATIN, 1_000)
    assert marked(texts)[:20].mean() > 0.7
    assert marked(texts, (np.arange(1_020) < 20).astype(int))[:20].mean() <= 0.1


@pytest.mark.filterwarnings("error")
def test_texts_that_give_nothing_to_judge_by():
    for texts in (
        [None] * 50,
        pd.Series(["\ud800"] * 50, dtype=object),
        ["yes"] * 50,
        ["yes", "no"] * 25,
        sentences(LATIN, 5),
    ):
        assert not marked(texts).any()
