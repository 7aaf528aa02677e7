"""Strategies that spread a batch out: each pick is far from those before it."""

import numpy as np

from labelproof._util.blocks import squared_norms
from labelproof._util.neighbors.search import squared_distance_to_nearest
from labelproof.active.round import Picks, Round, strategies

MOST_CANDIDATES = 20_000
"""Each pick costs a pass over the candidates, so a larger pool is sampled down to this."""


@strategies.register("kcenter")
class KCenter:
    """The row farthest from every labelled or picked row (Sener and Savarese, 2018)."""

    needs_model = False

    def __call__(self, state: Round, n: int) -> Picks:
        rows = state.candidates[: max(MOST_CANDIDATES, n)]
        x = state.x[rows]
        lengths = squared_norms(x)
        nearest = squared_distance_to_nearest(x, state.x, state.labelled)
        # With nothing labelled, the first pick is random, and is scored by the pool's extent.
        nearest = np.minimum(nearest, 4 * lengths.max()) if not len(state.labelled) else nearest
        picked, scores = np.empty(n, int), np.empty(n)
        for turn in range(n):
            best = picked[turn] = nearest.argmax()
            scores[turn] = np.sqrt(nearest[best])
            nearest = np.minimum(
                nearest, np.maximum(lengths + lengths[best] - x @ (2 * x[best]), 0)
            )
            nearest[best] = -1
        return Picks(rows[picked], scores)


@strategies.register("badge")
class Badge:
    """k-means++ seeding of the loss gradients under the predicted labels (Ash et al., 2020)."""

    needs_model = True

    def __call__(self, state: Round, n: int) -> Picks:
        rows = state.candidates[: max(MOST_CANDIDATES, n)]
        x, error = state.x[rows], state.probabilities(rows).T.astype(float)
        error[np.arange(len(rows)), error.argmax(axis=1)] -= 1
        # A gradient is the outer product of `error` and (x, 1), so it never has to be formed.
        lengths = squared_norms(error) * (squared_norms(x) + 1)
        nearest, free = np.full(len(rows), np.inf), np.ones(len(rows), bool)
        picked = [int(lengths.argmax())]
        while len(picked) < n:
            last = picked[-1]
            free[last] = False
            products = (error @ error[last]) * (x @ x[last] + 1)
            nearest = np.minimum(nearest, np.maximum(lengths + lengths[last] - 2 * products, 0))
            chance = nearest * free if nearest[free].any() else free
            picked.append(int(state.rng.choice(len(rows), p=chance / chance.sum())))
        return Picks(rows[picked], np.sqrt(lengths[picked]))
