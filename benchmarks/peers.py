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

from benchmarks.labels import detection
from labelproof.features.fit import fit_encoder
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset
from labelproof.io.schema import Schema


def encoded(x, *others, encoder=None, **options):
    """The vectors of `x`, and of other rows under the encoder that was fitted to it."""
    rows = read_dataset(x, Columns.of(**options))
    fitted, schema = fit_encoder(rows, encoder), Schema.of(rows)
    return fitted(rows), *(fitted(read_dataset(one, like=schema)) for one in others)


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


def base_model(base, x, y, seed):
    return tuned_logistic(x, y) if base == "logistic" else boosting(y, seed)


def held_out_probs(model, x, y, seed):
    probs = np.zeros((len(y), y.max() + 1))
    for inside, outside in KFold(5, shuffle=True, random_state=seed).split(x):
        member = clone(model).fit(x[inside], y[inside])
        probs[np.ix_(outside, member.classes_)] = member.predict_proba(x[outside])
    return probs


def _cross_validated(task, x, seed):
    """Each base model that suits the task, with class numbers and their held-out probabilities.

    Boosting is for tables. On dense vectors it takes hours, and loses to a linear model.
    """
    y = np.unique(task.y, return_inverse=True)[1]
    is_table = isinstance(task.x, pd.DataFrame) and not task.options
    for base in ["logistic", "boosting"][: 1 + is_table]:
        model = base_model(base, x, y, seed)
        yield model, y, held_out_probs(model, x, y, seed)


def cleanlab_detection(task, seed):
    """cleanlab is credited on each measure with the better of its models."""
    runs = pd.DataFrame(
        detection(task.wrong, -get_label_quality_scores(y, p), find_label_issues(y, p, n_jobs=1))
        for _, y, p in _cross_validated(task, encoded(task.x, **task.options)[0], seed)
    )
    return runs.max().to_dict() | {"flagged": runs["flagged"].min()}


def peer_accuracy(task, checked, seed):
    """The best accuracy of `CleanLearning`, or of logistic regression on checked rows alone."""
    (x, x_test), accuracies = encoded(task.x, task.x_test, **task.options), []
    if checked.any():
        models = (LogisticRegression(C=c, max_iter=1000) for c in (0.01, 0.1, 1))
        return max(m.fit(x[checked], task.true[checked]).score(x_test, task.y_test) for m in models)
    for model, y, probs in _cross_validated(task, x, seed):
        if isinstance(model, HistGradientBoostingClassifier):
            model = boosting(y[~find_label_issues(y, probs, n_jobs=1)], seed)
        peer = CleanLearning(model, seed=seed, find_label_issues_kwargs={"n_jobs": 1})
        predicted = np.unique(task.y)[peer.fit(x, y, pred_probs=probs).predict(x_test)]
        accuracies.append(np.mean(predicted == task.y_test))
    return max(accuracies)
