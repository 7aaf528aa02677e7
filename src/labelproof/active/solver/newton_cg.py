"""Many classes or many columns: Newton's method with conjugate gradients.

All the folds and settings advance together, so each step is a few large matrix products.
"""

import numpy as np
from scipy.special import log_softmax, softmax

_MOST_STEPS, _MOST_INNER_STEPS, _MOST_HALVINGS = 200, 200, 50
_NO_GAIN = 1e-20


def minimise(
    x: np.ndarray,
    y: np.ndarray,
    used: np.ndarray,
    penalties: np.ndarray,
    weights: np.ndarray,
    tolerance: float,
) -> None:
    """Solve in place, starting from `weights` (subsets, settings, K, d). See `logistic.Solver`."""
    subsets, settings, classes, d = weights.shape
    # Two opposite rows of weights have half the squared length of their difference.
    penalties = penalties * (2 if classes == 2 else 1)
    # The intercept is last. The other columns share one penalty, so they may be rotated.
    axes = _principal_axes(x[:, :-1])
    rotated = np.column_stack([x[:, :-1] @ axes, x[:, -1]])
    penalty = np.where(np.arange(rotated.shape[1]) < axes.shape[1], penalties[:, :1], 0)
    penalty[:, -1] = penalties[:, -1]
    flat = weights.reshape(-1, classes, d)
    start = np.concatenate([flat[..., :-1] @ axes, flat[..., -1:]], axis=2)
    solved = _descend(
        rotated,
        np.equal.outer(np.arange(classes), y),
        np.repeat(used, settings, axis=0)[:, None, :].astype(float),
        np.tile(penalty, (subsets, 1))[:, None, :],
        start,
        tolerance,
    )
    restored = np.concatenate([solved[..., :-1] @ axes.T, solved[..., -1:]], axis=2)
    weights[...] = restored.reshape(weights.shape)


def _principal_axes(x: np.ndarray) -> np.ndarray:
    """A basis of the rows' span, where the solution lies and the Hessian is nearly diagonal."""
    wide = x.shape[1] > len(x)
    squares, vectors = np.linalg.eigh(x @ x.T if wide else x.T @ x)
    kept = squares > 1e-13 * squares.max(initial=0)
    return x.T @ (vectors[:, kept] / np.sqrt(squares[kept])) if wide else vectors[:, kept]


def _descend(
    x: np.ndarray,
    targets: np.ndarray,
    used: np.ndarray,
    penalty: np.ndarray,
    weights: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """`weights` (problems, K, d), `used` (problems, 1, n), `penalty` (problems, 1, d)."""
    live = np.arange(len(weights))
    left = tolerance ** (1 / 3)  # The share of its error that a step may leave.
    for _ in range(_MOST_STEPS):
        w, rows, ridge = weights[live], used[live], penalty[live]
        logits = _times(w, x.T)
        p = softmax(logits, axis=1)
        downhill = _times((targets - p) * rows, x) - ridge * w
        step = _conjugate_gradients(x, p, rows, ridge, downhill, left)
        change = _times(step, x.T)
        length = np.ones((len(live), 1, 1))
        largest = np.abs(change).max(axis=(1, 2))
        far = np.flatnonzero(largest > 0.5)  # A shorter step hardly changes the curvature.
        before = _objective(logits[far], w[far], targets, rows[far], ridge[far])
        for _ in range(_MOST_HALVINGS):
            if not len(far):
                break
            moved = logits[far] + length[far] * change[far], w[far] + length[far] * step[far]
            worse = _objective(*moved, targets, rows[far], ridge[far]) > before
            far, before = far[worse], before[worse]
            length[far] /= 2
        weights[live] = w + length * step
        unfinished = largest * np.maximum(largest, left) > tolerance
        live = live[unfinished & (_dot(step, downhill).ravel() > _NO_GAIN)]
        if not len(live):
            break
    return weights


def _conjugate_gradients(
    x: np.ndarray,
    p: np.ndarray,
    used: np.ndarray,
    penalty: np.ndarray,
    right: np.ndarray,
    left: float,
) -> np.ndarray:
    """Roughly solve Hessian · step = right, with the Hessian's diagonal as preconditioner."""
    weighted = p * used
    curvature = (weighted * (1 - p)).mean(axis=1, keepdims=True)
    diagonal = _times(curvature, x * x) + penalty
    # One scale for all classes keeps the weights summing to zero over them, as the solution does.
    residual = right - right.mean(axis=1, keepdims=True)
    # A rough direction needs only single precision, unless probabilities would round to 1 in it.
    precision = "float32" if curvature.max(axis=2).min() > 1e-5 else "float64"
    size = np.abs(residual).max(axis=(1, 2), keepdims=True) + 1e-300
    x, p, weighted, penalty, inverse, residual = (
        array.astype(precision)
        for array in (x, p, weighted, penalty, 1 / diagonal, residual / size)
    )
    step, direction = np.zeros_like(residual), residual * inverse
    energy = _dot(residual, direction)
    enough = left**2 * energy
    for _ in range(_MOST_INNER_STEPS):
        going = energy > enough
        if not going.any():
            break
        change = _times(direction, x.T)
        change -= np.einsum("pkn,pkn->pn", change, p)[:, None]
        curved = _times(change * weighted, x) + penalty * direction
        bend = _dot(direction, curved)
        length = np.divide(energy, bend, out=np.zeros_like(bend), where=going & (bend > 0))
        step += length * direction
        residual -= length * curved
        scaled = residual * inverse
        energy, previous = _dot(residual, scaled), energy
        ratio = np.divide(energy, previous, out=np.zeros_like(bend), where=going)
        direction = scaled + ratio * direction
    step = step * size
    return step - step.mean(axis=1, keepdims=True)


def _objective(
    logits: np.ndarray, w: np.ndarray, targets: np.ndarray, used: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    loss = -(log_softmax(logits, axis=1) * targets).sum(axis=1)
    return (loss * used[:, 0]).sum(axis=1) + (penalty * w * w).sum(axis=(1, 2)) / 2


def _times(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """One large product, where `@` would make a small one for each problem."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:2], -1)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("pkd,pkd->p", a, b)[:, None, None]
