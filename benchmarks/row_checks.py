"""Planted near-copies and outliers, found by labelproof and by cleanlab's Datalab.

    python benchmarks/row_checks.py DATA TASKS [SET ...]

It needs cleanlab[datalab]. row_sets.py says what the folders hold.
"""

import argparse
import io
from contextlib import redirect_stdout
from dataclasses import replace

import datasets
import numpy as np
import pandas as pd
import pyarrow
import row_faults as faults
from cleanlab import Datalab
from row_sets import IMAGES, TEXTS, arguments, load
from sklearn.metrics import f1_score

from labelproof.features.fit import fit_encoder
from labelproof.io.dataset import Columns, Dataset
from labelproof.labels.annotations import Annotations
from labelproof.labels.inputs import Inputs
from labelproof.rows.leaks import giveaway_columns
from labelproof.rows.rows import RowChecks

MOST_ROWS, MOST_TO_EMBED = 8_000, 3_000
COPIED, STRANGE = 0.05, 0.01

MINILM, DINO = "all-MiniLM-L6-v2", "dinov2-small@168"

# SET+ENCODER is that set under a pretrained encoder. After "+vectors" the tools get nothing else.
DEVELOPMENT = [
    "adult", "letter", "wdbc", "banknote", "pmlb_car", "pmlb_krkopt", "pmlb_wine_quality_white",
    "pmlb_page_blocks", "banking77", f"banking77+{MINILM}", f"banking77+{MINILM}+vectors", "hausa",
    "cifar10n_worst", f"cifar10n_worst+{DINO}", f"cifar10n_worst+{DINO}+vectors", "mnist",
]  # fmt: skip
UNSEEN = [
    "magic", "pmlb_churn", "pmlb_yeast", "pmlb_credit_g", "agnews_med", "sentiment",
    "cifar100_test",
]  # fmt: skip

Encoded = tuple[Dataset, np.ndarray]


def cases(folders: argparse.Namespace, name: str) -> tuple[list[Encoded], np.ndarray]:
    """The rows untouched, with copies and with outliers; and the rows that were copied."""
    name, encoder, vectors, *_ = [*name.split("+"), None, None]
    rng = np.random.default_rng(0)
    data = load(folders, name)
    order = np.arange(len(data)) if name in IMAGES else rng.permutation(len(data))
    data = data.take(order[: MOST_TO_EMBED if encoder else MOST_ROWS])
    sources = rng.permutation(len(data))[: round(COPIED * len(data))]
    count = round(STRANGE * len(data))
    if name in TEXTS:
        foreign = [text for other in TEXTS if other != name for text in load(folders, other).x.text]
        copies = pd.DataFrame({"text": faults.text_copies(list(data.x.text.iloc[sources]), rng)})
        outliers = pd.DataFrame({"text": faults.text_outliers(foreign, count, rng)})
    elif name in IMAGES:
        others = ["dtd", "cifar10n_worst" if name == "mnist" else "mnist"]
        copies = faults.image_copies(data.x[sources])
        outliers = faults.image_outliers([load(folders, other).x for other in others], count, rng)
    else:
        copies = faults.table_copies(data.x, sources, rng)
        outliers = faults.table_outliers(data.x, count, rng)
    whole = _with_rows(_with_rows(data, copies), outliers)
    if vectors:
        whole = replace(whole, x=fit_encoder(whole, encoder)(whole), columns=Columns())
    plain, planted = np.arange(len(data)), np.arange(len(data), len(whole))
    extras = planted[:0], planted[: len(sources)], planted[len(sources) :]
    sets = [whole.take(np.concatenate([plain, extra])) for extra in extras]
    return [(data, features(data, None if vectors else encoder)) for data in sets], sources


def _with_rows(data: Dataset, x: np.ndarray | pd.DataFrame) -> Dataset:
    x = (
        pd.concat([data.x, x], ignore_index=True)
        if data.kind == "table"
        else np.vstack([data.x, x])
    )
    y = np.concatenate([data.y, np.random.default_rng(0).choice(data.y, len(x) - len(data))])
    return Dataset(data.name, x, y, data.classes, np.arange(len(x)), columns=data.columns)


def features(data: Dataset, encoder: str | None) -> np.ndarray:
    """The vectors that `check` reads."""
    x = fit_encoder(data, encoder)(data)
    return Inputs(Annotations.of(data), len(data.classes), x).vectors


def ours(data: Dataset, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are in a set of copies, and which are outliers."""
    found = RowChecks.of(data).with_outliers(x, 0)
    return np.bincount(found.groups)[found.groups] > 1, found.outlier


def datalab(data: Dataset, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Datalab's two checks, at their defaults."""
    # With no fingerprint, `datasets` pickles the table for one, which fails with some pyarrows.
    rows = datasets.Dataset(pyarrow.table({"row": np.arange(len(x))}), fingerprint="rows")
    with redirect_stdout(io.StringIO()):
        lab = Datalab(rows)
        lab.find_issues(features=x, issue_types={"near_duplicate": {}, "outlier": {}})
    return lab.issues.is_near_duplicate_issue.to_numpy(), lab.issues.is_outlier_issue.to_numpy()


def true_repeats(data: Dataset) -> np.ndarray:
    """Rows that equal another row. Whether those are copies is unknown, so they are not scored."""
    rows = data.x if data.kind == "table" else pd.Series([row.tobytes() for row in data.x])
    return rows.duplicated(keep=False).to_numpy()


def measure(prepared: list[Encoded], sources: np.ndarray, tool) -> dict:
    plain, copied, strange = (tool(data, x) for data, x in prepared)
    untouched = prepared[0][0]
    repeats, count = true_repeats(untouched), len(untouched)
    planted = np.arange(len(copied[0])) >= count
    planted[sources] = True
    scored = planted | ~np.pad(repeats, (0, len(sources)))
    by_class = pd.Series(plain[1]).groupby(untouched.y).agg(["mean", "size"])
    return {
        "copies F1": f1_score(planted[scored], copied[0][scored]),
        "false copies %": 100 * plain[0][~repeats].mean(),
        "repeats marked %": 100 * plain[0][repeats].mean() if repeats.any() else np.nan,
        "outliers F1": f1_score(np.arange(len(strange[1])) >= count, strange[1]),
        "false outliers %": 100 * plain[1].mean(),
        "worst class %": 100 * by_class["mean"][by_class["size"] >= 10].max(),
    }


def main() -> None:
    given = arguments(__doc__, DEVELOPMENT + UNSEEN)
    results = {}
    for name in given.names:
        prepared, sources = cases(given, name)
        for tool in (ours, datalab):
            results[name, tool.__name__] = measure(prepared, sources, tool)
        data = prepared[0][0]
        print(f"{name}: {len(data):,} rows, giveaways {giveaway_columns(data)}", flush=True)
    table = pd.DataFrame(results).T
    print(table.round(2).to_string())
    for title, names in (("Development", DEVELOPMENT), ("Unseen", UNSEEN), ("All", given.names)):
        chosen = table[table.index.get_level_values(0).isin(names)]
        print(f"\n{title}, mean\n{chosen.groupby(level=1).mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
