"""CPU seconds of `check`, beside cleanlab with its cross-validation.

Neither side writes a file, and imports and making the input are not counted. cleanlab gets
five-fold probabilities from scikit-learn's defaults: boosting on tables, and logistic regression on
TF-IDF or embeddings.
"""

import lightgbm  # noqa: F401  `check` would import it on the clock.
import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import labelproof
from benchmarks.tasks import load_task
from benchmarks.trial import timed

ROWS, MANY_ROWS = 5000, 1_000_000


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


def check(trial):
    run = labelproof.check if trial.method == "labelproof" else peer
    return {"seconds": timed(run, **inputs(trial.data, trial.set))[1]}
