"""The ℓ1 codes of SRC and FDDL: for each column b of B, the x that minimises xᵀHx − 2bᵀx + l1 ‖x‖₁. Atoms are unit.

With c = b − Hx and t = l1 / 2, a code is optimal if c_k = t sign(x_k) on its support and |c_k| ≤ t off it. It is done
when no condition is missed by more than a share of t, the tolerance: then it is exact for penalties that near l1.
Atoms drawn from samples are nearly parallel, and on those FISTA and coordinate descent take thousands of passes.
"""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv

from sparseref.plumbing.arrays import Labels, Matrix, Vector
from sparseref.plumbing.checks import warn

TOLERANCE = 1e-3    # a code is exact for a penalty within this share of l1
ROUNDING = 1e-9     # a miss below this counts as none, however small l1 is
MAX_PASSES = 1000   # of `active_set`; five are typical
ADMM_ATOMS = 1000   # with more atoms, a step of ADMM costs too much
BLOCK = 256         # codes that ADMM improves at once
ADMM_CHECKS = 15    # how often ADMM looks at which codes are done, before `active_set` takes over
ADMM_STEPS = 10     # steps between two looks
RELAXATION = 1.8    # ADMM converges with any value below 2, and sooner near it
ENTERING = 20       # atoms that may join a small support in one pass


def allowed_miss(l1: float, tolerance: float) -> float:
    return tolerance * l1 / 2 + ROUNDING


def miss(X: Matrix, C: Matrix, l1: float) -> Any:
    """The most by which each row of X misses an optimality condition, where C = B − XH."""
    return (np.abs(C - l1 / 2 * np.sign(X)) - l1 / 2 * (X == 0)).max(axis=-1, initial=0)


def lasso_codes(H: Matrix, B: Matrix, l1: float, start: Matrix | None = None, tolerance: float = TOLERANCE) -> Matrix:
    """The codes, as columns. H must be positive semidefinite, with B in its range."""
    B = B.T  # samples are rows from here on
    X = np.zeros(B.shape) if start is None else start.T.copy()
    allowed = allowed_miss(l1, tolerance)
    unfinished = admm(H, B, l1, X, allowed) if len(H) <= ADMM_ATOMS else range(len(X))
    misses = np.array([active_set(H, B[j], l1, X[j], allowed) for j in unfinished])
    late = np.sum(misses > allowed)
    if late:
        warn(f"{late} of {len(X)} l1 codes did not converge in {MAX_PASSES} passes: they miss their optimality "
             f"conditions by up to {misses.max():.2g}, where {allowed:.2g} is allowed")
    return X.T


def admm(H: Matrix, B: Matrix, l1: float, X: Matrix, allowed: float) -> Labels:
    """Improve the rows of X in place, many at once, which pays where codes are dense. Says which are not done."""
    rho = max(3 * np.sqrt(l1) * H.diagonal().max(), 0.01)  # any ρ converges; this one is quick on digits and shapes
    inverse = np.linalg.inv(H / rho + np.eye(len(H))).astype(np.float32)
    limit = np.float32(l1 / (2 * rho))
    sparse_enough = len(H) / 8 - 16  # `active_set` is the quicker for a code with no more nonzeros than this
    done = np.zeros(len(X), dtype=bool)
    for rows in np.split(np.arange(len(X)), range(BLOCK, len(X), BLOCK)):
        b = (B[rows] / rho).astype(np.float32)
        v = (X[rows] + np.clip((B[rows] - X[rows] @ H) / rho, -limit, limit)).astype(np.float32)
        for _ in range(ADMM_CHECKS):
            for _ in range(ADMM_STEPS):
                u = np.clip(v, -limit, limit)  # the code is v − u, which is v after soft thresholding
                v += RELAXATION * ((b + v - 2 * u) @ inverse - v + u)
            x = (v - np.clip(v, -limit, limit)).astype(float)
            X[rows] = x
            done[rows] = miss(x, B[rows] - x @ H, l1) <= allowed
            stays = ~done[rows] & (np.count_nonzero(x, axis=1) > sparse_enough)
            rows = rows[stays]
            b = b[stays]
            v = v[stays]
            if len(rows) == 0:
                break
    return np.flatnonzero(~done)


def active_set(H: Matrix, b: Vector, l1: float, x: Vector, allowed: float) -> float:
    """Finish one code in place, and give its miss.

    A pass takes a Newton step on the support and its worst violators. As in Levenberg and Marquardt's method it is
    damped, since these atoms may be dependent, and a step that does not lower the cost is tried again more damped.
    """
    support = np.flatnonzero(x)
    damping = l1 + ROUNDING
    for passes in range(MAX_PASSES + 1):
        c = b - x[support] @ H[support]
        violation = np.abs(c) - l1 / 2
        violation[support] = 0
        worst = max(violation.max(), miss(x[support], c[support], l1))
        if worst <= allowed or passes == MAX_PASSES:
            break
        violators = np.flatnonzero(violation > allowed)
        worst_first = violators[np.argsort(-violation[violators])]
        entering = worst_first[: max(ENTERING, len(support) // 2)]
        atoms = np.concatenate([support, entering])
        signs = np.sign(np.concatenate([x[support], c[entering]]))
        G = H.take(atoms[:, None] * len(H) + atoms)  # H[np.ix_(atoms, atoms)], but quicker
        G.flat[:: len(G) + 1] += damping             # on the diagonal
        old = x[atoms]
        new = with_signs(G, b[atoms] - l1 / 2 * signs + damping * old, signs)
        step = new - old
        damped_change = step @ (G @ step - 2 * c[atoms] + l1 * signs)
        if damped_change < damping * (step @ step):  # the undamped cost falls
            x[atoms] = new
            support = atoms[new != 0]
            damping = max(damping / 2, ROUNDING)
        else:
            damping *= 8
    return float(worst)


def with_signs(G: Matrix, r: Vector, signs: Vector) -> Vector:
    """Solve Gx = r, and again without the entries that come out with the wrong sign, until none does."""
    kept = np.arange(len(r))
    x = np.zeros(len(r))
    while len(kept):
        block = G.take(kept, axis=0).take(kept, axis=1)
        _, solution, _ = dposv(block.T, r[kept], overwrite_a=True)  # Cholesky, without the checks of `solve`
        right = solution * signs[kept] > 0
        if right.all():
            x[kept] = solution
            break
        kept = kept[right]
    return x
