"""Wrong labels found, accuracy, and errors among accepted rows, with and without spot checks.

    python benchmarks/label_quality.py SUITE... --data DATA --results FILE [--side NAME]
    python benchmarks/label_quality.py --results FILE

The first form adds each run that FILE lacks, and the second prints the means. It calls only public
names, so another release can run under its own --side, with its src folder on PYTHONPATH. The side
`cleanlab` runs the peer. True labels score the runs and play the reviewer.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import peer_cleanlab as peer
from sklearn.metrics import average_precision_score, f1_score, precision_score
from tasks import MANY, NOISE, REAL, TABLES, UNSEEN, load_task

import labelproof

KEY = ["suite", "name", "noise", "checks", "seed", "side"]
SURE = 0.99


def spot_checks(task, seed, count):
    """A table of corrections, and its rows. Each seed has a random order of its own."""
    order = np.random.default_rng(seed).permutation(len(task.y)) + 1
    corrected = pd.Series(task.true, dtype="Int64").where(order <= count)
    table = pd.DataFrame({"row": range(len(order)), "spot_check": order, "corrected": corrected})
    return table if count else None, order <= count


def detection(wrong, doubt, suspect):
    found = {"flagged": suspect.mean()}
    if wrong.any():
        found |= {"ap": average_precision_score(wrong, doubt), "f1": f1_score(wrong, suspect)}
        found |= {"recall": suspect[wrong].mean(), "precision": precision_score(wrong, suspect)}
    return found


def check(task, checks, seed):
    """Detection is scored on the rows that were not checked."""
    corrections, checked = spot_checks(task, seed, checks)
    started = time.process_time()
    found = labelproof.check(task.x, task.y, seed=seed, corrections=corrections, **task.options)
    seconds, rest = time.process_time() - started, found.labels.sort_values("row")[~checked]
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


def train(task, checks, seed, **options):
    corrections = spot_checks(task, seed, checks)[0]
    options |= task.options | {"seed": seed, "rehearsal": False, "corrections": corrections}
    started = time.process_time()
    run = labelproof.train(task.x, task.y, **options)
    seconds, predicted = time.process_time() - started, run.predict(task.x_test)
    wrong, accepted = predicted["label"] != task.y_test, predicted["decision"] == "accept"
    return {
        "accuracy": 1 - wrong.mean(),
        "seconds": seconds,
        "accepted": accepted.mean(),
        "accepted_wrong": (accepted & wrong).mean(),
    }


def peer_check(task, checks, seed):
    """cleanlab is credited on each measure with the better of its models."""
    runs = [peer.cleanlab_check(task, base, seed) for base in peer.bases(task)]
    both = pd.DataFrame([detection(task.wrong, *run) for run in runs])
    return both.max().to_dict() | {"flagged": both["flagged"].min()}


def peer_train(task, checks, seed):
    """With checks, logistic regression on the checked rows alone. With none, `CleanLearning`."""
    if checks:
        return {"accuracy": peer.checked_rows_alone(task, spot_checks(task, seed, checks)[1])}
    return {"accuracy": max(peer.clean_learning(task, base, seed) for base in peer.bases(task))}


def trusted(task, checks, seed):
    return train(task, checks, seed, trust_labels=True)


# Each suite's run, the peer's, the sets, the kinds of noise, and the numbers of spot checks.
SUITES = {
    "check-tables": (check, peer_check, TABLES, NOISE, [0]),
    "check-real": (check, peer_check, REAL, ["own"], [0, 200]),
    "check-many": (check, peer_check, MANY, ["own"], [0]),
    "train-tables": (train, peer_train, TABLES, NOISE, [0]),
    "train-real": (train, peer_train, REAL, ["own"], [0, 200, 300]),
    "train-trusted": (trusted, None, TABLES, ["clean"], [0]),
}


def measure(args):
    done = {tuple(row[key] for key in KEY) for row in read(args.results)}
    for suite in args.suites:
        ours, theirs, names, noises, counts = SUITES[suite]
        run = theirs if args.side == "cleanlab" else ours
        for seed in range(args.seeds):
            for name in [name for name in names if name in (args.sets or names)]:
                for noise, checks in [(a, b) for a in noises for b in args.checks or counts]:
                    if (key := (suite, name, noise, checks, seed, args.side)) not in done:
                        figures = run(load_task(args.data, name, noise, seed), checks, seed)
                        row = dict(zip(KEY, key, strict=True))
                        row |= {measure: float(value) for measure, value in figures.items()}
                        with args.results.open("a") as file:
                            print(json.dumps(row), file=file)


def read(path):
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def show(results):
    for suite, table in pd.DataFrame(read(results)).groupby("suite"):
        table = table.drop(columns=["suite", "seed"]).dropna(axis=1, how="all")
        by_set = table.assign(unseen=table["name"].isin(UNSEEN))
        by_set = by_set.groupby(["noise", "checks", "unseen", "name", "side"]).mean()
        for means in by_set, by_set.groupby(["noise", "checks", "side"]).mean():
            print(suite, means.to_string(float_format="%.3f"), sep="\n", end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=", ".join(SUITES))
    parser.add_argument("--data")
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--side", default="labelproof")
    parser.add_argument("--sets", nargs="*")
    parser.add_argument("--checks", nargs="*", type=int)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    measure(arguments) if arguments.suites else show(arguments.results)
