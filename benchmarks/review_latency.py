"""From a key press to the next row on the screen, on 100,000 rows, with refits running.

    python benchmarks/review_latency.py [--rows N] [--answers N]

It starts `labelproof review` on made-up runs and presses keys in Chromium, four a second. The clock
is the page's own: from the key's event to the first frame after the next row, and its image, are
there. That is wall time, so a run of 1,000 rows is timed beside each to show the machine's floor.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from scipy.special import softmax

from labelproof.io.dataset import Columns, Dataset
from labelproof.io.tables.dialect import GUESSED
from labelproof.labels.annotations import Annotations
from labelproof.labels.sketch import sketch
from labelproof.review.reading import Reading
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.server import calls
from labelproof.review.session.queue import View
from labelproof.review.session.session import Answer, Session

KINDS = {"images": 10, "texts": 100, "table": 10}  # and their classes
PAUSE, SAMPLE = 0.25, 20

CLOCK = """() => addEventListener("keydown", ({timeStamp}) => {
  window.lap = new Promise(done => new MutationObserver(async (_, watcher) => {
    watcher.disconnect();
    const image = document.querySelector(".picture img");
    if (image && !image.complete) await new Promise(go => image.addEventListener("load", go));
    requestAnimationFrame(() => done(performance.now() - timeStamp));
  }).observe(document.getElementById("stage"), {childList: true}));
}, true)"""


def made_run(folder, kind, n):
    """Write a run and answer its spot checks. It returns the CPU time of a refit and of a reply."""
    random, k = np.random.default_rng(0), KINDS[kind]
    true = random.integers(k, size=n)
    y = np.where(random.random(n) < 0.2, random.integers(k, size=n), true)
    vectors = random.standard_normal((n, 128), np.float32) + 3 * np.eye(k, 128, dtype="f")[true]
    if kind == "images":
        x = random.integers(256, size=(n, 32, 32, 3), dtype=np.uint8)
    elif kind == "texts":
        x = pd.DataFrame({"text": [f"row {at} " + "some words " * 20 for at in range(n)]})
    else:
        x = pd.DataFrame(vectors[:, :30]).add_prefix("column ")
    columns, classes = Columns(text=("text",) * (kind == "texts")), tuple(f"c{j}" for j in range(k))
    data = Dataset(kind, x, y, classes, np.arange(n), columns=columns)
    posterior = softmax(2 * vectors[:, :k] + 3 * np.eye(k, dtype="f")[y], axis=1)
    folder.mkdir()
    place, found = ReviewPaths.of_run(folder), {"posterior": posterior, "vectors": sketch(vectors)}
    snapshot = Reading(None, data, GUESSED).snapshot(place, data, Annotations.of(data), "", **found)
    snapshot.write(place.snapshot, folder)
    session = Session(place, background=False)
    session.answer([Answer(at, "label", classes[true[at]]) for at in session.queue().spots.first])
    started = time.process_time()
    session.refit()
    refitted = time.process_time()
    for _ in range(SAMPLE):
        position = int(session.queue().rows(View())[0])
        one = {
            "position": position,
            "verdict": "label",
            "label": classes[true[position]],
            "seen": 0,
        }
        json.dumps(calls.answer(session, {"answers": [one], "show": {"view": {}}}))
    return refitted - started, (time.process_time() - refitted) / SAMPLE


def laps(browser, folder, answers):
    words = [sys.executable, "-m", "labelproof", "review", folder, "--no-browser"]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.goto(server.stdout.readline().strip())
            page.wait_for_selector(".card")
            page.evaluate(CLOCK)
            for _ in range(answers):
                time.sleep(PAUSE)
                page.keyboard.press("Enter" if page.locator("#accept").count() else "-")
                yield page.evaluate("lap")
            page.close()
        finally:
            server.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=KINDS)
    parser.add_argument("--answers", type=int, default=100)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for kind in given.kinds:
            for n in given.rows:
                refit, reply = made_run(folder := Path(temporary) / f"{kind}{n}", kind, n)
                times = list(laps(browser, folder, given.answers))
                median, high, most = np.percentile(times, [50, 95, 100])
                print(
                    f"{kind:7}{n:>9,} rows: median {median:.0f} ms, 95% {high:.0f} ms, "
                    f"most {most:.0f} ms. CPU: a reply {1000 * reply:.0f} ms, a refit {refit:.2f} "
                    "s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
