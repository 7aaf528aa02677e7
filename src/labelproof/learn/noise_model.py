"""From predictions and given labels to each row's posterior over its true class.

The model: a row's true class follows softmax(Σ_m a_m·s_m + b), where each s_m is one predictor's
scores, and its given label follows the true class's row of the noise matrix T.

A predictor trained on noisy labels has learned the noise too. Taken at its word, it explains every
label with T = I. So we try the blend at several sharpnesses, refit T at each, and let the
likelihood of the given labels say how much of the predictor's doubt is really noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse
from scipy.special import softmax

# Multiples of the sharpness that suits noise-free labels.
LEVELS = (1.0, 1.4, 2.0, 3.0, 5.0, 9.0)
# Overlapping classes fit about as well at any level, and then the labels get the benefit of the
# doubt: the first level has half of the prior.
LEVEL_PRIOR = np.array([len(LEVELS) - 1.0] + [1.0] * (len(LEVELS) - 1))
# People err most where classes meet, and there the likelihood takes errors for overlap. So once
# noise is beyond doubt (this gain in log likelihood), a low level is raised by one.
CERTAIN_GAIN = 10.0
# Keeps the weights finite on separable classes.
RIDGE = 0.01

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """`matrix[t, g]` is the chance that a row of true class t is given the label g."""

    weights: np.ndarray
    bias: np.ndarray
    matrix: np.ndarray

    def class_probs(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """Probabilities of the true class (n, K), from the input alone."""
        blend = sum(float(w) * s for w, s in zip(self.weights, scores, strict=True))
        return softmax(blend + self.bias, axis=1)

    def posterior(self, scores: Sequence[np.ndarray], y: np.ndarray) -> np.ndarray:
        """Probabilities of the true class (n, K), from the input and the given label."""
        return given_label_posterior(self.class_probs(scores), y, self.matrix)

    def log_likelihood(self, scores: Sequence[np.ndarray], y: np.ndarray) -> float:
        """Of the given labels. It ranks predictors without a single clean label."""
        return float(np.log((self.class_probs(scores) * self.matrix.T[y]).sum(1) + 1e-12).sum())


def label_posterior(probs: np.ndarray, y: np.ndarray, verified: np.ndarray) -> np.ndarray:
    """Posterior (n, K). `probs` must come from a model that has not memorised these labels."""
    scores = [np.log(probs + 1e-4), probs]
    return keep_labels(fit_noise_model(scores, y, verified).posterior(scores, y), y, verified)


def given_label_posterior(probs: np.ndarray, y: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Bayes' rule, from probabilities of the true class and the noise matrix."""
    joint = probs * matrix.T[y]
    joint[np.arange(len(y)), y] += 1e-12
    return joint / joint.sum(axis=1, keepdims=True)


