"""`next --votes` replayed on real votes, beside random picking and cleanlab's ActiveLab.

    python benchmarks/votes_next.py DATA

A pick reveals one more of the row's real votes. Every arm starts from the same random tenth of
the budget, spends a tenth in each round, and is scored by labelproof's consensus on all rows.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_active_learning_scores
from peer_cleanlab import encoded, held_out_probs
from sklearn.linear_model import LogisticRegression
from tasks import Task
from votes import SETS, load_votes

import labelproof

VOTES_A_ROW, MOST_OF_ALL = 3, 0.7  # the budget


def by_labelproof(x, true, cast, seed):
    rows, named = _rows(x, true)
    return labelproof.next_rows(rows, len(true), votes=cast, seed=seed, **named)["row"].to_numpy()


def by_activelab(x, true, cast, seed):
    wide = cast.pivot(index="row", columns="annotator", values="label")
    new, y = np.setdiff1d(np.arange(len(true)), wide.index), wide.mode(axis=1)[0].to_numpy(int)
    model = LogisticRegression(C=0.01, max_iter=1000)
    probs = held_out_probs(model, x[wide.index], y, seed)
    unseen = model.fit(x[wide.index], y).predict_proba(x[new]) if len(new) else None
    scores = np.concatenate(get_active_learning_scores(wide, probs, unseen))
    return np.r_[wide.index, new][np.argsort(scores, kind="stable")]


def _rows(x, true):
    return (pd.DataFrame({"n": range(len(true))}), {"id": "n"}) if x is None else (x, {})


def replay(x, true, votes, seed):
    votes = votes.sample(frac=1, random_state=seed)
    place, supply = votes.groupby("row").cumcount(), np.bincount(votes["row"])
    step = int(min(VOTES_A_ROW * len(true), MOST_OF_ALL * len(votes)) / 10)

    def cast(asked):
        return votes[place.to_numpy() < asked[votes["row"]]]

    def spend(pick, rounds):
        asked, random = np.zeros(len(true), int), np.random.default_rng(seed)
        for number in range(rounds):
            at_random = pick is None or number == 0
            order = random.permutation(len(true)) if at_random else pick(x, true, cast(asked), seed)
            asked[order[(asked < supply)[order]][:step]] += 1
        rows, named = _rows(x, true)
        found = labelproof.check(rows, votes=cast(asked), seed=seed, **named).findings.issues
        return np.mean(found.suggested == true)

    return {
        "random, all": spend(None, 10),
        "random, 70%": spend(None, 7),
        "labelproof, 70%": spend(by_labelproof, 7),
        "ActiveLab, 70%": np.nan if x is None else spend(by_activelab, 7),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    table = {}
    for name in SETS[:5]:
        x, options, true, votes = load_votes(args.data, name)
        x = None if x is None else encoded(Task(x, true, true, x[:5], true[:5], options))[0]
        runs = [replay(x, true, votes, seed) for seed in range(args.seeds)]
        table[name] = pd.DataFrame(runs).mean()
    table = pd.DataFrame(table).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).to_string(float_format="%.3f"))
