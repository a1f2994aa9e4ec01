"""FISTA (Beck and Teboulle), the solver that the first paper names for ℓ1 codes."""

import numpy as np
from numpy.linalg import norm

from sparseref.arrays import Matrix, in_float64

__all__ = ["fista"]


@in_float64
def fista(D: Matrix, Z: Matrix, lam: float, n_iter: int = 300) -> Matrix:
    """An approximate answer to min ‖Z − DX‖² + lam Σ|X_kj|; the excess cost falls like 1 / n_iter².

    The number of iterations is fixed, so a sample's code does not depend on the others.
    """
    X = V = np.zeros((D.shape[1], Z.shape[1]))
    if not D.any():
        return X
    L = 2 * norm(D, 2) ** 2  # the gradient's Lipschitz constant
    t = 1.0
    for _ in range(n_iter):
        U = V - 2 * D.T @ (D @ V - Z) / L                          # a gradient step
        X_next = np.sign(U) * np.maximum(np.abs(U) - lam / L, 0)   # soft thresholding
        t_next = (1 + np.sqrt(1 + 4 * t**2)) / 2
        V = X_next + (t - 1) / t_next * (X_next - X)               # momentum
        X, t = X_next, t_next
    return X
