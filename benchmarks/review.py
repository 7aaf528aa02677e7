"""The review page's yield of errors and its latency, with the true labels playing the reviewer."""

import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from playwright.sync_api import sync_playwright
from scipy.special import softmax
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
ROWS, KEY_PRESSES, PAUSE = 100_000, 60, 0.25
CLASSES = {"images": 10, "texts": 100, "table": 10}
# The page's own clock: from the key's event to the first frame with the next row and its image.
CLOCK = """() => addEventListener("keydown", ({timeStamp}) => {
  window.lap = new Promise(done => new MutationObserver(async (_, watcher) => {
    watcher.disconnect();
    const image = document.querySelector(".picture img");
    if (image && !image.complete) await new Promise(go => image.addEventListener("load", go));
    requestAnimationFrame(() => done(performance.now() - timeStamp));
  }).observe(document.getElementById("stage"), {childList: true}));
}, true)"""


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


def write_run(folder, kind):
    """Check made-up rows, and answer the first spot checks."""
    random, k = np.random.default_rng(0), CLASSES[kind]
    true = random.integers(k, size=ROWS)
    y = np.where(random.random(ROWS) < 0.2, random.integers(k, size=ROWS), true)
    vectors = random.standard_normal((ROWS, 128), np.float32) + 3 * np.eye(k, 128, dtype="f")[true]
    if kind == "images":
        x = random.integers(256, size=(ROWS, 32, 32, 3), dtype=np.uint8)
    elif kind == "texts":
        x = pd.DataFrame(
            {"text": [" ".join(map(str, row)) for row in (99 * vectors[:, :40]).round()]}
        )
    else:
        x = pd.DataFrame(vectors[:, :30]).add_prefix("column ")
    probs = softmax(2 * vectors[:, :k], axis=1)
    labelproof.check(x, y, probs=probs, text=["text"] * (kind == "texts"), out=folder)
    play(folder, true, answers=0)


def latency(trial):
    """Wall time from a key press to the next row in Chromium, with refits running."""
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_run(folder, trial.set)
        page, laps = (
            playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(),
            [],
        )
        command = [sys.executable, "-m", "labelproof", "review", folder, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stdout.readline().strip())
                page.wait_for_selector("#stage .detail")
                page.evaluate(CLOCK)
                for _ in range(KEY_PRESSES):
                    time.sleep(PAUSE)
                    page.keyboard.press("Enter" if page.locator("#accept").count() else "-")
                    laps.append(page.evaluate("lap"))
            finally:
                server.terminate()
    return {"median_ms": np.median(laps), "p95_ms": np.percentile(laps, 95)}
