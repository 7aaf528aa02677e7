"""`auto` against cleanlab's CleanLearning, on the same rows and the same encoded features.

    python benchmarks/versus_cleanlab.py DATA --cache FOLDER

cleanlab gets logistic regression with a tuned penalty and boosting, and is credited on each task
and measure with the better of the two. A rerun continues from the cache.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, log_loss
from tasks import load_task

from labelproof.encoders.fit import fit_encoder
from labelproof.jobs.cells import Cell
from labelproof.jobs.grid import Grid
from labelproof.model.fit import fit_model
from labelproof.model.settings import Settings

TABLE_NOISE = ["none", "sym-exclusive:0.2", "sym-exclusive:0.4", "asym:0.3"]
TEXT_NOISE = ["sym-exclusive:0.2"]
# Defaults were chosen on the first half, with other seeds and splits. See docs/results/training.md.
HALVES = {
    "development": dict.fromkeys(["banknote", "magic", "letter"], TABLE_NOISE)
    | {"cifar10n-aggregate": ["none"], "cifar10n-worst": ["none"], "reuters": TEXT_NOISE},
    "held out": dict.fromkeys(["wdbc", "adult"], TABLE_NOISE)
    | {"cifar100n": ["none"], "newsgroups": TEXT_NOISE},
}
PILOT_ROWS = 2000


def figures(task, predicted, p_wrong, suspect):
    errors = task.wrong.any()
    return {
        "accuracy": float(np.mean(predicted == task.test.y)),
        "ap": average_precision_score(task.wrong, p_wrong) if errors else None,
        "f1": f1_score(task.wrong, suspect) if errors else None,
        "flagged": float(np.mean(suspect)),
        "true_rate": float(task.wrong.mean()),
    }


def labelproof_cell(folder, name, noise, seed):
    task = load_task(Path(folder), name, noise, seed)
    fitted = fit_model(task.train, Settings(seed=seed))
    outputs, labels = fitted.model.outputs(task.test), fitted.labels
    predicted, decided = outputs.logits.argmax(axis=1), fitted.model.decide(outputs)
    accepted = decided == "accept"
    return figures(task, predicted, labels.p_wrong, labels.suspect) | {
        "estimated_rate": float(labels.p_wrong.mean()),
        "accepted": float(accepted.mean()),
        "accepted_error": float(
            (accepted & (predicted != task.test.y)).sum() / max(1, accepted.sum())
        ),
    }


def tuned_logistic(x, y):
    """With the penalty that best predicts a fifth of the given labels."""
    rows = np.random.default_rng(0).permutation(len(y))[:10_000]
    held, kept = np.split(rows, [len(rows) // 5])

    def loss(model):
        fitted = clone(model).fit(x[kept], y[kept])
        return log_loss(y[held], fitted.predict_proba(x[held]), labels=fitted.classes_)

    return min((LogisticRegression(C=c, max_iter=1000) for c in (0.001, 0.01, 0.1, 1)), key=loss)


def peer_inputs(folder, name, noise, seed):
    task = load_task(Path(folder), name, noise, seed)
    encoder = fit_encoder(task.train)
    return task, encoder(task.train), encoder(task.test)


def cleanlab_cell(folder, name, noise, seed, base):
    task, x, x_test = peer_inputs(folder, name, noise, seed)
    y = task.train.y
    boosting = HistGradientBoostingClassifier(early_stopping=True, random_state=seed)
    model = tuned_logistic(x, y) if base == "logistic" else boosting
    options = {"n_jobs": 1}
    peer = CleanLearning(clone(model), seed=seed, find_label_issues_kwargs=options).fit(x, y)
    issues = peer.get_label_issues()
    result = figures(task, peer.predict(x_test), -issues["label_quality"], issues["is_label_issue"])
    if not task.wrong.any():
        result["plain"] = model.fit(x, y).score(x_test, task.test.y)
    return result


def pilot_cell(folder, name, noise):
    """Boosting on dense vectors takes hours in full, so it must first win on a sample."""
    task, x, x_test = peer_inputs(folder, name, noise, 0)
    rows = np.random.default_rng(0).permutation(len(x))[:PILOT_ROWS]
    x, y = x[rows], task.train.y[rows]
    boosting = HistGradientBoostingClassifier(
        early_stopping=True, validation_fraction=None, max_iter=30, max_bins=32, random_state=0
    )
    models = {"logistic": LogisticRegression(C=0.01, max_iter=1000), "boosting": boosting}
    return {base: model.fit(x, y).score(x_test, task.test.y) for base, model in models.items()}


def measure(grid, folder, seeds):
    def run(work, **settings):
        (outcome,) = grid.run([Cell(work, {"folder": folder} | settings)], work.__name__)
        if outcome.error:
            raise RuntimeError(outcome.trace)
        return outcome.result | {"seconds": outcome.seconds}

    tasks = [(h, n, z) for h, sets in HALVES.items() for n, noises in sets.items() for z in noises]
    for seed in range(seeds):
        for half, name, noise in tasks:
            task, bases = {"name": name, "noise": noise}, ["logistic", "boosting"]
            if HALVES[half][name] is not TABLE_NOISE:
                pilot = run(pilot_cell, **task)
                bases = bases[: 1 + (pilot["boosting"] > pilot["logistic"])]
            key = {"half": half, **task, "seed": seed}
            yield key | {"by": "labelproof"} | run(labelproof_cell, **task, seed=seed)
            for base in bases:
                yield key | {"by": base} | run(cleanlab_cell, **task, seed=seed, base=base)


def summarise(rows):
    tasks = ["half", "name", "noise"]
    means = rows.drop(columns="seed").groupby([*tasks, "by"], sort=False).mean()
    ours = means.xs("labelproof", level="by").drop(columns="plain")
    peers = means.drop("labelproof", level="by").groupby(tasks, sort=False)
    peer = peers[["accuracy", "ap", "f1", "plain"]].max().join(peers["flagged"].min())
    table = ours.join(peer.add_prefix("peer_"))
    print(table.to_string(float_format="%.4f"))
    print(table.groupby("half")[["accuracy", "peer_accuracy", "ap", "peer_ap"]].mean())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with Grid(args.cache, workers=0) as grid:
        summarise(pd.DataFrame(measure(grid, args.data, args.seeds)))
