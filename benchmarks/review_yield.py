"""Errors found in 500 answers after the spot checks, with the truth playing the reviewer.

    python benchmarks/review_yield.py DATA [--sets NAME ...] [--keep FOLDER]

The queue is the page's own. It is set against going down labelproof's first ranking, and down
cleanlab's, both without the rows that the spot checks took. A copy costs an answer of its own.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import normalize, scale
from tasks import EARLIER, load_task

import labelproof
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.session.queue import View
from labelproof.review.session.session import Answer, Session

ANSWERS, REFIT_EVERY = 500, 10
SETS = [*EARLIER, "youtube_rules", "semeval_llm"]


def cleanlab_orders(x, given):
    """One for each model that suits the data. The one that finds most is taken, in hindsight."""
    logistic = LogisticRegression(max_iter=300)
    if isinstance(x, np.ndarray):
        models = [(logistic, normalize(x)), (logistic, scale(x))]
    elif "text" in x:
        words = TfidfVectorizer(sublinear_tf=True).fit_transform(x["text"])
        models = [(LogisticRegression(C=c, max_iter=300), words) for c in (1, 10)]
    else:
        models = [(logistic, scale(x)), (HistGradientBoostingClassifier(max_iter=50), x)]
    y, folds = (
        np.unique(given, return_inverse=True)[1],
        StratifiedKFold(5, shuffle=True, random_state=0),
    )
    probs = (
        cross_val_predict(model, on, y, cv=folds, method="predict_proba") for model, on in models
    )
    return np.array([np.argsort(get_label_quality_scores(y, p), kind="stable") for p in probs])


def play(folder, true):
    """The spot checks that come first, the rows that follow, and the first ranking."""
    place = ReviewPaths.required(folder)
    place.answers.unlink(missing_ok=True)
    session = Session(place, background=False)
    queue, rows = session.queue(), []
    for turn in range(-len(queue.spots.first), ANSWERS):
        if turn >= 0 and turn % REFIT_EVERY == 0:
            session.refit()
        rows.append(int(session.queue().rows(View())[0]))
        session.answer([Answer(rows[-1], "label", str(true[rows[-1]]))], copies=False)
    later = session.queue().spots.done - len(queue.spots.first)
    return (
        *np.split(rows, [len(queue.spots.first)]),
        pd.read_csv(place.table)["row"].to_numpy(),
        later,
    )


def measure(name, data, folder):
    task = load_task(data, name)
    x, given, true = task.x, task.y, task.true
    if not (peer := folder / "cleanlab.npy").exists():
        labelproof.check(x, given, out=folder, **task.options)
        np.save(peer, cleanlab_orders(x, given))
    wrong = given != true
    spots, rows, first, later = play(folder, true)

    def down(order):
        return int(wrong[order[~np.isin(order, spots)][:ANSWERS]].sum())

    return {
        "set": name,
        "errors left": int(wrong.sum() - wrong[spots].sum()),
        "cleanlab": max(map(down, np.load(peer))),
        "first ranking": down(first),
        "queue": int(wrong[rows].sum()),
        "later spot checks": later,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    parser.add_argument("--keep", type=Path, help="Keep the checks here, and use them again.")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        folder = given.keep or Path(temporary)
        table = pd.DataFrame(measure(n, given.data, folder / n) for n in given.sets)
    gains = {
        f"over {base}": table["queue"] / table[base] - 1 for base in ("cleanlab", "first ranking")
    }
    print(table.assign(**gains).to_string(index=False, float_format="{:+.1%}".format))
    print(f"Mean gain over cleanlab: {gains['over cleanlab'].mean():+.1%}")


if __name__ == "__main__":
    main()
