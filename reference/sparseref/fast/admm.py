"""Approximate lasso codes for many samples, by the alternating direction method of multipliers in float32."""

import numpy as np

from sparseref.arrays import Matrix, Vector

RELAXATION = 1.8  # any value between 0 and 2 converges


def rough_lasso(lam: Vector, V: Matrix, products: Matrix, t: Matrix | float, rho: float, n_iter: int) -> Matrix:
    """For each row zᵀA of `products`, nearly the s that minimises ‖z − As‖² + 2 Σ_j t_j |s_j|.

    AᵀA is V diag(lam) Vᵀ. Unlike FISTA it stays quick on nearly parallel atoms, as each step solves with AᵀA + ρI.
    """
    shrink = (V * (lam / (lam + rho))).T  # ρ(AᵀA + ρI)⁻¹ = I − V shrink
    ridge = (products - products @ V @ shrink) / rho
    V_32, shrink_32, ridge_32, limit = (np.asarray(M, dtype=np.float32) for M in (V, shrink, ridge, t / rho))
    v = np.zeros_like(ridge_32)
    for _ in range(n_iter):
        u = np.clip(v, -limit, limit)  # the code is v − u, which is v after soft thresholding
        v += RELAXATION * (ridge_32 - u - (v - 2 * u) @ V_32 @ shrink_32)
    return np.asarray(v - np.clip(v, -limit, limit), dtype=float)
