"""The strategies of `next` against random and margin, on the UCI tables and CIFAR-10N.

    python benchmarks/next_strategies.py DATA --out DIR [--strategies A,B]

DATA holds uci/ with the Banknote, MAGIC and Adult files, and CIFAR-10 and CIFAR-N in their official
layouts. Only the images drawn are embedded, as in embed_cifar.sh and through the same cache. A
strategy named sk:CLASS is scikit-activeml's, given our model.
Each table is points of area under the learning curve, ± half its 95% interval, and * marks p < 0.05
after Holm's correction over a data set's conditions. These data sets judge the default strategy, so
choose its constants on others.
"""

import argparse
import warnings
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer

from labelproof import InputWarning
from labelproof.active.round import DEFAULT_STRATEGY, Picks, strategies
from labelproof.experiments.jobs.grid import Grid
from labelproof.experiments.study.choices import Choices
from labelproof.experiments.study.design import Design, checked_budgets, checked_plans
from labelproof.experiments.study.experiment import run_design
from labelproof.experiments.study.hypotheses import corrected, tested, verdict
from labelproof.experiments.study.setup import Subject
from labelproof.features.fit import fit_encoder
from labelproof.features.vision import ImageModel
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset

ROWS = 2500
TABLES = {
    "banknote": ("data_banknote_authentication.txt", "5"),
    "magic": ("magic04.data", "11"),
    "adult": ("adult.data", "15"),
}
ROUNDS = {"breast_cancer": 10, "banknote": 10, "magic": 10, "adult": 5}
ROUNDS |= {"cifar10": 5, "cifar10n_worst": 5}
SEEDS = dict.fromkeys(ROUNDS, 50) | {"cifar10": 20, "cifar10n_worst": 20}
MODEL_FREE_PEERS = ("TypiClust", "MaxHerding", "CoreSet")
PEER_OPTIONS = {"ProbabilisticAL": {"metric": "rbf"}}  # It cannot run on our model without one.


def load(name, folder, rows=ROWS):
    if name in TABLES:
        file, label = TABLES[name]
        data = read_dataset(folder / "uci" / file, Columns(label))
    elif name == "breast_cancer":
        data = read_dataset(load_breast_cancer(return_X_y=True))
    else:
        data = read_dataset(f"cifar10n-worst:{folder}")
        data = replace(data, y=data.y_true, y_true=None) if name == "cifar10" else data
    data = data.take(np.random.default_rng(0).permutation(len(data))[:rows])
    if data.kind == "images":
        return replace(data, x=ImageModel.find("dinov2-small", 168, "auto").embed(data))
    return data


class Peer:
    needs_model = True
    last_picks = {}  # noqa: RUF012  A peer that reads no label picks the same under every noise.

    def __init__(self, name):
        self.name = name

    def __call__(self, state, n):
        from skactiveml import pool
        from skactiveml.base import SkactivemlClassifier

        class Fitted(SkactivemlClassifier):
            def fit(self, X, y, sample_weight=None):
                return self

            def predict_proba(self, X):
                return state.fit.probabilities(np.asarray(X, float)).T

            def predict(self, X):
                return self.predict_proba(X).argmax(axis=1)

        y = np.full(len(state.x), np.nan)
        y[state.labelled] = state.y
        model = () if self.name in MODEL_FREE_PEERS else (Fitted(), False)
        options = PEER_OPTIONS.get(self.name, {})
        seed = int(state.rng.integers(2**31))
        key = self.name, seed, n, state.labelled.tobytes(), state.x[0].tobytes()
        if model or key not in self.last_picks:
            peer = getattr(pool, self.name)(random_state=seed, **options)
            self.last_picks[key] = np.asarray(peer.query(state.x, y, *model, batch_size=n))
        return Picks(self.last_picks[key], np.zeros(n))


def print_table(heading, studied, pairs):
    print(f"\n{heading}\n\n| Data | Noise | {' | '.join(pairs)} |")
    print("|---|---|" + "---:|" * len(pairs))
    by_kind, everything = defaultdict(list), []
    for curves in studied:
        gains = np.array(
            [
                [curves.aulc(a, n) - curves.aulc(b, n) for n in curves.noises]
                for a, b in pairs.values()
            ]
        )
        columns = [corrected([tested(by_seed) for by_seed in column]) for column in gains]
        for index, noise in enumerate(curves.noises):
            print_row(curves.data, noise.kind, [column[index] for column in columns])
            by_kind[noise.kind].append(gains[:, [index]])
        everything.append(gains)
    for kind, gains in (by_kind | {"all": everything}).items():
        print_row("Mean", kind, mean_of_conditions(gains))


def mean_of_conditions(by_data):
    """From each data set's gains (pairs, conditions, seeds). Its conditions share their seeds."""
    count = sum(gains.shape[1] for gains in by_data)
    parts = [gains.sum(axis=1) / count for gains in by_data]
    means = sum(part.mean(axis=1) for part in parts)
    halves = 1.96 * np.sqrt(sum(part.var(axis=1, ddof=1) / part.shape[1] for part in parts))
    return [{"mean": m, "low": m - h, "high": m + h} for m, h in zip(means, halves, strict=True)]


def print_row(data, noise, records):
    cells = [
        f"{100 * r['mean']:+.1f} ± {50 * (r['high'] - r['low']):.1f}"
        + (" *" if "p_holm" in r and verdict(r) else "")
        for r in records
    ]
    print(f"| {data} | {noise} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--strategies", default=f"{DEFAULT_STRATEGY},margin,cautious,sk:TypiClust")
    parser.add_argument("--data", default=",".join(ROUNDS))
    parser.add_argument("--rows", type=int, default=ROWS, help="drawn from each data set")
    parser.add_argument("--seeds", type=int, help="50 for a table and 20 for CIFAR")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    for name in args.strategies.split(","):
        if name.startswith("sk:"):
            strategies.register(name)(partial(Peer, name.removeprefix("sk:")))
    plans = checked_plans(args.strategies)

    studied = []
    with Grid(args.out, workers=0) as grid:
        for name in args.data.split(","):
            data = load(name, args.folder, args.rows)
            seeds = tuple(range(args.seed, args.seed + (args.seeds or SEEDS[name])))
            first, *_, last = checked_budgets(data, None, None, None)
            budgets = tuple(range(first, last + 1, (last - first) // ROUNDS[name]))
            rates = () if name == "cifar10n_worst" else (0.3,)  # Its noise is people's own.
            design = Design(plans, rates, budgets, seeds, Choices(trees=50))
            studied.append(
                run_design(grid, name, Subject(data, fit_encoder), design, control=False)
            )

    single = [plan for plan in plans[1:] if "+" not in plan]
    print_table("Each minus random", studied, {plan: (plan, "random") for plan in single})
    if DEFAULT_STRATEGY in plans:
        others = {plan: (DEFAULT_STRATEGY, plan) for plan in single if plan != DEFAULT_STRATEGY}
        print_table(f"{DEFAULT_STRATEGY} minus each", studied, others)
    if repeated := {plan: (plan, plan.partition("+")[0]) for plan in plans if "+" in plan}:
        print_table("Each minus the same strategy without second opinions", studied, repeated)


if __name__ == "__main__":
    main()
