"""Mercer kernels. Samples are columns: for Y (n, N) and Z (n, M), a kernel is the (N, M) matrix of κ(y_i, z_j)."""

import numpy as np
from numpy.linalg import eigh
from scipy.spatial.distance import cdist

from sparseref.plumbing.arrays import Matrix, Vector, in_float64

__all__ = ["RANK_CUTOFF", "linear", "polynomial", "rbf"]

# An eigenvalue of a Gram matrix counts as zero up to this fraction of the largest. Rounding leaves about 1e-16 where
# zeros should be, so an eigenvalue that passes has four correct digits or more.
RANK_CUTOFF = 1e-12


@in_float64
def linear(Y: Matrix, Z: Matrix) -> Matrix:
    """κ(y, z) = yᵀz."""
    return Y.T @ Z


@in_float64
def polynomial(Y: Matrix, Z: Matrix, degree: int, gamma: float, coef0: float) -> Matrix:
    """κ(y, z) = (γ yᵀz + coef0)^degree."""
    return (gamma * linear(Y, Z) + coef0) ** degree


@in_float64
def rbf(Y: Matrix, Z: Matrix, gamma: float) -> Matrix:
    """κ(y, z) = exp(−γ‖y − z‖²)."""
    return np.exp(-gamma * squared_distances(Y, Z))


def squared_distances(Y: Matrix, Z: Matrix) -> Matrix:
    """‖y_i − z_j‖², from the differences: ‖y‖² − 2yᵀz + ‖z‖² loses every digit far from the origin."""
    return cdist(Y.T, Z.T, "sqeuclidean")


def spectrum(K: Matrix) -> tuple[Vector, Matrix]:
    """The eigenvalues of K that are not zero, largest first, and their eigenvectors, which span the range of K."""
    lam, V = eigh(K)
    keep = np.flatnonzero(lam > RANK_CUTOFF * lam[-1])[::-1]
    return lam[keep], V[:, keep]
