"""How often one class is labelled as another, as far as the labels themselves can show.

Take the rows that are predicted to be t, and sort them from the least like g to the most. If the
two classes only overlap, labels g thin out toward the sure end. If labels flip, they level off.
Each rate is a posterior mean over rates and shapes of overlap, so weak evidence gives a small one.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, ndtri

from labelproof.labels.constants import Constants

_GRID, _PAIRS_AT_ONCE = 30, 4096
_LEAST_NOISE = 1e-4  # keeps every likelihood positive


class FlipRates(NamedTuple):
    """`transition[t, g]` is the chance that a row of class t is labelled g.

    `predictable` (K,) runs from 0, for a class that the inputs do not predict, to 1.
    """

    transition: np.ndarray
    predictable: np.ndarray


def flip_rates(
    logits: np.ndarray, y: np.ndarray, groups: np.ndarray | None, constants: Constants
) -> FlipRates:
    """From out-of-fold logits (n, K) and the labels as they were given."""
    n_classes = logits.shape[1]
    predictable = expit(2 * (_z_scores(logits, y) - constants.predictable_z))
    pairs = ~np.eye(n_classes, dtype=bool)
    alike = 1 if groups is None else _design_effect(logits.argmax(axis=1) != y, groups)
    wrong, right = (counts[pairs] / alike for counts in _counts(logits, y, constants.bins))
    # The labels of a class that cannot be predicted lie evenly over the others, as flips would.
    trust = np.broadcast_to(predictable, pairs.shape)[pairs]
    own, shared = _posterior_odds(wrong, right, trust, n_classes, constants)
    shared *= np.sort(predictable)[-2]
    odds = np.eye(n_classes)
    odds[pairs] = shared + trust * (own - shared) + _LEAST_NOISE / n_classes
    return FlipRates(odds / odds.sum(axis=1, keepdims=True), predictable)


def _design_effect(disagrees: np.ndarray, groups: np.ndarray) -> float:
    """How many rows are worth one independent row, since a patient's labels err together."""
    centred = disagrees - disagrees.mean()
    return max(1.0, float(np.sum(np.bincount(groups, centred) ** 2) / (centred @ centred + 1e-9)))


def _z_scores(logits: np.ndarray, y: np.ndarray) -> np.ndarray:
    """By how many standard errors the rows most like a class carry its label more than chance."""
    sizes = np.bincount(y, minlength=logits.shape[1])
    log_probs = np.ascontiguousarray((logits - logsumexp(logits, axis=1, keepdims=True)).T)
    hits = [
        np.count_nonzero(y[np.argpartition(-log_probs[k], size - 1)[:size]] == k)
        for k, size in enumerate(sizes)
    ]
    chance = sizes**2 / len(y)
    return (hits - chance) / np.sqrt(chance * (1 - sizes / len(y)) ** 2 + 1)


def _counts(logits: np.ndarray, y: np.ndarray, bins: tuple[float, ...]) -> np.ndarray:
    """For each t, g and bin, the rows predicted t that are labelled g, and that are labelled t."""
    n_classes, predicted = logits.shape[1], logits.argmax(axis=1)
    both = np.zeros((2, n_classes, n_classes, len(bins) - 1), np.float32)
    for t in np.unique(predicted):
        block = logits[predicted == t].T
        ordered = y[predicted == t][np.argsort(block - block[t], axis=1)]
        edges = np.round(np.array(bins) * ordered.shape[1]).astype(int)
        for counts, label in zip(both, (np.arange(n_classes)[:, None], t), strict=True):
            so_far = np.pad((ordered == label).cumsum(axis=1), ((0, 0), (1, 0)))
            counts[t] = np.diff(so_far[:, edges])
    return both


def _posterior_odds(
    wrong: np.ndarray, right: np.ndarray, trust: np.ndarray, n_classes: int, constants: Constants
) -> tuple[np.ndarray, float]:
    """Each pair's odds of a flip against the right label, and the odds that all pairs share."""
    grid = np.r_[0, np.geomspace(0.003 / (n_classes - 1), 0.9, _GRID)]
    # With many classes most pairs have the same counts, and each is worked out once.
    cases, case_of = _distinct_rows(np.hstack([wrong, wrong + right]))
    evidence = _marginal_likelihood(cases, grid, n_classes, constants)

    prior = np.sqrt(grid) / np.sqrt(grid).sum()
    higher = np.triu(np.tile(prior, (len(grid), 1)))
    # A pair has the shared odds or higher ones. Such odd pairs are rare, or else common.
    odd = np.array([min(constants.odd_pairs / len(wrong), 0.5), 0.5])[:, None, None, None]
    own_given_shared = (1 - odd) * np.eye(len(grid)) + odd * higher / higher.sum(1, keepdims=True)
    mixed, moments = evidence @ own_given_shared.mT, (evidence * grid) @ own_given_shared.mT
    prior[0] = constants.clean_prior / (1 - constants.clean_prior)
    prior = np.outer([1 - constants.uneven_prior, constants.uneven_prior], prior)[:, None]
    belief = np.bincount(case_of, trust) @ np.log(mixed) + np.log(prior)
    belief = np.exp(belief - logsumexp(belief))
    own = np.einsum("abs,abps->p", belief, moments / mixed)
    return own[case_of], float(belief.sum(axis=(0, 1)) @ grid)


def _marginal_likelihood(
    cases: np.ndarray, grid: np.ndarray, n_classes: int, constants: Constants
) -> np.ndarray:
    """Of each pair's counts at each flip odds, over the shapes of overlap and up to a factor.

    Shape (2, pairs, odds): if a class overlaps only a few others, and if it may overlap them all.
    """
    bins = np.array(constants.bins)
    depth = ndtri(1 - (bins[1:] + bins[:-1]) / 4)
    # Overlap gives odds of c·exp(−a·depth), as it does exactly where the scores are Gaussian.
    slopes, heights = constants.overlap_slopes, constants.overlap_heights
    shapes = np.array([0 * depth] + [c * np.exp(-a * depth) for a in slopes for c in heights])
    priors = np.ones((len(shapes), 2))
    priors[:, 0] = min(0.5, constants.overlapping_classes / (n_classes - 1))
    priors[0] += len(shapes) - priors.sum(axis=0)
    flips = grid[:, None, None]
    odds = (flips + (1 - flips) * shapes + 1e-5 / (n_classes - 1)).reshape(-1, len(depth))
    logs = np.hstack([np.log(odds), -np.log1p(odds)]).T.astype(np.float32)

    def marginal(block: np.ndarray) -> np.ndarray:
        relative = block @ logs
        relative -= relative.max(axis=1, keepdims=True)
        return np.exp(relative.clip(-300), dtype=float).reshape(len(block), len(grid), -1) @ priors

    blocks = np.split(cases, range(_PAIRS_AT_ONCE, len(cases), _PAIRS_AT_ONCE))
    return np.moveaxis(np.concatenate([marginal(block) for block in blocks]), 2, 0)


def _distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return rows[first], inverse
