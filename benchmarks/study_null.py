"""With no true effect, how often does each of the study's tests reject, and each interval cover?

    python benchmarks/study_null.py

It runs real trials of random picking on Breast Cancer, each split twice with independent picks.
Their differences have the shape of real ones and no true effect. Each simulated study draws
its seeds from them, with each pair in either order.
"""

import argparse

import numpy as np
from scipy import stats
from sklearn.datasets import load_breast_cancer

from labelproof._util.stats.paired import holm, mean_interval, wilcoxon_p
from labelproof.active.round import Picks, strategies
from labelproof.experiments.study.choices import Choices
from labelproof.experiments.study.hypotheses import ALPHA
from labelproof.experiments.study.metrics import area
from labelproof.experiments.study.oracle import Oracle
from labelproof.experiments.study.paper import BUDGETS, RATES
from labelproof.experiments.study.setup import PoolAndTest, Subject
from labelproof.experiments.study.trial import run_trial
from labelproof.features.fit import fit_encoder
from labelproof.io.read import read_dataset

SPLITS = 60
# The columns of each family: H1 is three data sets, and H2 and H4 are eight rates of one.
FAMILIES = {"one test": 1, "H1, Holm over 3": 3, "H2 and H4, Holm over 8": 8}


@strategies.register("reversed")
class Reversed:
    """Random picking, from the other end of the random order."""

    needs_model = False

    def __call__(self, state, n):
        return Picks(state.candidates[-n:], np.zeros(n))


def null_differences():
    """Shape (SPLITS, rates)."""
    subject = Subject(read_dataset(load_breast_cancer(return_X_y=True)), fit_encoder)
    areas = np.empty((SPLITS, len(RATES), 2))
    for seed, index, side in np.ndindex(areas.shape):
        if index == side == 0:
            split = PoolAndTest.of(subject, seed)
        rates, plan = np.full(len(split.y), RATES[index]), ("random", "reversed")[side]
        first, budgets = split.first_rows(20, True), BUDGETS[::4]
        curve = run_trial(split, first, Oracle(split), rates, plan, budgets, Choices())
        areas[seed, index, side] = area(curve[:, 0], np.array(budgets))
    return areas[..., 0] - areas[..., 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    studies, rng = parser.parse_args().studies, np.random.default_rng(0)
    differences = null_differences()
    for seeds in 20, 100:
        p, covered, gaps = np.empty((studies, len(RATES))), [], []
        for study in range(studies):
            rows = rng.choice(SPLITS, seeds, replace=seeds > SPLITS)
            sample = differences[rows] * rng.choice([-1, 1], (seeds, 1))
            p[study] = [wilcoxon_p(column) for column in sample.T]
            _, low, high = mean_interval(sample[:, 0])
            covered.append(low <= 0 <= high)
            if study < 20:
                theirs = stats.bootstrap((sample[:, 0],), np.mean, method="percentile", rng=rng)
                ends = np.subtract(theirs.confidence_interval, (low, high))
                gaps.append(np.abs(ends).max() / (high - low))
        print(f"{seeds} seeds, {studies:,} studies")
        for name, size in FAMILIES.items():
            rejected = sum(min(holm(row[:size])) < ALPHA for row in p)
            low, high = stats.binomtest(rejected, studies).proportion_ci()
            print(f"  {name}: rejects {rejected / studies:.1%} ({low:.1%} to {high:.1%})")
        print(f"  the 95% interval covers {np.mean(covered):.1%}")
        print(f"  its ends are within {max(gaps):.1%} of its width of SciPy's")


if __name__ == "__main__":
    main()
