"""Newton's method for a convex loss of linear predictions. Derivation: derivations/11-feature-map.md.

It reads only the slopes of the loss, never its value, in which one outlier would drown all other samples.
Each row of the predictions belongs to one target, and gets its own Newton step.
"""

from collections.abc import Callable

import numpy as np
from numpy.linalg import norm, solve

from sparseref.plumbing.arrays import Matrix, Vector

__all__ = ["newton"]

MOST_STEPS = 1000
SOLVED = 1e-9  # the length of the gradient, as a share of that of the loss's slopes, at which a row is done
ROUNDING = 4 * np.finfo(float).eps
GROUPS = 3     # of rows, whose curvatures are measured together

MOST_TRIALS = 100  # of a line search: enough to find any scale, and then to halve the bracket down to rounding
SPENT = 0.1        # it ends once the slope is down to this share of the first,
OVERSHOOT = 1e-6   # or has turned upward by no more than this share
STRIDE = 8         # until the lowest point is bracketed, each trial is this much longer or shorter

Slopes = Callable[[Matrix], Matrix]  # predictions F -> ℓ′(F), scaled so that ℓ″ ≤ 1
Progress = Callable[[str], object]   # is told in words how far the work has come


def quietly(line: str) -> None:
    """The `Progress` that shows nothing."""


def newton(slopes: Slopes, Q: Matrix, penalty: Vector, C: Matrix, progress: Progress = quietly) -> tuple[Matrix, float]:
    """From C, the C that minimises ℓ(CQ) + ½ Σ_k penalty_k ‖C_(k)‖², for a Q with orthonormal rows.

    Also returns how far it is from done: 0, or after MOST_STEPS the gradient's share of the slopes.
    """
    width = np.abs(slopes(C @ Q)).max(axis=1)
    for number in range(1, MOST_STEPS + 1):
        F = C @ Q
        G = slopes(F)
        gradient = G @ Q.T + penalty * C
        rounding = ROUNDING * (np.abs(C) @ np.abs(Q) + np.abs(G))
        unsolved = norm(gradient, axis=1) > SOLVED * norm(G, axis=1) + norm(rounding, axis=1)
        if not unsolved.any():
            return C, 0.0
        progress(f"step {number}")
        H, error = curvatures(slopes, F, G, rounding.max(axis=1), width)
        step = np.zeros(C.shape)
        for i in np.flatnonzero(unsolved):
            step[i] = -solve(hessian(Q, H[i], error[i], penalty), gradient[i])
        C = C + shortened(slopes, Q, penalty, C, step)
    return C, float(norm(gradient) / (norm(G) + norm(penalty * C)))


def curvatures(slopes: Slopes, F: Matrix, G: Matrix, rounding: Vector, width: Vector) -> tuple[Matrix, Vector]:
    """ℓ″ at each entry of F, by differences of the slopes G, and each row's error.

    A whole group of rows is shifted at once, so the cost is linear in the number of rows. That is exact for a loss that
    is a sum over entries. Where rows interact it is an estimate, which may cost steps but cannot move the answer.
    """
    shift = np.sqrt(rounding * np.maximum(width, rounding))  # midway between rounding and the width of the loss
    shift[shift == 0] = 1                                    # a row of zeros, which is solved already
    H = np.zeros(F.shape)
    for first in range(min(GROUPS, len(F))):
        rows = slice(first, None, GROUPS)
        shifted = F.copy()
        shifted[rows] += shift[rows, None]
        H[rows] = (slopes(shifted)[rows] - G[rows]) / shift[rows, None]
    return H, rounding / shift


def hessian(Q: Matrix, h: Vector, error: float, penalty: Vector) -> Matrix:
    """Q diag(h) Qᵀ + diag(penalty). A curvature within its error counts as none, and a floor keeps the sum regular."""
    curved = h > error
    floor = (10 * error) ** 2
    return np.asarray((Q[:, curved] * h[curved]) @ Q[:, curved].T + np.diag(penalty + floor))


def shortened(slopes: Slopes, Q: Matrix, penalty: Vector, C: Matrix, step: Matrix) -> Matrix:
    """The step, scaled to end near the lowest point along it: row by row, and then as a whole in case rows interact."""
    F = C @ Q
    move = step @ Q

    def derivatives(t: Vector) -> Vector:
        of_loss = np.sum(slopes(F + t[:, None] * move) * move, axis=1)
        of_penalty = np.sum(penalty * (C + t[:, None] * step) * step, axis=1)
        return np.asarray(of_loss + of_penalty)

    t = line_search(derivatives, len(C))

    def derivative_of_whole(share: Vector) -> Vector:
        return np.array([t @ derivatives(share * t)])

    share = line_search(derivative_of_whole, 1)
    return (share * t)[:, None] * step


def line_search(derivatives: Callable[[Vector], Vector], count: int) -> Vector:
    """For each of `count` convex functions, a t at which most of its descent is spent. Newton's t = 1 comes first."""
    steepest = np.abs(derivatives(np.zeros(count)))
    t = np.ones(count)
    low = np.zeros(count)           # the function still falls here,
    high = np.full(count, np.inf)   # and rises here
    for _ in range(MOST_TRIALS):
        slope = derivatives(t)
        falling = slope <= OVERSHOOT * steepest
        low = np.where(falling, t, low)
        high = np.where(falling, high, t)
        spent = falling & (slope >= -SPENT * steepest)
        found = spent | (high - low <= ROUNDING * low)
        if found.all():
            break
        trial = np.select([high == np.inf, low == 0], [t * STRIDE, t / STRIDE], default=(low + high) / 2)
        t = np.where(found, t, trial)
    return low
