"""A simulated annotator, who gets each row wrong with that row's own probability."""

import numpy as np
from scipy.optimize import bisect

from labelproof._util.seeds import stream
from labelproof.active.opinions import MOST_OPINIONS
from labelproof.experiments.study.setup import PoolAndTest


def difficulty_rates(
    difficulty: np.ndarray, rate: float, steepness: float, cap: float
) -> np.ndarray:
    """η = min(cap, c · exp(steepness · d)), with c such that η averages `rate` over the pool."""
    curve = np.exp(steepness * difficulty)

    def excess(log_c: float) -> float:
        return float(np.minimum(cap, np.exp(log_c) * curve).mean() - rate)

    log_c = bisect(excess, np.log(rate) - steepness - 1, 0, xtol=1e-9)
    return np.minimum(cap, np.exp(log_c) * curve)


class Oracle:
    """Opinion k on a row is wrong if its uniform draw is under the row's η.

    A wrong opinion is any other class, equally likely. Oracles with the same `draws` share both
    the draw and the wrong class, so conditions differ in η alone. Opinions are independent.
    """

    def __init__(self, split: PoolAndTest, draws: object = "shared") -> None:
        rng, shape = stream(split.seed, "noise", draws), (len(split.y), MOST_OPINIONS)
        self._y, self._uniform = split.y, rng.random(shape)
        self._wrong = (split.y[:, None] + rng.integers(1, split.classes, shape)) % split.classes

    def ask(self, rows: np.ndarray, earlier: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """A label for each of `rows`, which has had `earlier` opinions. `rates` is the pool's η."""
        flipped = self._uniform[rows, earlier] < rates[rows]
        return np.where(flipped, self._wrong[rows, earlier], self._y[rows])
