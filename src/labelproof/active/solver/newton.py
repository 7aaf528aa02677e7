"""Two classes and few columns: Newton's method with an exact Hessian, compiled.

The study solves millions of these tiny problems. The loops are written out and use no NumPy
routines, which keeps the first compilation to a few seconds; it is cached after that.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

_MOST_STEPS = 200
# The Hessian's factor is used again until some margin has moved this far.
_STALE = 0.3


def _kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    how = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}
    try:
        return njit(function, cache=True, **how)
    except RuntimeError:  # Numba has nowhere to write, so each process compiles for itself
        return njit(function, **how)


def minimise(
    x: np.ndarray,
    y: np.ndarray,
    used: np.ndarray,
    penalties: np.ndarray,
    weights: np.ndarray,
    tolerance: float,
) -> None:
    """Solve in place, starting from `weights` (subsets, settings, 2, d). See `logistic.Solver`."""
    n, d = x.shape
    room = np.empty((d + 3, d)), np.empty((d + 4, n))
    _each_problem(x, y, used, penalties, weights, tolerance, *room)


@_kernel
def _each_problem(
    x: np.ndarray,
    y: np.ndarray,
    used: np.ndarray,
    penalties: np.ndarray,
    weights: np.ndarray,
    tolerance: float,
    by_column: np.ndarray,
    by_row: np.ndarray,
) -> None:
    d = x.shape[1]
    w = by_column[d + 2]
    for subset in range(len(used)):
        n = d - d  # A literal 0 would make Numba compile `_descend` twice.
        for i in range(len(x)):
            if used[subset, i]:
                for a in range(d):
                    by_row[a, n] = x[i, a] if y[i] else -x[i, a]
                n += 1
        for setting in range(len(penalties)):
            for a in range(d):
                w[a] = weights[subset, setting, 1, a] - weights[subset, setting, 0, a]
            _descend(w, penalties[setting], n, tolerance, by_column, by_row)
            for a in range(d):
                weights[subset, setting, 1, a] = w[a] / 2
                weights[subset, setting, 0, a] = -w[a] / 2


@_kernel
def _descend(
    w: np.ndarray,
    penalty: np.ndarray,
    n: int,
    tolerance: float,
    factor: np.ndarray,
    signed: np.ndarray,
) -> None:
    """Minimise Σ log(1 + exp(−w · signed[:d, i])) + ½ Σ penalty w², over the first n columns.

    The rows of `factor` and `signed` after the first d are scratch space.
    """
    d = len(w)
    gradient, step = factor[d], factor[d + 1]
    margin, change = signed[d][:n], signed[d + 1][:n]
    miss, scaled = signed[d + 2][:n], signed[d + 3][:n]
    _project(signed, w, margin)
    drift = _STALE
    for _ in range(_MOST_STEPS):
        for i in range(n):
            miss[i] = 1 / (1 + math.exp(margin[i]))
        for a in range(d):
            pull = 0.0
            for i in range(n):
                pull += signed[a, i] * miss[i]
            gradient[a] = pull - penalty[a] * w[a]
        if drift >= _STALE:
            _factor_hessian(signed, miss, penalty, scaled, factor)
            drift = 0.0
        _solve(factor, gradient, step)
        _project(signed, step, change)
        largest = 0.0
        for i in range(n):
            if abs(change[i]) > largest:
                largest = abs(change[i])
        # Moving no margin by 1 changes the curvature too little for a full step to overshoot.
        length = 1.0 if largest < 1 else _step_length(margin, change, w, step, penalty)
        for a in range(d):
            w[a] += length * step[a]
        for i in range(n):
            margin[i] += length * change[i]
        drift += largest
        if largest * drift < tolerance:  # About the error that is left.
            break


@_kernel
def _factor_hessian(
    signed: np.ndarray, miss: np.ndarray, penalty: np.ndarray, scaled: np.ndarray, out: np.ndarray
) -> None:
    """The Hessian's Cholesky factor, in the lower triangle, with its diagonal inverted.

    It takes four entries of a column at a time, because the sums are too short to be fast alone.
    """
    d, n = len(penalty), len(miss)
    for b in range(d):
        for i in range(n):
            scaled[i] = signed[b, i] * miss[i] * (1 - miss[i])
        inverse = 1.0
        for a0 in range(b, d, 4):
            a1, a2, a3 = min(a0 + 1, d - 1), min(a0 + 2, d - 1), min(a0 + 3, d - 1)
            t0 = t1 = t2 = t3 = 0.0
            for i in range(n):
                t0 += scaled[i] * signed[a0, i]
                t1 += scaled[i] * signed[a1, i]
                t2 += scaled[i] * signed[a2, i]
                t3 += scaled[i] * signed[a3, i]
            for k in range(b):
                t0 -= out[b, k] * out[a0, k]
                t1 -= out[b, k] * out[a1, k]
                t2 -= out[b, k] * out[a2, k]
                t3 -= out[b, k] * out[a3, k]
            if a0 == b:
                inverse = 1 / math.sqrt(abs(t0 + penalty[b]))
            out[a0, b], out[a1, b] = t0 * inverse, t1 * inverse
            out[a2, b], out[a3, b] = t2 * inverse, t3 * inverse
        out[b, b] = inverse


@_kernel
def _project(signed: np.ndarray, w: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for a in range(len(w)):
        for i in range(len(out)):
            out[i] += w[a] * signed[a, i]


@_kernel
def _solve(factor: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    d = len(right)
    for a in range(d):
        total = right[a]
        for k in range(a):
            total -= factor[a, k] * out[k]
        out[a] = total * factor[a, a]
    for a in range(d - 1, -1, -1):
        solved = out[a] = out[a] * factor[a, a]
        for k in range(a):
            out[k] -= factor[a, k] * solved


@_kernel
def _step_length(
    margin: np.ndarray, change: np.ndarray, w: np.ndarray, step: np.ndarray, penalty: np.ndarray
) -> float:
    """The first of 1, ½, ¼, … at which the objective still falls. Convexity makes that a gain."""
    length = 1.0
    while length > 1e-15:
        slope = 0.0
        for a in range(len(w)):
            slope += penalty[a] * (w[a] + length * step[a]) * step[a]
        for i in range(len(margin)):
            slope -= change[i] / (1 + math.exp(margin[i] + length * change[i]))
        if slope <= 0:
            break
        length /= 2
    return length
