"""Least squares with a diagonal penalty: the basis step and the ridge head are both of this form."""

import numpy as np
from scipy.linalg import cho_solve

from sparseref.arrays import Matrix, Vector

__all__ = ["penalised_least_squares"]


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
    """The W of least norm that minimises ‖Z − AW‖, for an A without zero columns."""
    lengths = np.linalg.norm(A, axis=0)
    unit = A / lengths  # so that an atom whose codes are all small is not mistaken for a loss of rank
    W, _, rank, _ = np.linalg.lstsq(unit, Z, rcond=None)
    if rank < len(W):
        return np.asarray(np.linalg.lstsq(A, Z, rcond=None)[0], dtype=float)
    # The row of such an atom is small, and drowned in the rounding of the others. One correction recovers it.
    W += cho_solve((np.linalg.qr(unit, mode="r"), False), unit.T @ (Z - unit @ W))
    return np.asarray(W / lengths[:, None])
