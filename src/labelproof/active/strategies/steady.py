"""The default strategy: the rows whose labels would tell a linear model most about the pool.

It is transductive experimental design (Yu, Bi and Tresp, 2006). What a row tells rests on where the
labelled rows lie, and not on their classes, so wrong labels mislead it little.
"""

import numpy as np

from labelproof._util.blocks import squared_norms
from labelproof._util.neighbors.search import squared_distance_to_nearest
from labelproof.active.round import Picks, Round, highest, pick_in_parts, strategies
from labelproof.active.solver.logistic import MOST_LABELS, class_sample
from labelproof.active.solver.ridge import BalancedRidge, Covariance
from labelproof.active.strategies.baselines import closeness
from labelproof.labels.annotations import Annotations
from labelproof.labels.inputs import Inputs
from labelproof.labels.judge import judge

# docs/methods/study.md names the development data, on which the results are flat around these.
FOCUS, ENOUGH_PER_CLASS = 4, 10

_SEARCHED, _SAMPLE, _HARDEST, _TARGETS = 20_000, 1000, 200, 300
# A row this close to another, as a share of the usual squared length, is a copy and goes last.
_COPY, _WEIGHT_OF_COPY = 1e-3, 1e-6


@strategies.register("steady")
class Steady:
    """Covers the data while labels are few, then the boundary. A doubtful label covers less."""

    needs_model = True
    fits_its_own = True

    def __call__(self, state: Round, n: int) -> Picks:
        return pick_in_parts(state.candidates, n, _Design(state).extend)


class _Design:
    """The rows that are labelled or picked, how far each is trusted, and each class's count."""

    def __init__(self, state: Round) -> None:
        kept = class_sample(state.y, MOST_LABELS)
        self.x, self.rows, y = state.x, state.labelled[kept], state.y[kept]
        self.unit = float(np.median(squared_norms(self.x[state.candidates[:_SAMPLE]]))) or 1.0
        # Not the round's model, whose C and intercept swing with each wrong label.
        self.ridge = BalancedRidge(self.x[self.rows], y, self.unit)
        held_out = self.ridge.held_out.astype(np.float32)
        inputs = Inputs(Annotations.unchecked(y), held_out.shape[1])
        posterior = judge(inputs, {"ridge": held_out}).posterior
        self.trust = posterior[np.arange(len(y)), y]
        self.counts = posterior.sum(axis=0, dtype=float) + 1
        self.readiness = min(1, len(y) / len(self.counts) / ENOUGH_PER_CLASS) ** 2

    def extend(self, free: np.ndarray, n: int) -> Picks:
        """Add `n` of the `free` rows, each the one that takes most variance off the targets."""
        rows, rank = self._shortlist(free)
        x, weights = self.x[rows], rank ** (FOCUS * self.readiness)
        near = _COPY * self.unit
        weights[squared_distance_to_nearest(x, self.x, self.rows) < near] *= _WEIGHT_OF_COPY
        classes, points = self.ridge.scores(x).argmax(axis=1), self._clipped(x)
        spread = Covariance(self._clipped(self.x[self.rows]), self.trust).times(points)
        variance = np.vecdot(spread, points)
        shared = (spread @ points[:_TARGETS].T).astype(np.float32)
        picked, gains, explained = np.empty(n, int), np.empty(n), np.zeros((n, len(rows)))
        for turn in range(n):
            np.fill_diagonal(shared, 0)  # Or an outlier would be picked for telling of itself.
            gain = squared_norms(shared) / (1 + variance) * weights
            gain /= self.counts[classes] ** (1 - self.readiness)
            gain[picked[:turn]] = -1
            best = picked[turn] = gain.argmax()
            gains[turn] = gain[best]
            with_best = spread @ points[best] - explained[:, best] @ explained
            explained[turn] = with_best / np.sqrt(1 + variance[best])
            step = explained[turn].astype(np.float32)
            shared -= np.outer(step, step[:_TARGETS])
            variance -= explained[turn] ** 2
            self.counts[classes[best]] += 1
            weights[squared_norms(x - x[best]) < near] *= _WEIGHT_OF_COPY
        self.rows = np.append(self.rows, rows[picked])
        self.trust = np.append(self.trust, np.ones(n))
        return Picks(rows[picked], gains)

    def _shortlist(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A uniform sample, then the hardest others. Ranks by margin rise to 1 at the hardest."""
        searched = free[:_SEARCHED]
        parts = np.split(searched, range(_SAMPLE, len(searched), _SAMPLE))
        close = np.concatenate([closeness(self.ridge.scores(self.x[part]).T) for part in parts])
        sample, rest = close[:_SAMPLE], close[_SAMPLE:]
        hardest = highest(rest, _HARDEST) if len(rest) > _HARDEST else np.arange(len(rest))
        listed = np.r_[: len(sample), _SAMPLE + hardest]
        return searched[listed], np.sort(close).searchsorted(close[listed], "right") / len(close)

    def _clipped(self, x: np.ndarray) -> np.ndarray:
        """In units of the usual length, and none longer, or outliers would tell most."""
        return x / np.sqrt(np.maximum(squared_norms(x), self.unit))[:, None]
