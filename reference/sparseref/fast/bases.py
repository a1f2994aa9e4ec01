"""Orthonormal bases from Gram matrices, which is several times faster than Householder's QR."""

import numpy as np
from numpy.linalg import LinAlgError, cholesky, eigh, inv, norm, qr

from sparseref.kernels import RANK_CUTOFF
from sparseref.plumbing.arrays import Matrix
from sparseref.solvers.omp import lengths

CHOLESKY_CONDITION = 1e10  # a Gram matrix's condition number up to which its factor keeps six digits of every column
SMALL_TRIANGLE = 64        # the side up to which halving a triangle gains nothing
MOSTLY_NEW = 0.25          # a unit column that keeps less of its square outside a span was only that span's rounding


def triangular_inverse(R: Matrix) -> Matrix:
    """The inverse of an upper triangular R, by halves. scipy has such a routine, but see fast/normal.py."""
    if len(R) <= SMALL_TRIANGLE:
        return np.asarray(inv(R))
    first = slice(len(R) // 2)
    second = slice(len(R) // 2, None)
    S = np.zeros(R.shape)
    S[first, first] = triangular_inverse(R[first, first])
    S[second, second] = triangular_inverse(R[second, second])
    S[first, second] = -S[first, first] @ R[first, second] @ S[second, second]
    return S


def cholesky_factors(G: Matrix) -> tuple[Matrix, Matrix] | None:
    """The triangular R with RᵀR = G, and its inverse. None unless G is surely far from singular."""
    try:
        R: Matrix = np.asarray(cholesky(G)).T
    except LinAlgError:
        return None
    S = triangular_inverse(R)
    with np.errstate(over="ignore"):
        condition = norm(G, 1) * np.vdot(S, S)  # these are at least ‖G‖ and ‖G⁻¹‖
    return (R, S) if condition <= CHOLESKY_CONDITION else None


def whitening(G: Matrix) -> tuple[Matrix, Matrix]:
    """R and S with RᵀR = G and RS = I, so that SᵀGS = I. S has a column for each eigenvalue of G that is not zero."""
    factors = cholesky_factors(G)
    if factors is not None:
        return factors
    lam, V = eigh(G)
    kept = lam > RANK_CUTOFF * lam[-1]
    root = np.sqrt(lam[kept])
    return (V[:, kept] * root).T, V[:, kept] / root


def rough_qr(M: Matrix) -> tuple[Matrix, Matrix]:
    """Q and R with M = QR, where the columns of Q are orthonormal to about six digits."""
    G = M.T @ M
    length = np.sqrt(G.diagonal())
    factors = cholesky_factors(G / length / length[:, None]) if length.all() else None
    if factors is None:
        return qr(M)
    R, S = factors
    return M @ (S / length[:, None]), R * length


def orthonormal(M: Matrix) -> Matrix:
    """Orthonormal columns, as many as M has, whose span holds M's. A second round makes them as exact as `qr`'s."""
    Q, _ = rough_qr(M)
    Q, _ = rough_qr(Q)
    return Q


def extension(Q: Matrix, M: Matrix, known: int = 0) -> Matrix:
    """Orthonormal columns for what M adds to the span of Q. But for rounding, M is orthogonal to the first `known`."""
    rough = outside(Q[:, known:], M / lengths(M), RANK_CUTOFF)
    return outside(Q, rough, MOSTLY_NEW)  # the first round has magnified its rounding, which this one removes


def outside(Q: Matrix, M: Matrix, least: float) -> Matrix:
    """Orthonormal columns for the part of M outside the span of Q, without directions whose square is below `least`."""
    M = M - ((M.T @ Q) @ Q.T).T  # for a narrow M, BLAS is quicker with the transposes
    lam, V = eigh(M.T @ M)
    kept = lam > least
    return np.asarray(M @ (V[:, kept] / np.sqrt(lam[kept])))
