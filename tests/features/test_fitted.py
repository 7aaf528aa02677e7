"""The encoders that need no download: tables, vectors, pixels and TF-IDF."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors import numpy as safetensors
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler

from labelproof._util.errors import InputError, InputWarning
from labelproof.features.encoder import Encoder
from labelproof.features.fit import fit_encoder
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset
from labelproof.io.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore:.*downloads 90 MB")

RNG = np.random.default_rng(0)
TEXT = Columns(text=("text",))
TOPICS = [
    "goal match league striker referee",
    "bank loan shares profit market",
    "东京 天气 下雨 晴天",
]
TEXTS = [" ".join(RNG.choice(f"{TOPICS[row % 3]} the a of".split(), 6)) for row in range(90)]
TABLE = pd.DataFrame(
    {"x": [1.0, 2, 3, 6], "gaps": [2, None, 4, 6], "same": 5.0, "kind": ["a", "a", None, None]}
)
SOURCES = {
    "table": (TABLE, Columns()),
    "text": (pd.DataFrame({"text": TEXTS, "x": RNG.normal(size=90)}), TEXT),
    "empty text": (pd.DataFrame({"text": ["", None, "q"]}), TEXT),
    "columns": (RNG.normal(size=(9, 3)), Columns()),
    "embeddings": (RNG.normal(size=(9, 64)), Columns()),
    "constant": (np.zeros((3, 64)), Columns()),
    "pixels": (RNG.integers(256, size=(4, 8, 8, 3), dtype=np.uint8), Columns()),
}


def stored(state):
    """Through JSON and safetensors, as a saved model goes."""
    arrays = {}

    def put(array):
        arrays[str(len(arrays))] = np.ascontiguousarray(array)
        return {"array": str(len(arrays) - 1)}

    text = json.dumps(state, default=put, allow_nan=False)
    arrays = safetensors.load(safetensors.save(arrays))
    return json.loads(text, object_hook=lambda d: arrays[d["array"]] if "array" in d else d)


def encode_like(train, rows):
    data = read_dataset(train)
    return fit_encoder(data)(read_dataset(rows, like=Schema.of(data)))


@pytest.mark.parametrize("kind", SOURCES)
def test_contract(kind):
    data = read_dataset(*SOURCES[kind])
    encoder = fit_encoder(data)
    x = encoder(data)
    assert x.dtype == (np.uint8 if encoder.layout.kind == "images" else np.float32)
    assert np.isfinite(x).all()
    if encoder.layout.kind == "table":
        assert len(encoder.layout.source) == len(encoder.layout.numeric) == x.shape[1]
    np.testing.assert_array_equal(Encoder.from_state(stored(encoder.state()))(data), x)
    np.testing.assert_array_equal(fit_encoder(data)(data), x)
    np.testing.assert_array_equal(encoder(data.take(np.array([1]))), x[1:2])


def test_a_table_by_hand():
    data = read_dataset(TABLE)
    encoder = fit_encoder(data)
    standard = np.nan_to_num(StandardScaler().fit_transform(TABLE[["x", "gaps"]]))
    indicators = [[0, 0, 0, 1, 0], [1, 0, 0, 1, 0], [0, 0, 1, 0, 0], [0, 0, 1, 0, 0]]
    np.testing.assert_allclose(encoder(data), np.hstack([standard, indicators]), atol=1e-6)
    assert encoder.layout.source.tolist() == [0, 1, 1, 2, 3, 3, 3]
    assert encoder.layout.numeric.tolist() == [1, 1, 0, 1, 0, 0, 0]


def test_outliers_stay_far_out_and_an_unseen_category_has_its_own_place():
    rows = pd.DataFrame({"x": [3e6, None], "gaps": 4, "same": [5, 50], "kind": ["new", "a"]})
    x = encode_like(TABLE, rows)
    assert x[0, 0] == pytest.approx((3e6 - 3) / np.std([1, 2, 3, 6]))
    assert x[1, 0] == 0
    assert x[:, 3].tolist() == [0, 90]
    assert x[:, 4:].tolist() == [[0, 0, 1], [0, 1, 0]]
    assert encode_like(np.zeros((3, 2)), np.array([[0, 1]])).tolist() == [[0, 10]]


@pytest.mark.parametrize("power", [-200, -30, 5, 40, 200])
def test_a_columns_unit_does_not_matter(power):
    table = TABLE.assign(x=TABLE.x * 10.0**power)
    np.testing.assert_allclose(encode_like(table, table), encode_like(TABLE, TABLE), atol=1e-6)


def test_rare_categories_are_pooled():
    values = [f"c{n:03}" for n in range(200)] * 2 + ["common"] * 50
    data = read_dataset(pd.DataFrame({"kind": values}))
    with pytest.warns(InputWarning, match="201 categories"):
        x = fit_encoder(data)(data)
    assert x.shape[1] == 129
    assert (x.sum(axis=1) == 1).all()
    assert x.sum(axis=0)[-2:].tolist() == [50, 2 * 73]


@pytest.mark.parametrize("scale", [1e4, 1e-3])
def test_embeddings_keep_their_geometry_and_raw_columns_are_standardised(scale):
    x = RNG.normal(3, 1, size=(200, 64)) * np.linspace(0.5, 2, 64)
    centred = x - x.mean(axis=0)
    assert fit_encoder(read_dataset(x)).layout.kind == "embeddings"
    np.testing.assert_allclose(encode_like(x, x), centred / centred.std(), atol=1e-5)
    x[:, 0] *= scale
    assert fit_encoder(read_dataset(x)).layout.kind == "table"
    np.testing.assert_allclose(encode_like(x, x), StandardScaler().fit_transform(x), atol=1e-5)


def test_images_of_any_size_get_the_training_shape(tmp_path):
    for name, size in ("a.png", (300, 200)), ("b.png", (90, 120)):
        Image.new("RGB", size, (10, 20, 30)).save(tmp_path / name)
    with pytest.warns(InputWarning, match="shrunk to 64"):
        x = encode_like(tmp_path, tmp_path)
    assert x.shape == (2, 64, 64, 3)
    assert (x == [10, 20, 30]).all()
    assert fit_encoder(read_dataset(tmp_path), "pixels@20").transform.height == 20
    grey = np.full((2, 28, 28), 7, np.uint8)
    assert np.array_equal(encode_like(x, grey), np.full_like(x, 7))
    assert np.array_equal(encode_like(grey, tmp_path), np.full((2, 28, 28, 1), 18))


def test_tfidf_is_as_accurate_as_a_sparse_model_and_survives_typos():
    y = np.arange(90) % 3
    data = read_dataset(pd.DataFrame({"text": TEXTS}), TEXT)
    encoder = fit_encoder(data.take(np.arange(60)))
    dense, sparse = encoder(data), TfidfVectorizer().fit(TEXTS[:60]).transform(TEXTS)
    model, peer = (RidgeClassifier().fit(x[:60], y[:60]) for x in (dense, sparse))
    assert model.score(dense[60:], y[60:]) >= peer.score(sparse[60:], y[60:]) > 0.9
    new = read_dataset(
        pd.DataFrame({"text": ["Refere strikers", "proffit banks", "东京下雨"]}), TEXT
    )
    assert model.predict(encoder(new)).tolist() == [0, 1, 2]


def test_text_does_not_drown_the_other_columns():
    data = read_dataset(*SOURCES["text"])
    variance = fit_encoder(data)(data).var(axis=0)
    assert (variance[:-1].sum(), variance[-1]) == pytest.approx((16, 1), rel=1e-3)


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("embeddings", "dinov2-small", "vectors already"),
        ("table", "all-MiniLM-L6-v2", "column with text="),
        ("pixels", "tfidf", "cannot read"),
        ("pixels", "dinov2-small@big", "whole number"),
        ("pixels", "pixels@100000", "8 to 2048"),
    ],
)
def test_an_encoder_that_does_not_suit_is_refused(kind, name, message):
    with pytest.raises(InputError, match=message):
        fit_encoder(read_dataset(*SOURCES[kind]), name)


def test_a_category_matches_in_any_case_unless_that_is_ambiguous():
    train = pd.DataFrame({"kind": ["Bath", "MB", "Mb"] * 2})
    x = encode_like(train, pd.DataFrame({"kind": ["bath", "BATH", "MB", "Mb", "mb", None]}))
    assert x.argmax(axis=1).tolist() == [0, 0, 1, 2, 3, 3]


@pytest.mark.filterwarnings("error::labelproof.InputWarning")
@pytest.mark.parametrize(
    ("source", "plain", "better"),
    [
        (SOURCES["text"], "tfidf", "all-MiniLM-L6-v2"),
        ((np.zeros((2, 32, 32, 3), np.uint8),), "pixels", "dinov2-small"),
    ],
)
def test_one_line_names_a_pretrained_encoder_unless_the_user_chose(source, plain, better):
    data = read_dataset(*source)
    with pytest.warns(InputWarning, match=better) as notes:
        fit_encoder(data)
    assert len(notes) == 1
    fit_encoder(data, plain)
