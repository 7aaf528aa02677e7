"""All the checks on a data set's rows, as columns beside its labels."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from labelproof.io.dataset import Dataset
from labelproof.rows.copies import find_copies
from labelproof.rows.groups import independent_groups
from labelproof.rows.leaks import giveaway_columns
from labelproof.rows.odd_texts import text_oddness
from labelproof.rows.outliers import find_outliers


@dataclass(frozen=True, eq=False)
class RowChecks:
    """Arrays of shape (n,), as from `find_copies`, `independent_units` and `find_outliers`."""

    copy_of: np.ndarray
    groups: np.ndarray
    outlier: np.ndarray
    outlier_score: np.ndarray
    giveaways: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, data: Dataset) -> "RowChecks":
        """What can be told before the rows are encoded, and must be before they are split."""
        copy_of = find_copies(data) if has_inputs(data) else np.full(len(data), -1)
        joins = data.groups is not None or (copy_of >= 0).any()
        groups = independent_groups(copy_of, data.groups) if joins else np.arange(len(data))
        oddness = text_oddness(data, copy_of)
        return cls(copy_of, groups, oddness > 1, oddness, giveaway_columns(data))

    def with_outliers(self, vectors: np.ndarray | None, seed: int) -> "RowChecks":
        if vectors is None:
            return self
        score = np.maximum(self.outlier_score, find_outliers(vectors, self.groups, seed).score)
        return replace(self, outlier=score > 1, outlier_score=score)

    @property
    def first_copy(self) -> np.ndarray:
        return np.where(self.copy_of < 0, np.arange(len(self.copy_of)), self.copy_of)


def has_inputs(data: Dataset) -> bool:
    return not isinstance(data.x, pd.DataFrame | np.ndarray) or bool(data.x.shape[1])
