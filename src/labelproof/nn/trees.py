"""Boosted trees, saved as LightGBM's model text and so without pickle.

LightGBM's own threads are never used: after them, a forked worker of a server would hang.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from labelproof._util.blocks import in_threads, row_blocks
from labelproof._util.files import State

if TYPE_CHECKING:
    from lightgbm import Booster


@dataclass(frozen=True, eq=False)
class Trees:
    """The sum of the boosters' logits, times `weight`."""

    boosters: Sequence["Booster"]
    weight: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Logits (n, K) with a mean of 0, so that they move Energy only by their confidence."""
        # Like rows take like branches, so sorting them saves a quarter of the time on a long table.
        order = np.lexsort(np.packbits(x > 0, axis=1).T)
        parts = in_threads(lambda rows: self._sum(x[order[rows]]), row_blocks(x, 2048), fewest=2)
        logits = np.concatenate(list(parts))
        logits = logits if logits.ndim == 2 else np.column_stack([0 * logits, logits])
        centred = self.weight * (logits - logits.mean(axis=1, keepdims=True))
        return centred[np.argsort(order)].astype(np.float32)

    def _sum(self, x: np.ndarray) -> np.ndarray:
        return np.sum([one.predict(x, raw_score=True, num_threads=1) for one in self.boosters], 0)

    def state(self) -> State:
        texts = [np.frombuffer(one.model_to_string().encode(), np.uint8) for one in self.boosters]
        return {"boosters": texts, "weight": self.weight}

    @classmethod
    def from_state(cls, state: State) -> "Trees":
        """LightGBM parses the text in native code, so check its checksum first."""
        from lightgbm import Booster

        # Given the trees' sizes, it would parse them on its own threads.
        texts = (re.sub(rb"\ntree_sizes=.*", b"", text, count=1) for text in state["boosters"])
        return cls([Booster(model_str=text.decode()) for text in texts], state["weight"])
