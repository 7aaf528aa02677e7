"""One trial: fit, record, acquire, and again, until the budget is spent."""

from collections.abc import Sequence

import numpy as np

from labelproof._util.seeds import stream
from labelproof.active.opinions import Votes, parse_plan
from labelproof.active.round import Round, pick
from labelproof.active.solver.logistic import Logistic
from labelproof.experiments.study.choices import Choices
from labelproof.experiments.study.metrics import TEST_METRICS, score_checkpoints
from labelproof.experiments.study.oracle import Oracle
from labelproof.experiments.study.setup import PoolAndTest

RECORDED = (*TEST_METRICS, "exposure", "c")


def run_trial(
    split: PoolAndTest,
    first: np.ndarray,
    oracle: Oracle,
    rates: np.ndarray,
    plan: str,
    budgets: Sequence[int],
    choices: Choices,
) -> np.ndarray:
    """`RECORDED` at each budget. The `first` rows get right labels, and the rest the oracle's.

    The learner and the strategy see the pool's inputs and the labels bought, and nothing else.
    """
    strategy, ask_again = parse_plan(plan)
    learner = Logistic(
        split.classes,
        split.x.shape[1],
        split.seed,
        c_grid=choices.c_grid,
        free_intercept=choices.intercept == "free",
    )
    votes = Votes(len(split.y), split.classes, first, split.y[first])
    free, rng = np.ones(len(split.y), bool), stream(split.seed, "strategy")
    fits, wrong = [], [0]
    for batch in [*np.diff(budgets).tolist(), 0]:
        rows, y = votes.majority()
        fits.append(fit := learner.fit(split.x[rows], y))
        if not batch:
            break
        free[votes.rows] = False
        state = Round(split.x, rows, y, free.nonzero()[0], fit if (y != y[0]).any() else None, rng)
        again = ask_again(votes, fit, batch)
        new = pick(strategy, state, batch - len(again)).rows
        asked = np.concatenate([again, new])
        labels = oracle.ask(asked, votes.counts[asked].sum(axis=1), rates)
        votes.add(again, new, labels)
        wrong.append(wrong[-1] + int((labels != split.y[asked]).sum()))

    logits = np.stack([fit.logits(split.x_test) for fit in fits])
    counted = np.array(budgets) - (len(first) if choices.exposure == "acquired" else 0)
    exposure = np.divide(wrong, counted, out=np.full(len(fits), np.nan), where=counted > 0)
    scores = score_checkpoints(logits, split.y_test, split.positive)
    return np.column_stack([scores, exposure, [fit.c for fit in fits]])
