"""Why a row is not accepted, in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelproof._util.errors import quoted, warn
from labelproof.auditing.decisions.thresholds import MOST_DOUBT, Thresholds
from labelproof.auditing.scores.softmax import log_odds_against
from labelproof.features.contract import Encoder
from labelproof.features.table import TableEncoder
from labelproof.features.winsorise import cell_behind
from labelproof.io.dataset import Dataset, Label

UNLIKE = "unlike the training data"
UNMEASURED = (
    "confident, but the error rate is not measured; train with spot checks (--corrections), "
    "--checked or --trust-labels"
)
_LONGEST_CELL = 40


@dataclass(frozen=True, eq=False)
class Encoded:
    """A batch of rows, and `x`, which `encoder` made of them."""

    data: Dataset
    x: np.ndarray
    encoder: Encoder

    def note_categories(self, noted: set[int]) -> None:
        """Name each column with an unknown category, unless an earlier batch has `noted` it."""
        for dimension in self._surprises:
            if dimension not in noted and len(rows := np.flatnonzero(self.x[:, dimension])):
                noted.add(dimension)
                column, value = cell_behind(self.data, self.encoder.layout, rows[0], dimension)
                warn(
                    f"{self.data.name}: column {column!r} holds values that were rare or absent in "
                    f"training, such as {_shown(value)}. Their rows may be rejected. Spell them "
                    "as in training, or train again with such rows or without that column."
                )

    def for_reject(self, rows: np.ndarray, far: np.ndarray) -> np.ndarray:
        """`far` is the dimension in which each of `rows` is far out of range, or -1."""
        reasons, layout = np.full(len(rows), UNLIKE, object), self.encoder.layout
        for dimension in reversed(self._surprises):
            if len(places := np.flatnonzero(self.x[rows, dimension])):
                column, values = cell_behind(self.data, layout, rows[places], dimension)
                reasons[places] = [
                    f"column {column!r} is {_shown(value)}, which was rare or absent in training"
                    for value in values
                ]
        for dimension in np.unique(far[far >= 0]):
            if layout.numeric is not None and layout.numeric[dimension]:
                column, values = cell_behind(self.data, layout, rows[far == dimension], dimension)
                reasons[far == dimension] = [
                    f"column {column!r} is {value:.7g}, far outside the training range"
                    for value in values
                ]
        return reasons

    @property
    def _surprises(self) -> list[int]:
        return self.encoder.surprises if isinstance(self.encoder, TableEncoder) else []


def for_review(
    logits: np.ndarray, classes: tuple[Label, ...], thresholds: Thresholds
) -> np.ndarray:
    """The runner-up is named, since the likeliest class is the row's label."""
    reasons = [f"not confident enough; the next likeliest is {quoted([one])}" for one in classes]
    each = np.array(reasons, object)[np.argsort(-logits, axis=1, kind="stable")[:, 1]]
    if thresholds.doubt is None and not thresholds.measured:
        each[log_odds_against(logits) <= MOST_DOUBT] = UNMEASURED
    return each


def _shown(value: object) -> str:
    return "blank" if pd.isna(value) else repr(str(value)[:_LONGEST_CELL])
