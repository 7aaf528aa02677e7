"""What logits (n, K) say about each row, exact however large they are.

The kernels get blocks shaped (K, rows): NumPy reduces far faster across rows than along short ones.
"""

from collections.abc import Callable

import numpy as np

from labelproof._util.blocks import in_threads, per_row, row_blocks
from labelproof.auditing.outputs import Outputs

SMALLEST_PROBABILITY = 1e-300
# Within this of 1, the top probability has too few digits left to give the rest by subtraction.
_SATURATED = 1e-5
_SHORT_ROW = 32
_SAFE_LOGIT = 600  # float64 holds its exponential, so no maximum need be taken out first


def per_column(kernel: Callable[[np.ndarray], np.ndarray], logits: np.ndarray) -> np.ndarray:
    """One figure for each row. `kernel` gets a transposed float64 block, and may overwrite it."""
    blocks = row_blocks(logits)
    parts = in_threads(lambda rows: kernel(np.array(logits[rows].T, float, order="C")), blocks)
    return np.concatenate([np.empty(0), *parts])


def top_logit(logits: np.ndarray) -> np.ndarray:
    """A maximum is exact in any type, so only the result is widened to float64."""
    if logits.shape[1] > _SHORT_ROW:
        return logits.max(axis=1).astype(np.float64)
    parts = (np.ascontiguousarray(logits[rows].T).max(axis=0) for rows in row_blocks(logits))
    return np.concatenate([np.empty(0), *parts])


def log_sum_exp(logits: np.ndarray) -> np.ndarray:
    if not -_SAFE_LOGIT < logits.min(initial=0) <= logits.max(initial=0) < _SAFE_LOGIT:
        return per_column(column_log_sum_exp, logits)
    return per_row(lambda z: np.log(np.exp(z, out=z) @ np.ones(z.shape[1])), logits)


def log_odds_against(logits: np.ndarray, temperature: float = 1.0) -> np.ndarray:
    """ln((1 - c) / c) for the top probability c. It keeps rows apart after c has rounded to 1."""

    def kernel(z: np.ndarray) -> np.ndarray:
        hide_top(z)
        if temperature != 1:
            z /= temperature
        return column_log_sum_exp(z)

    return per_column(kernel, logits)


def confidence(outputs: Outputs) -> np.ndarray:
    """The top probability c. Given probabilities are used as they are, so ties and edges hold."""
    if outputs.probs is not None:
        return np.minimum(top_logit(outputs.probs), 1.0)
    return 1 / (1 + np.exp(log_odds_against(outputs.logits)))


def doubt(outputs: Outputs) -> np.ndarray:
    """ln((1 - c) / c), equal wherever the given probabilities have an equal top."""
    odds = log_odds_against(outputs.logits)
    if outputs.probs is None:
        return odds
    top = confidence(outputs)
    given = np.log(np.maximum(1 - top, _SATURATED) / top)
    return np.where(1 - top > _SATURATED, given, np.minimum(odds, given))


def column_log_sum_exp(z: np.ndarray) -> np.ndarray:
    """It leaves in `z` the exponential of each logit less its column's largest."""
    top = z.max(axis=0)
    z -= top
    return top + np.log(np.exp(z, out=z).sum(axis=0))


def hide_top(z: np.ndarray) -> None:
    """Subtract each column's largest logit, and put -inf in its place (in one place, if tied)."""
    z -= z.max(axis=0)
    places = np.flatnonzero(z == 0)
    if len(places) > z.shape[1]:
        places = places[np.unique(places % z.shape[1], return_index=True)[1]]
    z.reshape(-1)[places] = -np.inf
