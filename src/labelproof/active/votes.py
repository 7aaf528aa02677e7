"""What one more vote on a row is worth, whether it has votes already or none."""

import numpy as np

from labelproof._util.blocks import per_row


def vote_values(posterior: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The fall (n,) in each row's Brier score that a vote with the confusion `matrix` should bring.

    Unlike the gain in accuracy, it is above zero even where no single vote could turn the row.
    """

    def value(p: np.ndarray) -> np.ndarray:
        return np.sum((p**2 @ matrix**2) / (p @ matrix + 1e-300), axis=1) - np.vecdot(p, p)

    return per_row(value, posterior).clip(0)
