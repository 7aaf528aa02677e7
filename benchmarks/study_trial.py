"""One trial against a scikit-learn refit loop, and the solver against a converged fit.

    python benchmarks/study_trial.py UCI

UCI holds the Banknote and MAGIC files. Both sides run margin sampling on one thread, from the same
first rows and noisy labels, and record the same metrics at 21 budgets.
"""

import argparse
import time
import warnings
from itertools import product

import numpy as np
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from threadpoolctl import threadpool_limits

from labelproof.active.solver.logistic import C_GRID, Logistic
from labelproof.experiments.study.choices import Choices
from labelproof.experiments.study.oracle import Oracle
from labelproof.experiments.study.paper import BUDGETS, paper_data
from labelproof.experiments.study.setup import PoolAndTest, Subject
from labelproof.experiments.study.trial import run_trial
from labelproof.features.fit import fit_encoder

RATES = (0.0, 0.2)
REPEATS = 10


def refit_loop(split, first, oracle, rates):
    everyone = np.arange(len(split.y))
    told = oracle.ask(everyone, 0 * everyone, rates)
    told[first], rows, recorded = split.y[first], first, []
    for _ in BUDGETS:
        folds = StratifiedKFold(3, shuffle=True, random_state=split.seed)
        model = LogisticRegression(solver="liblinear")
        search = GridSearchCV(model, {"C": C_GRID}, scoring="balanced_accuracy", cv=folds)
        search.fit(split.x[rows], told[rows])
        score = search.decision_function(split.x_test)
        fpr, tpr, _ = metrics.roc_curve(split.y_test, score, drop_intermediate=False)
        balanced = metrics.balanced_accuracy_score(split.y_test, score > 0)
        limits = [tpr[fpr <= limit].max() for limit in (0.01, 0.02, 0.05, 0.1)]
        recorded.append([balanced, metrics.average_precision_score(split.y_test, score), *limits])
        gap = np.abs(search.decision_function(split.x))
        gap[rows] = np.inf
        rows = np.append(rows, np.argpartition(gap, 5)[:5])
    return np.array(recorded)


def seconds(call, *arguments, repeats=1):
    start = time.process_time()
    for _ in range(repeats):
        call(*arguments)
    return (time.process_time() - start) / repeats


def compare_speed(name, split):
    ours = theirs = 0
    for rate in RATES:
        shared = split, split.first_rows(20, True), Oracle(split), np.full(len(split.y), rate)
        run_trial(*shared, "margin", BUDGETS, Choices())  # Loads the compiled solver.
        ours += seconds(run_trial, *shared, "margin", BUDGETS, Choices(), repeats=REPEATS)
        theirs += seconds(refit_loop, *shared)
    ours, theirs = ours / len(RATES), theirs / len(RATES)
    print(f"{name}: {1000 * ours:.1f} ms against {theirs:.2f} s, {theirs / ours:.0f} times faster")


def largest_gap(split):
    """Over every C, both intercepts, 2 and 3 classes, and ordinary, separable and constant data."""
    x, unseen, worst = split.x[:120].astype(float), split.x_test[:200], 0.0
    constant = np.column_stack([x[:, 2:], np.zeros(120), np.full(120, 3.0)])
    cases = [(x, split.y[:120]), (x, (x[:, 0] > 0) * 1), (constant, split.y[:120])]
    cases.append((x, np.digitize(x[:, 0], [-0.5, 0.3])))
    for (rows, y), c, free in product(cases, C_GRID, (False, True)):
        points = np.vstack([rows, unseen])
        ours = Logistic(y.max() + 1, x.shape[1], 0, c_grid=[c], free_intercept=free).fit(rows, y)
        padded = points if free else np.column_stack([points, np.ones(len(points))])
        theirs = LogisticRegression(C=c, fit_intercept=free, solver="newton-cg", tol=1e-13)
        expected = theirs.fit(padded[: len(rows)], y).predict_proba(padded)
        worst = max(worst, np.abs(ours.probabilities(points).T - expected).max())
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("uci")
    data = paper_data(parser.parse_args().uci)
    warnings.simplefilter("ignore")  # scikit-learn's line search complains at this tolerance.
    with threadpool_limits(1):
        for name, dataset in data.items():
            split = PoolAndTest.of(Subject(dataset, fit_encoder), 0)
            compare_speed(name, split)
            print(f"{name}: probabilities differ by at most {largest_gap(split):.1e}")


if __name__ == "__main__":
    main()
