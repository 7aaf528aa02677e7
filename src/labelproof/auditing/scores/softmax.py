"""Functions of each row of logits (n, K), in float64, that stay exact if the softmax saturates."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from labelproof._util.blocks import per_row
from labelproof.auditing.outputs import Outputs

# Within this of 1, the top probability has too few digits left to give the rest by subtraction.
_SATURATED = 1e-5


def map_logits(kernel: Callable[[np.ndarray], np.ndarray], logits: np.ndarray) -> np.ndarray:
    """`per_row` on column-major blocks, whose short rows NumPy reduces five times as fast."""
    return per_row(lambda z: kernel(np.asfortranarray(z)), logits, at_least=64)


def log_sum_exp(logits: np.ndarray) -> np.ndarray:
    return map_logits(_log_sum_exp, logits)


def log_odds_against(logits: np.ndarray, temperature: float = 1.0) -> np.ndarray:
    """ln((1 - c) / c) for the top probability c. It keeps rows apart after c has rounded to 1."""
    return map_logits(lambda z: _log_odds_against(z / temperature), logits)


def log_probabilities(z: np.ndarray) -> np.ndarray:
    """The log-softmax of a block, whose top entry does not round to 0."""
    log_p = log_softmax(z, axis=1)
    log_p[np.arange(len(z)), z.argmax(axis=1)] = log_expit(-_log_odds_against(z))
    return log_p


def confidence(outputs: Outputs) -> np.ndarray:
    """The top probability c. Given probabilities are used as they are, so ties and edges hold."""
    if outputs.probs is not None:
        return np.minimum(outputs.probs.max(axis=1), 1, dtype=np.float64)
    return expit(-log_odds_against(outputs.logits))


def uncertainty(outputs: Outputs) -> np.ndarray:
    """ln((1 - c) / c), equal wherever the given probabilities have an equal top."""
    odds = log_odds_against(outputs.logits)
    if outputs.probs is None:
        return odds
    top = confidence(outputs)
    given = np.log(np.maximum(1 - top, _SATURATED) / top)
    return np.where(1 - top > _SATURATED, given, np.minimum(odds, given))


def _log_sum_exp(z: np.ndarray) -> np.ndarray:
    """SciPy's `logsumexp` takes up to ten times as long, which `predict` would feel."""
    return z.max(axis=1) - log_softmax(z, axis=1).max(axis=1)


def _log_odds_against(z: np.ndarray) -> np.ndarray:
    others = z - z.max(axis=1, keepdims=True)
    others[np.arange(len(z)), z.argmax(axis=1)] = -np.inf
    return _log_sum_exp(others)
