"""The review page: errors found in 500 answers, with the true labels playing the reviewer."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import normalize, scale

import labelproof
from benchmarks.tasks import load_task
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.session.queue import View
from labelproof.review.session.session import Answer, Session

ANSWERS, REFIT_EVERY = 500, 10


def cleanlab_rankings(x, given):
    """One for each model that suits the data."""
    logistic = LogisticRegression(max_iter=300)
    if isinstance(x, np.ndarray):
        models = [(logistic, normalize(x)), (logistic, scale(x))]
    elif "text" in x:
        words = TfidfVectorizer(sublinear_tf=True).fit_transform(x["text"])
        models = [(LogisticRegression(C=c, max_iter=300), words) for c in (1, 10)]
    else:
        models = [(logistic, scale(x)), (HistGradientBoostingClassifier(max_iter=50), x)]
    y = np.unique(given, return_inverse=True)[1]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for model, features in models:
        probs = cross_val_predict(model, features, y, cv=folds, method="predict_proba")
        yield np.argsort(get_label_quality_scores(y, probs), kind="stable")


def play(folder, true, answers):
    """Answer the page's queue. Returns the first spot checks, and the rows that follow them."""
    session, rows = Session(ReviewPaths.required(Path(folder)), background=False), []
    first = len(session.queue().spots.first)
    for turn in range(-first, answers):
        if turn >= 0 and turn % REFIT_EVERY == 0:
            session.refit()
        rows.append(int(session.queue().rows(View())[0]))
        session.answer([Answer(rows[-1], "label", str(true[rows[-1]]))], copies=False)
    return np.split(rows, [first])


@cache
def _reviewed(data, name):
    task = load_task(data, name)
    with TemporaryDirectory() as folder:
        checked = labelproof.check(task.x, task.y, out=folder, **task.options)
        return task, checked.labels["row"].to_numpy(), *play(folder, task.true, ANSWERS)


def found(trial):
    """Errors found after the first spot checks. cleanlab's better ranking counts, in hindsight."""
    task, first_ranking, spots, queue = _reviewed(trial.data, trial.set)
    own = {"queue": [queue], "first ranking": [first_ranking]}
    rankings = own.get(trial.method) or cleanlab_rankings(task.x, task.y)
    errors = max(task.wrong[rows[~np.isin(rows, spots)][:ANSWERS]].sum() for rows in rankings)
    return {"found": errors, "errors": task.wrong.sum() - task.wrong[spots].sum()}
