"""Least squares, for the dictionary update, the basis step and the ridge head.

Rank is judged at unit lengths, so that an atom whose codes are all small is not mistaken for a loss of rank.
"""

import numpy as np
from numpy.linalg import eigh, eigvalsh, norm, svd
from scipy.linalg import qr

from sparseref.kernels import RANK_CUTOFF
from sparseref.plumbing.arrays import Matrix, Vector

__all__ = ["gram_pinv", "is_ill_conditioned", "penalised_least_squares"]

WELL_CONDITIONED = 1e3  # a linear system with a smaller condition number loses at most 3 of float64's 16 digits


def is_ill_conditioned(V: Matrix) -> bool:
    """Whether solving with the symmetric, semidefinite V would lose more digits than we can spare."""
    lam = eigvalsh(V)  # smallest first
    return bool(lam[-1] >= WELL_CONDITIONED * lam[0])


def penalised_least_squares(S: Matrix, Y: Matrix, penalty: Vector, prior: Matrix | None = None) -> Matrix:
    """The W (m, q) of least norm that minimises ‖Y − WᵀS‖² + Σ_j penalty_j ‖W_j − prior_j‖², where W_j is row j.

    It solves (SSᵀ + diag(penalty)) W = SYᵀ + diag(penalty) prior, without forming SSᵀ, which loses half the digits.
    Without a prior, the penalty pulls W to zero.
    """
    if prior is None:
        prior = np.zeros((len(S), len(Y)))
    root = np.diag(np.sqrt(penalty))
    design = np.vstack([S.T, root])
    targets = np.vstack([Y.T, root @ prior])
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
    null = Vt[~kept].T / length            # A maps these columns to zero
    return without(null, W)


def gram_pinv(V: Matrix) -> Matrix:
    """The pseudo-inverse of V = XXᵀ, however much the rows of X differ in length."""
    used = np.flatnonzero(V.diagonal())
    block = np.ix_(used, used)
    length = np.sqrt(V.diagonal()[used])[:, None]
    lam, U = eigh(V[block] / length / length.T)
    kept = lam > RANK_CUTOFF * lam.max(initial=0)
    null = U[:, ~kept] / length                   # V maps these columns to zero
    F = U[:, kept] / np.sqrt(lam[kept]) / length  # FᵀVF = I
    F = without(null, F)
    inverse = np.zeros(V.shape)
    inverse[block] = F @ F.T
    return inverse


def without(null: Matrix, W: Matrix) -> Matrix:
    """W less its part in the span of `null`, which changes no fit. That leaves the solution of least norm."""
    if null.size == 0:
        return W
    # With pivots, and the longest rows first, QR keeps the digits of the short rows too.
    order = np.argsort(-norm(null, axis=1))
    Q = np.zeros(null.shape)
    Q[order], _, _ = qr(null[order], mode="economic", pivoting=True)
    return np.asarray(W - Q @ (Q.T @ W))
