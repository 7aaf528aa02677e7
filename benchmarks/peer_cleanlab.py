"""cleanlab on a task, with the same encoded features as labelproof has."""

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

from labelproof.features.fit import fit_encoder
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset
from labelproof.io.schema import Schema


def encoded(task):
    rows = read_dataset(task.x, Columns.of(**task.options))
    encoder = fit_encoder(rows)
    return encoder(rows), encoder(read_dataset(task.x_test, like=Schema.of(rows)))


def tuned_logistic(x, y):
    """With the penalty that best predicts a fifth of the given labels."""
    rows = np.random.default_rng(0).permutation(len(y))[:10_000]
    held, kept = np.split(rows, [len(rows) // 5])
    held = held[np.isin(y[held], y[kept])]

    def loss(model):
        fitted = clone(model).fit(x[kept], y[kept])
        return log_loss(y[held], fitted.predict_proba(x[held]), labels=fitted.classes_)

    return min((LogisticRegression(C=c, max_iter=1000) for c in (0.001, 0.01, 0.1, 1)), key=loss)


def boosting(y, seed):
    # scikit-learn's early stopping cannot split a class of a single row.
    stops = bool(np.unique(y, return_counts=True)[1].min() > 5)
    return HistGradientBoostingClassifier(
        early_stopping=stops,
        max_iter=100 if stops else 40,
        l2_regularization=1.0,
        random_state=seed,
    )


def held_out_probs(model, x, y, seed):
    probs = np.zeros((len(y), y.max() + 1))
    for inside, outside in KFold(5, shuffle=True, random_state=seed).split(x):
        member = clone(model).fit(x[inside], y[inside])
        probs[np.ix_(outside, member.classes_)] = member.predict_proba(x[outside])
    return probs


def _cross_validated(task, base, seed):
    (x, x_test), (present, y) = encoded(task), np.unique(task.y, return_inverse=True)
    model = tuned_logistic(x, y) if base == "logistic" else boosting(y, seed)
    return model, x, y, held_out_probs(model, x, y, seed), x_test, present


def cleanlab_check(task, base, seed):
    """Its doubt in each label, and its flags."""
    _, _, y, probs, _, _ = _cross_validated(task, base, seed)
    return -get_label_quality_scores(y, probs), find_label_issues(y, probs, n_jobs=1)


def clean_learning(task, base, seed):
    """The test accuracy of `CleanLearning`."""
    model, x, y, probs, x_test, present = _cross_validated(task, base, seed)
    if base == "boosting":
        model = boosting(y[~find_label_issues(y, probs, n_jobs=1)], seed)
    peer = CleanLearning(model, seed=seed, find_label_issues_kwargs={"n_jobs": 1})
    return np.mean(present[peer.fit(x, y, pred_probs=probs).predict(x_test)] == task.y_test)


def checked_rows_alone(task, checked):
    """The test accuracy of logistic regression on the checked rows, at its best penalty there."""
    x, x_test = encoded(task)
    models = (LogisticRegression(C=c, max_iter=1000) for c in (0.01, 0.1, 1))
    return max(m.fit(x[checked], task.true[checked]).score(x_test, task.y_test) for m in models)


def bases(task):
    """Boosting is for tables. On dense vectors it takes hours, and loses to a linear model."""
    is_table = isinstance(task.x, pd.DataFrame) and not task.options
    return ["logistic", "boosting"][: 1 + is_table]
