"""CPU seconds and peak memory of `check`, beside cleanlab with its cross-validation.

    python benchmarks/check_speed.py DATA [--sets NAME...]

Each side runs in a new process on one thread, and writes no file. Imports are not counted, and nor
is making the input. cleanlab gets five-fold probabilities from scikit-learn's defaults: boosting on
tables, and logistic regression on TF-IDF or embeddings.
"""

import argparse
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from tasks import load_task
from threadpoolctl import threadpool_limits

ROWS, MANY_ROWS = 5000, 1_000_000
# Made-up tables are KIND-COLUMNS-CLASSES. Trees help on clusters, and not on Gaussians.
SETS = [
    *(f"{kind}-{columns}-10" for columns in (20, 200) for kind in ("gaussians", "clusters")),
    *("clusters-20-2", "clusters-200-2", "gaussians-2000-2", "clusters-2000-2"),
    *("adult", "labelme", "agnews_med", "sentiment", "hausa", "cifar10n_worst", "probabilities"),
]


def made_probabilities(random, classes=100):
    true, probs = random.integers(classes, size=MANY_ROWS), np.empty((MANY_ROWS, classes), "f")
    for rows in np.array_split(np.arange(MANY_ROWS), 100):
        logits = 2 * random.standard_normal((len(rows), classes), np.float32)
        logits[np.arange(len(rows)), true[rows]] += 7
        probs[rows] = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    return probs, true


def made_table(random, kind, columns, classes):
    if kind == "clusters":
        return make_classification(
            ROWS, columns, n_informative=10, n_classes=classes, random_state=0
        )
    true, centres = random.integers(classes, size=ROWS), random.normal(size=(classes, columns))
    return 2 / np.sqrt(columns) * centres[true] + random.normal(size=(ROWS, columns)), true


def inputs(folder, name):
    """The keywords of `check`. A tenth of the made-up labels are drawn again."""
    random = np.random.default_rng(0)
    if name == "probabilities":
        probs, true = made_probabilities(random)
        given = {"probs": probs}
    elif "-" in name:
        kind, *sizes = name.split("-")
        x, true = made_table(random, kind, *map(int, sizes))
        given = {"data": pd.DataFrame(x).add_prefix("f")}
    else:
        task = load_task(folder, name, "10%")
        return {"data": task.x, "y": task.y, **task.options}
    others = random.integers(true.max() + 1, size=len(true))
    return given | {"y": np.where(random.random(len(true)) < 0.1, others, true)}


def peer(y, data=None, text=None, probs=None):
    if probs is None:
        model = LogisticRegression(max_iter=1000)
        if text:
            data = TfidfVectorizer().fit_transform(data[text])
        elif isinstance(data, pd.DataFrame):
            data, model = pd.get_dummies(data), HistGradientBoostingClassifier()
        probs = cross_val_predict(model, data, y, cv=5, method="predict_proba")
    find_label_issues(y, probs, n_jobs=1)


def timed(folder, name, side):
    warnings.simplefilter("ignore")
    import_module("lightgbm")
    run, given = import_module("labelproof").check if side == "ours" else peer, inputs(folder, name)
    with threadpool_limits(1):
        started = time.process_time()
        run(**given)
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--sets", nargs="*", default=SETS)
    args = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in args.sets:
            ours, theirs = (
                pool.submit(timed, args.data, name, s).result() for s in ("ours", "peer")
            )
            both = "{:.1f} s, {:.2f} GB; cleanlab {:.1f} s, {:.2f} GB".format(*ours, *theirs)
            print(f"{name}: {both}; ratio {ours[0] / theirs[0]:.2f}", flush=True)
