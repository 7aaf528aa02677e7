"""The base class of OOD scores, and their registry."""

from dataclasses import dataclass, fields
from typing import ClassVar, Literal, Self

import numpy as np

from labelproof._util.files import State
from labelproof._util.registry import Registry
from labelproof.auditing.outputs import Outputs

Need = Literal["raw logits", "features", "head", "fit rows", "fit labels", "fit logits"]
"""Beyond class probabilities, which every audit has. Raw logits have not been through a softmax."""


class Unavailable(Exception):
    """The score is not defined for these outputs. The message tells the user why."""


@dataclass(frozen=True, eq=False)
class Score:
    """An OOD score: called on `Outputs`, it gives float64 (n,), larger for more novel rows.

    A score that needs "fit rows" is made by `fit`, and any other by calling its class.
    Its fields are JSON values and arrays.
    """

    title: ClassVar[str]
    needs: ClassVar[tuple[Need, ...]] = ()

    @classmethod
    def fit(cls, rows: Outputs) -> Self:
        """Fit on in-distribution rows, or raise `Unavailable`."""
        return cls()

    def __call__(self, outputs: Outputs) -> np.ndarray:
        raise NotImplementedError

    def state(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}


scores: Registry[type[Score]] = Registry(
    "score", home="labelproof.auditing.scores", group="labelproof.scores"
)
