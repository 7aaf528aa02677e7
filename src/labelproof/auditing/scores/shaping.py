"""Energy of features that are reshaped around each row's largest activations."""

from typing import ClassVar

import numpy as np

from labelproof._util.blocks import in_threads, row_blocks
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.contract import Score, Unavailable, scores
from labelproof.auditing.scores.head import energy_of


class _Shaped(Score):
    needs = ("raw logits", "features", "head")
    pruned: ClassVar[float]

    def __call__(self, outputs: Outputs) -> np.ndarray:
        weight, bias = outputs.head
        d = weight.shape[1]
        kept = max(1, d - round(d * self.pruned))

        def energy(rows: slice) -> np.ndarray:
            h = outputs.h[rows]
            if h.min() < 0:
                raise Unavailable("It needs features that are never negative, as after a ReLU.")
            shaped, factor = self._shape(h, np.sort(h, axis=1)[:, d - kept :])
            return energy_of(shaped.astype(np.float64) @ weight.T * factor[:, None], bias)

        return np.concatenate(list(in_threads(energy, row_blocks(outputs.h, 256))))

    def _shape(self, h: np.ndarray, top: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The new features and a factor for each row, given its largest activations, ascending."""
        raise NotImplementedError


@scores.register("ash_b")
class BinaryShaping(_Shaped):
    """The top tenth of the activations share the row's sum equally (Djurisic et al., 2023)."""

    title, pruned = "ASH-B", 0.90

    def _shape(self, h: np.ndarray, top: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _places(h, top, top[:, -1] > 0), h.sum(axis=1, dtype=float) / top.shape[1]


@scores.register("ash_s")
class ScaledShaping(_Shaped):
    """The top 35% of the activations, scaled up (Djurisic et al., 2023)."""

    title, pruned = "ASH-S", 0.65

    def _shape(self, h: np.ndarray, top: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return h * _places(h, top, top[:, 0] > 0), _gain(h, top)


@scores.register("scale")
class Scaling(_Shaped):
    """All activations, scaled by how little of their sum the top 15% hold (Xu et al., 2024)."""

    title, pruned = "SCALE", 0.85

    def _shape(self, h: np.ndarray, top: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return h, _gain(h, top)


def _places(h: np.ndarray, top: np.ndarray, ties_matter: np.ndarray) -> np.ndarray:
    """A mask of each row's largest activations. Of equal ones, the first win."""
    chosen = h >= top[:, :1]
    tied = np.flatnonzero(ties_matter & (chosen.sum(axis=1, dtype=np.int32) > top.shape[1]))
    ranks = np.argsort(-h[tied], axis=1, kind="stable")
    chosen[tied[:, None], ranks[:, top.shape[1] :]] = False
    return chosen


def _gain(h: np.ndarray, top: np.ndarray) -> np.ndarray:
    total, top_total = h.sum(axis=1, dtype=float), top.sum(axis=1, dtype=float)
    return np.exp(np.divide(total, top_total, out=np.zeros_like(total), where=top_total > 0))