def keep_labels(posterior: np.ndarray, y: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Make the posterior of the `kept` rows certain of their given label, in place."""
    posterior[kept] = 0
    posterior[kept, y[kept]] = 1
    return posterior


def unjudged_classes(posterior: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Classes whose labels the posterior hardly ever confirms.

    A class too rare or too faint to learn looks just like noise. Its labels must stand.
    """
    given = np.bincount(y, minlength=posterior.shape[1])
    confirmed = np.bincount(y[posterior.argmax(axis=1) == y], minlength=len(given))
    return np.flatnonzero((given > 0) & (confirmed < np.maximum(3, 0.05 * given)))


def noise_matrix(posterior: np.ndarray, y: np.ndarray) -> np.ndarray:
    """T from the rows' posteriors. Each of its rows leans a little toward uniform noise."""
    n_classes = posterior.shape[1]
    given = sparse.csr_array((np.ones(len(y)), (y, np.arange(len(y)))), (n_classes, len(y)))
    counts = (given @ posterior).T
    rate = (counts.sum() - np.trace(counts) + 0.5) / (counts.sum() + 1)
    counts += max(5, n_classes / 2) * _uniform_noise(rate, n_classes)
    return counts / counts.sum(axis=1, keepdims=True)


def fit_noise_model(
    scores: Sequence[np.ndarray], y: np.ndarray, verified: np.ndarray
) -> NoiseModel:
    """Fit a, b and T. Each of `scores` is (n, K), and was made without that row's label."""
    fit = _Likelihood(scores, y, verified)
    no_noise = np.eye(fit.n_classes)
    point = fit.best_blend(no_noise)
    baseline, sharpness = fit.loss(point, no_noise)[0], point[: len(scores)].sum()
    matrix, fits = _uniform_noise(0.05, fit.n_classes), []
    for level in LEVELS:
        point, matrix = fit.best_at(level * sharpness, point, matrix)
        fits.append((point, matrix))
    gains = np.array([baseline - fit.loss(*candidate)[0] for candidate in fits])
    median = int(np.searchsorted(softmax(gains + np.log(LEVEL_PRIOR)).cumsum(), 0.5))
    point, matrix = fits[median]
    if 0 < median < len(LEVELS) // 2 and gains[median] > CERTAIN_GAIN:
        point, matrix = fits[median + 1]

    model = fit.model(point, matrix)
    probs, doubted = model.class_probs(scores)[~verified], y[~verified]
    for _ in range(5):  # The search read a sample; T has too many cells for that.
        matrix = noise_matrix(given_label_posterior(probs, doubted, matrix), doubted)
    return fit.model(point, matrix)


def fit_blend(
    scores: Sequence[np.ndarray], y: np.ndarray, verified: np.ndarray, matrix: np.ndarray
) -> NoiseModel:
    """Fit a and b where T is known."""
    fit = _Likelihood(scores, y, verified)
    return fit.model(fit.best_blend(matrix), matrix)


def tempered_posterior(logits: np.ndarray, y: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Posterior (n, K) for rows that a model never saw, at the temperature that suits them."""

    def probs(log_sharpness: float) -> np.ndarray:
        return softmax(np.exp(log_sharpness) * logits.astype(np.float64), axis=1)

    def loss(log_sharpness: float) -> float:
        likelihood = (probs(log_sharpness) * matrix.T[y]).sum(axis=1)
        return log_sharpness**2 - np.log(likelihood + 1e-12).sum()  # few rows leave it near 1

    best = optimize.minimize_scalar(loss, bounds=(-3, 3), options={"xatol": 0.02}).x
    return given_label_posterior(probs(best), y, matrix)


def _uniform_noise(rate: float, n_classes: int) -> np.ndarray:
    return np.where(np.eye(n_classes, dtype=bool), 1 - rate, rate / (n_classes - 1))


class _Likelihood:
    """The likelihood of a sample of the given labels. A point is the weights a, then the bias b."""

    def __init__(self, scores: Sequence[np.ndarray], y: np.ndarray, verified: np.ndarray) -> None:
        self.n_members, self.n_classes = len(scores), scores[0].shape[1]
        size = max(200_000 // self.n_classes, min(10_000, 1_000_000 // self.n_classes))
        rows = np.random.default_rng(0).permutation(len(y))[:size]
        self.y, self.verified = y[rows], verified[rows]
        # Classes run along the first axis, where NumPy reduces a short axis far faster.
        stacked = np.ascontiguousarray([member[rows].T for member in scores], np.float32)
        stacked -= stacked.mean(axis=1, keepdims=True)
        self.scale = stacked.std(axis=(1, 2)) + 1e-6
        self.scores = stacked / self.scale[:, None, None]

    def model(self, point: np.ndarray, matrix: np.ndarray) -> NoiseModel:
        return NoiseModel(point[: self.n_members] / self.scale, point[self.n_members :], matrix)

    def loss(self, point: np.ndarray, matrix: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log likelihood and its gradient."""
        probs = self._probs(point)
        joint = probs * self._chance_of_label(matrix)
        likelihood = joint.sum(axis=0)
        error = probs - joint / likelihood
        slope = np.r_[np.tensordot(self.scores, error, 2), error.sum(axis=1)]
        return -np.log(likelihood).sum(dtype=np.float64), slope

    def best_blend(self, matrix: np.ndarray) -> np.ndarray:
        start = np.r_[np.full(self.n_members, 1 / self.n_members), np.zeros(self.n_classes)]
        return self._minimise(lambda point: self.loss(point, matrix), start, steps=40)

    def best_at(
        self, sharpness: float, point: np.ndarray, matrix: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best point whose weights sum to `sharpness`, and its T, by turns."""
        m = self.n_members

        def on_simplex(free: np.ndarray) -> np.ndarray:
            return np.r_[free[:m] * sharpness / free[:m].sum(), free[m:]]

        def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
            value, slope = self.loss(on_simplex(free), matrix)
            total = free[:m].sum()
            slope[:m] = (slope[:m] - slope[:m] @ free[:m] / total) * sharpness / total
            return value, slope

        point = point * sharpness / point[:m].sum()
        for _ in range(3):
            probs, y = self._probs(point)[:, ~self.verified], self.y[~self.verified]
            for _ in range(6):
                joint = probs * matrix[:, y]
                matrix = noise_matrix((joint / joint.sum(axis=0)).T, y)
            point = on_simplex(self._minimise(loss, point, steps=6, ridge=0))
        return point, matrix

    def _probs(self, point: np.ndarray) -> np.ndarray:
        weights, bias = np.split(point.astype(np.float32), [self.n_members])
        logits = np.tensordot(weights, self.scores, 1) + bias[:, None]
        # The floor keeps every likelihood positive, and exp clear of slow subnormal numbers.
        odds = np.exp(np.maximum(logits - logits.max(axis=0), -30))
        return odds / odds.sum(axis=0)

    def _chance_of_label(self, matrix: np.ndarray) -> np.ndarray:
        """P(given label | true class), shape (K, n). A verified label is its true class."""
        both = np.hstack([matrix, np.eye(self.n_classes)], dtype=np.float32)
        return both.take(self.y + self.n_classes * self.verified, axis=1)

    def _minimise(
        self, loss: Objective, start: np.ndarray, steps: int, ridge: float = RIDGE
    ) -> np.ndarray:
        def per_row(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, slope = loss(point)
            n = len(self.y)
            return (value + ridge * point @ point / 2) / n, (slope + ridge * point) / n

        bounds = [(1e-6, None)] * self.n_members + [(None, None)] * self.n_classes
        options = {"maxiter": steps, "ftol": 1e-6}
        return optimize.minimize(per_row, start, jac=True, bounds=bounds, options=options).x
