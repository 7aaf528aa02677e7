"""What training found out about the labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from labelproof.data.dataset import UNLABELLED, Dataset
from labelproof.model.model import class_names


@dataclass(frozen=True, eq=False)
class LabelFindings:
    """`posterior` (n, K) covers every row of `data`. `verified` marks the user's corrections."""

    data: Dataset
    posterior: np.ndarray
    verified: np.ndarray

    @property
    def p_wrong(self) -> np.ndarray:
        """NaN for an unlabelled row."""
        y = self.data.y
        others = np.arange(len(self.data.classes)) != y[:, None]
        # Summing the other classes keeps tiny values apart, where 1 - p would round them to 0.
        wrong = self.posterior.sum(axis=1, where=others).clip(0, 1)
        return np.where(y == UNLABELLED, np.nan, wrong)

    @property
    def suspect(self) -> np.ndarray:
        """The label is more likely wrong than right, and another is more likely."""
        return (self.p_wrong > 0.5) & (self.posterior.argmax(axis=1) != self.data.y)

    def table(self) -> pd.DataFrame:
        """labels.csv: most suspect first, and unlabelled rows last."""
        data = self.data
        table = data.row_names().assign(
            given=class_names(data.classes, data.y),
            suggested=class_names(data.classes, self.posterior.argmax(axis=1)),
            p_wrong=self.p_wrong,
            suspect=self.suspect,
            corrected=class_names(data.classes, np.where(self.verified, data.y, UNLABELLED)),
        )
        # p_wrong rounds to 1 for the clearest errors. The label's own probability tells them apart.
        p_right = self.posterior[np.arange(len(data)), data.y]
        return table.iloc[np.lexsort((p_right, -self.p_wrong))].reset_index(drop=True)

    def joint_counts(self) -> np.ndarray:
        """The expected number of rows of each true class (rows) with each label (columns)."""
        labelled = self.data.y != UNLABELLED
        counts = np.zeros((len(self.data.classes),) * 2)
        np.add.at(counts.T, self.data.y[labelled], self.posterior[labelled])
        return counts

    def summary(self) -> dict[str, Any]:
        labelled = self.data.y != UNLABELLED
        return {
            "rows": len(self.data),
            "unlabelled": int((~labelled).sum()),
            "corrected": int(self.verified.sum()),
            "suspects": int(self.suspect.sum()),
            "noise_rate": float(self.p_wrong[labelled].mean()),
            "against_true_labels": self._score(labelled),
        }

    def _score(self, labelled: np.ndarray) -> dict[str, float | None] | None:
        """The one place that reads true labels."""
        if self.data.y_true is None or not (known := labelled & (self.data.y_true >= 0)).any():
            return None
        wrong, flagged = (self.data.y != self.data.y_true)[known], self.suspect[known]
        found, errors, flags = int((wrong & flagged).sum()), int(wrong.sum()), int(flagged.sum())
        ranking = average_precision_score(wrong, self.p_wrong[known]) if errors else None
        return {
            "noise_rate": float(wrong.mean()),
            "precision": found / flags if flags else None,
            "recall": found / errors if errors else None,
            "f1": 2 * found / (errors + flags) if errors else None,
            "average_precision": ranking,
        }
