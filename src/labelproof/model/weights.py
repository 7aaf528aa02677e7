"""A caller's weight for each row."""

from typing import Any

import numpy as np

from labelproof._util.errors import InputError


def checked_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers ({error}).") from error
    if weights.shape not in ((), (rows,)):
        raise InputError(f"sample_weight has shape {weights.shape}. Give ({rows},): one a row.")
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise InputError("sample_weight must hold finite numbers, none of them negative.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a weight above zero.")
    return np.broadcast_to(weights, rows)
