"""Newton's method for a convex loss of linear predictions. Derivation: derivations/11-feature-map.md.

It reads only the slopes of the loss, never its value, in which one outlier would drown all other samples.
"""

from collections.abc import Callable

import numpy as np
from numpy.linalg import norm, solve

from sparseref.plumbing.arrays import Matrix, Vector

__all__ = ["newton"]

MOST_STEPS = 1000
SOLVED = 1e-9  # the length of the gradient, as a share of that of the loss's slopes, at which a row is done
ROUNDING = 4 * np.finfo(float).eps

Slopes = Callable[[Matrix], Matrix]  # predictions F -> ℓ′(F), scaled so that ℓ″ ≤ 1


def newton(slopes: Slopes, Q: Matrix, penalty: Vector, C: Matrix) -> tuple[Matrix, float]:
    """From C, the C that minimises ℓ(CQ) + ½ Σ_k penalty_k ‖C_(k)‖², for a Q with orthonormal rows.

    Also returns how far it is from done: 0, or after MOST_STEPS the gradient's share of the slopes.
    """
    width = np.abs(slopes(C @ Q)).max(axis=1, keepdims=True)
    for _ in range(MOST_STEPS):
        F = C @ Q
        G = slopes(F)
        gradient = G @ Q.T + penalty * C
        rounding = ROUNDING * (np.abs(C) @ np.abs(Q) + np.abs(G))
        unsolved = norm(gradient, axis=1) > SOLVED * norm(G, axis=1) + norm(rounding, axis=1)
        if not unsolved.any():
            return C, 0.0
        step = np.zeros(C.shape)
        for i in np.flatnonzero(unsolved).tolist():
            h, error = curvatures(slopes, F, G, i, rounding[i].max(), width[i, 0])
            curved = h > error
            hessian = (Q[:, curved] * h[curved]) @ Q[:, curved].T + np.diag(penalty + 100 * error**2)
            step[i] = -solve(hessian, gradient[i])
        C = C + shortened(slopes, Q, penalty, C, step)
    return C, float(norm(gradient) / (norm(G) + norm(penalty * C)))


def curvatures(slopes: Slopes, F: Matrix, G: Matrix, i: int, rounding: float, width: float) -> tuple[Vector, float]:
    """ℓ″ along row i by differences, and its error. The shift lies midway between rounding and the loss's width."""
    shift = np.sqrt(rounding * max(width, rounding))
    shifted = F.copy()
    shifted[i] += shift
    return (slopes(shifted)[i] - G[i]) / shift, rounding / shift


def shortened(slopes: Slopes, Q: Matrix, penalty: Vector, C: Matrix, step: Matrix) -> Matrix:
    """The step, scaled to end near the lowest point along it: row by row, and then as a whole in case rows interact."""
    F, move = C @ Q, step @ Q

    def derivatives(t: Vector) -> Vector:
        along = np.sum(slopes(F + t[:, None] * move) * move, axis=1)
        return np.asarray(along + np.sum(penalty * (C + t[:, None] * step) * step, axis=1))

    t = line_search(derivatives, len(C))
    t = t * line_search(lambda whole: np.array([t @ derivatives(whole * t)]), 1)
    return t[:, None] * step


def line_search(derivatives: Callable[[Vector], Vector], count: int) -> Vector:
    """For each of `count` convex functions, a t at which most of its descent is spent. Newton's t = 1 comes first."""
    steepest = np.abs(derivatives(np.zeros(count)))
    t, low, high = np.ones(count), np.zeros(count), np.full(count, np.inf)
    for _ in range(100):  # enough to find any scale, and then to halve the bracket down to rounding
        slope = derivatives(t)
        falling = slope <= 1e-6 * steepest
        low, high = np.where(falling, t, low), np.where(falling, high, t)
        found = (falling & (slope >= -0.1 * steepest)) | (high - low <= ROUNDING * low)
        if found.all():
            break
        trial = np.where(high == np.inf, 8 * t, np.where(low == 0, t / 8, (low + high) / 2))
        t = np.where(found, t, trial)
    return low
