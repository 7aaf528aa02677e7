"""CPU seconds of predicting, reading, embedding, auditing and choosing rows."""

from tempfile import NamedTemporaryFile, TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import labelproof
from benchmarks.tasks import read_set, read_table
from benchmarks.trial import timed
from labelproof._util.cache import without_caching
from labelproof.features.fit import fit_encoder
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset

BLOCK = 10_000  # The CSV file repeats these rows, so that making it sets no peak of memory.


def _column_transformer():
    numbers = StandardScaler(), make_column_selector(dtype_include="number")
    indicators = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(numbers, remainder=indicators)


def predict(trial):
    """The median call of a model that learnt 10,000 rows. The condition is the number of rows."""
    x, count = read_table(trial.data, trial.set), int(trial.condition)
    y = x.pop("label")
    if trial.method == "labelproof":
        call = labelproof.train(x[:10_000], y[:10_000], rehearsal=False).model.predict
    else:
        peer = make_pipeline(_column_transformer(), HistGradientBoostingClassifier(random_state=0))
        call = peer.fit(x[:10_000], y[:10_000]).predict_proba
    rows = x.sample(count, replace=True, random_state=0)
    return {"seconds": np.median([timed(call, rows)[1] for _ in range(200 if count == 1 else 1)])}


def read(trial):
    """Read and encode a CSV file of 45 numeric columns, 5 with gaps, and 5 of categories."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(BLOCK, 45)).round(5)).add_prefix("x")
    table.iloc[::17, :5] = np.nan
    table[[*"abcde", "label"]] = rng.choice(["red", "green", "blue", "grey"], (BLOCK, 6))
    header, block = table.to_csv(index=False).split("\n", 1)

    def run(path):
        if trial.method == "labelproof":
            rows = read_dataset(path, Columns(label="label"))
            return fit_encoder(rows)(rows)
        return _column_transformer().fit_transform(pd.read_csv(path).drop(columns="label"))

    for blocks in 1, int(trial.set) // BLOCK:  # the first turn does the imports
        with NamedTemporaryFile("w", suffix=".csv") as file:
            print(header + "\n", *[block] * blocks, sep="", end="", file=file, flush=True)
            seconds = timed(run, file.name)[1]
    return {"seconds": seconds}


def embed(trial):
    """The seconds for a row, once the model is loaded. The method is its precision."""
    if trial.set == "cifar10":
        rows = read_dataset(np.load(trial.data / "arrays/cifar10_test.npz")["x"][:64])
        name = f"dinov2-small:{trial.method}@168"
    else:
        rows = read_dataset(
            read_set(trial.data, trial.set)[["text"]][:512], Columns.of(text="text")
        )
        name = f"all-MiniLM-L6-v2:{trial.method}"
    with without_caching():
        encoder = fit_encoder(first := rows.take(np.arange(2)), name, device="cpu")
        encoder(first)
        return {"seconds": timed(encoder, rows)[1] / len(rows)}


def audit(trial):
    """Logits of 100 classes, with the intervals and the report. Six tenths are test rows."""
    rng, sets = np.random.default_rng(0), {}
    for name, share, lead in ("test", 0.6, 5), ("near", 0.2, 2), ("far", 0.2, 0):
        logits = rng.standard_normal((round(int(trial.set) * share), 100), np.float32)
        y = rng.integers(100, size=len(logits))
        logits[np.arange(len(y)), y] += lead * rng.random(len(y)) + lead / 2
        sets[name] = {"logits": logits, "y": y}
    with TemporaryDirectory() as folder:
        return {"seconds": timed(labelproof.audit, **sets, out=folder)[1]}


def next_rows(trial):
    """Choose 100 rows of a table of 50 columns and 5 classes, in which 1,000 have labels."""
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=int(trial.set))
    x = rng.standard_normal((len(y), 50), np.float32) + 2 * np.eye(5, 50, dtype=np.float32)[y]
    table = pd.DataFrame(x).add_prefix("x").assign(label=pd.Series(y[:1000], dtype="Int64"))
    return {"seconds": timed(labelproof.next_rows, table, 100, label="label")[1]}
