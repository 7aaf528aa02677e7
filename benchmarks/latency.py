"""Wall time from a key press to the review page's next row, with refits running."""

import shutil
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from scipy.special import softmax

import labelproof
from benchmarks.review import play

ROWS, ANSWERS, PAUSE = 100_000, 60, 0.25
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


def key_press(trial):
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
                page.wait_for_selector(".card")
                page.evaluate(CLOCK)
                for _ in range(ANSWERS):
                    time.sleep(PAUSE)
                    page.keyboard.press("Enter" if page.locator("#accept").count() else "-")
                    laps.append(page.evaluate("lap"))
            finally:
                server.terminate()
    return {"median_ms": np.median(laps), "p95_ms": np.percentile(laps, 95)}
