"""The learning curves of one data set, by condition."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from labelproof.experiments.study.design import BASELINE, Design
from labelproof.experiments.study.metrics import area
from labelproof.experiments.study.trial import RECORDED

NONE, RCN, DIFFICULTY, MATCHED = "none", "rcn", "difficulty", "matched"


class Noise(NamedTuple):
    kind: str
    rate: float


CLEAN = Noise(NONE, 0.0)


@dataclass(frozen=True, eq=False)
class Curves:
    """For each plan and noise, an array (seeds, checkpoints, `RECORDED`)."""

    data: str
    design: Design
    trials: dict[tuple[str, Noise], np.ndarray]

    @property
    def noises(self) -> list[Noise]:
        """The conditions that every plan ran under."""
        rates = self.design.rates
        return [CLEAN, *(Noise(kind, rate) for kind in (RCN, DIFFICULTY) for rate in rates)]

    def of(self, plan: str, noise: Noise, metric: str = "balanced_accuracy") -> np.ndarray:
        """Shape (seeds, checkpoints)."""
        return self.trials[plan, noise][..., RECORDED.index(metric)]

    def aulc(self, plan: str, noise: Noise) -> np.ndarray:
        """Shape (seeds,)."""
        return area(self.of(plan, noise), np.array(self.design.budgets))

    def advantage(self, plan: str, noise: Noise) -> np.ndarray:
        return self.aulc(plan, noise) - self.aulc(BASELINE, noise)

    def frame(self, part: str = "main") -> pd.DataFrame:
        """A row for each checkpoint of each trial, as in curves.csv."""
        seeds, budgets = self.design.seeds, self.design.budgets
        frames = []
        for (plan, noise), values in self.trials.items():
            columns = {
                "data": self.data,
                "part": MATCHED if noise.kind == MATCHED else part,
                "seed": np.repeat(seeds, len(budgets)),
                "strategy": plan,
                "noise": noise.kind,
                "rate": noise.rate,
                "budget": np.tile(budgets, len(seeds)),
            }
            recorded = dict(zip(RECORDED, values.reshape(-1, len(RECORDED)).T, strict=True))
            frames.append(pd.DataFrame(columns | recorded))
        return pd.concat(frames, ignore_index=True)
