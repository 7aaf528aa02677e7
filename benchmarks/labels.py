"""Wrong labels found, accuracy, and errors among accepted rows, with and without spot checks.

labelproof's side calls only public names, so it can measure another release on PYTHONPATH. True
labels score the runs and play the reviewer.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score, precision_score

import labelproof
from benchmarks.tasks import load_task
from benchmarks.trial import timed

SURE = 0.99


def prepare(trial):
    """The task, its table of corrections or None, and which rows that checks.

    The condition is a kind of noise, or "N checks". Each seed has a random order of its own.
    """
    count = int(trial.condition.split()[0]) if trial.condition.endswith("checks") else 0
    task = load_task(trial.data, trial.set, trial.condition, trial.seed)
    order = np.random.default_rng(trial.seed).permutation(len(task.y)) + 1
    corrected = pd.Series(task.true, dtype="Int64").where(order <= count)
    table = pd.DataFrame({"row": range(len(order)), "spot_check": order, "corrected": corrected})
    return task, table if count else None, order <= count


def detection(wrong, score, suspect):
    found = {"flagged": suspect.mean()}
    if wrong.any():
        found |= {"ap": average_precision_score(wrong, score), "f1": f1_score(wrong, suspect)}
        found |= {"recall": suspect[wrong].mean(), "precision": precision_score(wrong, suspect)}
    return found


def check(trial):
    """Detection among the unchecked rows. cleanlab takes no checks, and is scored on all."""
    task, corrections, checked = prepare(trial)
    if trial.method == "cleanlab":
        from benchmarks.peers import cleanlab_detection

        return cleanlab_detection(task, trial.seed)
    options = task.options | {"seed": trial.seed, "corrections": corrections}
    found, seconds = timed(labelproof.check, task.x, task.y, **options)
    rest = found.labels.sort_values("row")[~checked]
    wrong, p_wrong = task.wrong[~checked], rest["p_wrong"].to_numpy()
    figures = detection(wrong, p_wrong, rest["suspect"].to_numpy()) | {
        "seconds": seconds,
        "said": p_wrong.mean(),
        "true": wrong.mean(),
        "suggests_given": (rest["suggested"] == rest["given"])[rest["suspect"]].mean(),
        "sure": np.sum(p_wrong > SURE),
        "sure_wrong": np.sum(wrong[p_wrong > SURE]),
    }
    if interval := found.summary["labels"]["noise_interval"]:
        left = wrong.sum() / len(task.y)
        figures |= {"covered": interval[0] <= left <= interval[1], "width": np.ptp(interval)}
    return figures


def train(trial, **options):
    """Test accuracy. The peer is imported late, so that labelproof's side runs without it."""
    task, corrections, checked = prepare(trial)
    if trial.method == "cleanlab":
        from benchmarks.peers import peer_accuracy

        return {"accuracy": peer_accuracy(task, checked, trial.seed)}
    options |= task.options | {"seed": trial.seed, "rehearsal": False, "corrections": corrections}
    run, seconds = timed(labelproof.train, task.x, task.y, **options)
    predicted = run.predict(task.x_test)
    wrong, accepted = predicted["label"] != task.y_test, predicted["decision"] == "accept"
    return {
        "accuracy": 1 - wrong.mean(),
        "seconds": seconds,
        "accepted": accepted.mean(),
        "accepted_wrong": (accepted & wrong).mean(),
    }


def train_trusted(trial):
    return train(trial, trust_labels=True)


def train_encoded(trial):
    """The method names a text encoder."""
    return train(trial, encoder=trial.method)
