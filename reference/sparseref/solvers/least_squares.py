"""Least squares, for the dictionary update, the basis step and the ridge head.

Rank is judged at unit lengths, so that an atom whose codes are all small is not mistaken for a loss of rank.
"""

import numpy as np
from numpy.linalg import eigh, norm, qr, svd

from sparseref.kernels import RANK_CUTOFF
from sparseref.plumbing.arrays import Matrix, Vector

__all__ = ["gram_pinv", "penalised_least_squares"]


def penalised_least_squares(S: Matrix, Y: Matrix, penalty: Vector, prior: Matrix) -> Matrix:
    """The W (m, q) of least norm that minimises ‖Y − WᵀS‖² + Σ_j penalty_j ‖W_j − prior_j‖², where W_j is row j.

    It solves (SSᵀ + diag(penalty)) W = SYᵀ + diag(penalty) prior, without forming SSᵀ, which loses half the digits.
    """
    root = np.diag(np.sqrt(penalty))
    design, targets = np.vstack([S.T, root]), np.vstack([Y.T, root @ prior])
    used = design.any(axis=0)
    W = np.zeros(prior.shape)
    if used.any():
        W[used] = least_squares(design[:, used], targets)
    return W


def least_squares(A: Matrix, Z: Matrix) -> Matrix:
    """The W of least norm that minimises ‖Z − AW‖, for a tall A without zero columns."""
    length = norm(A, axis=0)[:, None]
    U, sigma, Vt = svd(A / length.T, full_matrices=False)
    kept = sigma > np.finfo(float).eps * len(A) * sigma[0]
    F = Vt[kept].T / sigma[kept] / length  # AF has orthonormal columns
    W = F @ (U[:, kept].T @ Z)
    W += F @ (F.T @ (A.T @ (Z - A @ W)))   # a small row of W drowns in the rounding of the others: recover it
    return without(Vt[~kept].T / length, W)


def gram_pinv(V: Matrix) -> Matrix:
    """The pseudo-inverse of V = XXᵀ, however much the rows of X differ in length."""
    used = np.flatnonzero(V.diagonal())
    block, length = np.ix_(used, used), np.sqrt(V.diagonal()[used])[:, None]
    lam, U = eigh(V[block] / length / length.T)
    kept = lam > RANK_CUTOFF * lam.max(initial=0)
    F = without(U[:, ~kept] / length, U[:, kept] / np.sqrt(lam[kept]) / length)
    inverse = np.zeros(V.shape)
    inverse[block] = F @ F.T
    return inverse


def without(null: Matrix, W: Matrix) -> Matrix:
    """W less its part in the span of `null`, which changes no fit. That leaves the solution of least norm."""
    Q, _ = qr(null)
    return np.asarray(W - Q @ (Q.T @ W))
