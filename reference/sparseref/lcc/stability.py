"""How far a code and a prediction can move when the model does. Derivation: derivations/12-generalization.md."""

import numpy as np
from numpy.linalg import norm, svd

from sparseref.plumbing.arrays import Matrix, Vector

__all__ = ["code_radius", "prediction_radius"]


def code_radius(x: Vector, B: Matrix, s: Vector, lambda_c: float, epsilon: float) -> float:
    """The lemma's Δ for a code s that stands for φ_B(x), exactly or not; infinity if the lemma's test fails.

    If x and each atom move by at most ε, the optimal code has the signs of s, and lies within Δ of it.
    """
    I = s != 0
    r = x - B @ s
    rho = norm(x[:, None] - B, axis=0)
    t = lambda_c * rho**2 / 2

    mu = least_singular_value(B[:, I]) - epsilon * np.sqrt(I.sum())
    if mu <= 0:
        return np.inf
    c = epsilon * norm(r) + 2 * lambda_c * epsilon * (rho + epsilon)  # what an atom's own condition can shift by
    miss = np.abs(B.T @ r - np.sign(s) * t)                           # how far s is from meeting it, on the support
    g = norm(c[I] + miss[I])
    v = epsilon * (1 + norm(s, 1))                                    # what the residual of s can move by
    Delta = g / mu**2 + v / mu

    none_leaves = np.abs(s) > Delta
    none_enters = t - np.abs(B.T @ r) > c + (norm(B, axis=0) + epsilon) * np.hypot(v, g / mu)
    return float(Delta) if none_leaves[I].all() and none_enters[~I].all() else np.inf


def least_singular_value(B_I: Matrix) -> float:
    """The least ‖B_I u‖ of a unit u: infinite for no atoms, and zero for more atoms than dimensions."""
    d, k = B_I.shape
    if k > d:
        return 0.0
    if k == 0:
        return np.inf
    return float(svd(B_I, compute_uv=False).min())


def prediction_radius(S: Matrix, Delta: Vector, w: Matrix, eta: float) -> Matrix:
    """(q, n): how far wᵀs + b can move, if each code keeps its signs and moves by Δ, and w and b by η an entry."""
    stable = np.isfinite(Delta)
    Delta = np.where(stable, Delta, 0)
    I = S != 0
    from_code = np.sqrt(w.T**2 @ I) * Delta
    from_head = eta * (1 + np.abs(S).sum(axis=0) + np.sqrt(I.sum(axis=0)) * Delta)
    return np.where(stable, from_code + from_head, np.inf)
