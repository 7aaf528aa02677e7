"""Query strategies against random picking, and the speed of the study's logistic solver.

These sets judge the default strategy, so choose its constants on others.
"""

from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

import labelproof
from benchmarks.tasks import read_table
from benchmarks.trial import timed
from labelproof.active.round import strategies

ROWS, SEEDS, CIFAR_SEEDS = 2500, 50, 20


@strategies.register("TypiClust")
class TypiClust:
    needs_model = True

    def __call__(self, state, n):
        from skactiveml import pool

        y = np.full(len(state.x), np.nan)
        y[state.labelled] = state.y
        peer = pool.TypiClust(random_state=int(state.rng.integers(2**31)))
        return np.asarray(peer.query(state.x, y, batch_size=n)), np.zeros(n)


def load(folder, name):
    """A sample of a set's inputs and labels. CIFAR-10N Worst also has its true labels."""
    if name == "breast_cancer":
        parts = load_breast_cancer(return_X_y=True)
    elif name.startswith("cifar"):
        file = np.load(folder / "emb/cifar10n_worst.npz")
        parts = file["x"], *([] if name == "cifar10" else [file["y"]]), file["y_true"]
    else:
        table = read_table(folder, name)
        parts = table.drop(columns="label"), table["label"].to_numpy()
    rows = np.random.default_rng(0).permutation(len(parts[1]))[:ROWS]
    return tuple(part.take(rows, axis=0) for part in parts)


@cache
def _study(folder, name, strategy):
    cifar, data = name.startswith("cifar"), load(folder, name)
    options = {"seeds": CIFAR_SEEDS if cifar else SEEDS, "choices": {"trees": 50}, "workers": 1}
    options |= {"batch": 20 if cifar or name == "adult" else 10, "rates": [0.3 * (len(data) == 2)]}
    with TemporaryDirectory() as scratch:
        if cifar:
            arrays = dict(zip(["x", "y", "y_true"], data, strict=False))
            np.savez(data := f"{scratch}/{name}.npz", **arrays)
        return labelproof.study(data, strategies=[strategy], **options).tables


def gain(trial):
    """The gain over random picking, or for a second opinion over the same strategy without it."""
    tables = _study(trial.data, trial.set, trial.method)
    table = tables["second_opinions" if "+" in trial.method else "comparisons"]
    row = table.set_index(["strategy", "noise"]).loc[trial.method, trial.condition]
    return {"points": 100 * row["mean"], "half_interval": 50 * (row["high"] - row["low"])}


def refit_loop(x, y):
    """Margin sampling from 20 to 120 labels, choosing C anew after every five."""
    rows = np.r_[np.flatnonzero(y == y[0])[:10], np.flatnonzero(y != y[0])[:10]]
    model, grid = LogisticRegression(solver="liblinear"), {"C": np.logspace(-2, 2, 5)}
    for _ in range(21):
        search = GridSearchCV(model, grid, scoring="balanced_accuracy", cv=3).fit(x[rows], y[rows])
        gap = np.abs(search.decision_function(x))
        gap[rows] = np.inf
        rows = np.append(rows, np.argpartition(gap, 5)[:5])


def solver(trial):
    """CPU seconds a trial. labelproof's are a whole study's, over its trials of both strategies."""
    x, y = load(trial.data, trial.set)
    if trial.method != "labelproof":
        return {"seconds": timed(refit_loop, scale(x), y)[1]}
    options = {"strategies": ["margin"], "rates": [0], "workers": 1}
    labelproof.study((x, y), seeds=2, **options)  # loads the compiled solver
    return {"seconds": timed(labelproof.study, (x, y), seeds=SEEDS, **options)[1] / (2 * SEEDS)}
