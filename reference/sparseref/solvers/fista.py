"""FISTA (Beck and Teboulle), the solver that the first paper names for ℓ1 codes."""

import numpy as np
from numpy.linalg import lstsq, norm

from sparseref.plumbing.arrays import Matrix, Vector, in_float64
from sparseref.plumbing.checks import warn

__all__ = ["fista"]

GAP = 1e-4  # a code is done once its cost is proved to be within this share of the least
RUNS = [300 * 2**k for k in range(8)]  # the steps of each run; the next starts where it ends, without its momentum


@in_float64
def fista(D: Matrix, Z: Matrix, lam: float) -> Matrix:
    """The X that minimises ‖Z − DX‖² + lam Σ|X_kj|. Each sample stops on its own, so no code depends on the others."""
    if lam == 0 or not D.any():
        return np.asarray(lstsq(D, Z, rcond=None)[0], dtype=float)
    X = np.zeros((D.shape[1], Z.shape[1]))
    unsolved = np.ones(Z.shape[1], dtype=bool)
    for n_iter in RUNS:
        X[:, unsolved] = accelerated(D, Z[:, unsolved], lam, X[:, unsolved], n_iter)
        gap = relative_gap(D, Z, lam, X)
        unsolved = gap > GAP
        if not unsolved.any():
            return X
    warn(f"FISTA met its limit of {sum(RUNS):,} steps: {unsolved.sum()} of {len(gap)} codes may cost up to "
         f"{gap.max():.2%} more than the best. A larger ℓ1 penalty converges sooner")
    return X


def accelerated(D: Matrix, Z: Matrix, lam: float, X: Matrix, n_iter: int) -> Matrix:
    """n_iter steps from X. The excess cost falls like 1 / n_iter²."""
    L = 2 * norm(D, 2) ** 2  # the gradient's Lipschitz constant
    V = X
    t = 1.0
    for _ in range(n_iter):
        U = V - 2 * D.T @ (D @ V - Z) / L                          # a gradient step
        X_next = np.sign(U) * np.maximum(np.abs(U) - lam / L, 0)   # soft thresholding
        t_next = (1 + np.sqrt(1 + 4 * t**2)) / 2
        V = X_next + (t - 1) / t_next * (X_next - X)               # momentum
        X = X_next
        t = t_next
    return X


def relative_gap(D: Matrix, Z: Matrix, lam: float, X: Matrix) -> Vector:
    """Each sample's duality gap over its cost. Any u with |Dᵀu| ≤ lam / 2 bounds the cost below by 2uᵀz − ‖u‖²."""
    R = Z - D @ X
    cost = np.sum(R**2, axis=0) + lam * np.abs(X).sum(axis=0)
    U = R / np.maximum(1, 2 * np.abs(D.T @ R).max(axis=0) / lam)
    bound = np.sum(2 * U * Z - U**2, axis=0)
    size = np.maximum(cost, GAP * np.sum(Z**2, axis=0))  # next to ‖z‖², a smaller cost is as good as none
    return np.asarray((cost - bound) / np.where(size > 0, size, 1))
