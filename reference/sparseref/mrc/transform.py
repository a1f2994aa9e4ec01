"""Section 4, solving for A. Derivations: derivations/02-proposition-1.md and derivations/03-transform-step.md."""

import numpy as np
from numpy.linalg import eigh, pinv

from sparseref.kernels import RANK_CUTOFF, spectrum
from sparseref.mrc.blocks import class_blocks
from sparseref.plumbing.arrays import Gram, Labels, Matrix, Vector, in_float64

__all__ = [
    "coefficients",
    "dictionary",
    "mrc_init",
    "mrc_transform",
    "scatter_matrices",
    "trace_objective",
    "transformation",
]


def transformation(Y: Matrix, A: Matrix) -> Matrix:
    """Proposition 1's W (d, n)."""
    return (Y @ A).T                                                          # (13)


def dictionary(K: Matrix, A: Matrix, B: Matrix) -> Matrix:
    """Proposition 1's D (d, K), for all classes at once."""
    return A.T @ K @ B                                                        # (13), and (30) for a kernel


def trace_objective(A: Matrix, R1: Matrix, R2: Matrix) -> float:
    """The objective (12) as a function of A, with B and X fixed."""
    return float(np.trace(A.T @ (R1 - R2) @ A))                               # (14)


def scatter_matrices(K: Matrix, labels: Labels, B: Matrix, atom_labels: Labels, X: Matrix) -> tuple[Matrix, Matrix]:
    """R1 and R2, in which a sample is its column of K."""
    return residual_scatter(K, labels, B, atom_labels, X)                     # (15), (16)


def residual_scatter(Y: Matrix, labels: Labels, B: Matrix, atom_labels: Labels, X: Matrix) -> tuple[Matrix, Matrix]:
    """The scatter of what the right dictionary, and the wrong ones, leave unexplained of the columns of Y."""
    Y_, B_, X_ = class_blocks(Y, labels, B, atom_labels, X)
    C = len(B_)
    right, wrong = np.zeros((len(Y), len(Y))), np.zeros((len(Y), len(Y)))
    for c in range(C):
        for i in range(C):
            E = Y_[c] - Y @ B_[i] @ X_[i][c]
            if i == c:
                right += (C - 1) * E @ E.T                                    # (15), for Y = K
            else:
                wrong += E @ E.T                                              # (16), for Y = K
    return right, wrong


def coefficients(K: Gram, A: Matrix, D: Matrix) -> Matrix:
    """B (N, K), which writes each atom as a combination of the samples."""
    return pinv(A.T @ K, RANK_CUTOFF) @ D                                     # (17)


def require_rank(lam: Vector, d: int) -> None:
    """Refuse a d beyond the number of K's nonzero eigenvalues lam: the data has no more directions than that."""
    if len(lam) < d:
        raise ValueError(f"d = {d} exceeds the numerical rank of K, which is {len(lam)}")


@in_float64
def mrc_init(K: Matrix, d: int) -> Matrix:
    """The start of Figure 1: K's d dominant eigenvectors. We scale them, since (11) asks for WWᵀ = AᵀKA = I."""
    lam, V = spectrum(K)
    require_rank(lam, d)
    return V[:, :d] / np.sqrt(lam[:d])


@in_float64
def mrc_transform(
    K: Matrix, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Matrix
) -> tuple[Matrix, Matrix]:
    """Stage 3: the A that minimises (14) subject to AᵀKA = I, and the dictionary that goes with it.

    Figure 1 takes plain eigenvectors of R1 − R2, which meet AᵀA = I instead. Here A = FU with FᵀKF = I,
    so the constraint becomes UᵀU = I, and U holds plain eigenvectors of Fᵀ(R1 − R2)F.
    """
    d = A.shape[1]
    B = coefficients(K, A, D)
    lam, V = spectrum(K)
    F = V / np.sqrt(lam)
    Y = F.T @ K  # the samples, in orthonormal coordinates of the feature space
    FR1F, FR2F = residual_scatter(Y, labels, B, atom_labels, X)
    U = lowest_eigenvectors(FR1F, FR2F, d, energy=np.diag(lam))
    A = F @ U
    return A, dictionary(K, A, B)


def lowest_eigenvectors(R1: Matrix, R2: Matrix, d: int, energy: Matrix) -> Matrix:
    """The eigenvectors of the d smallest eigenvalues of R1 − R2.

    Our tie rule: most eigenvalues are zero, and any of their eigenvectors u would do. Those with the largest
    uᵀ energy u come first, since a direction that keeps none of the data would make (17) unstable.
    """
    mu, U = eigh(R1 - R2)  # smallest first
    zero = np.abs(mu) <= RANK_CUTOFF * np.abs(R1 + R2).max()
    U_0 = U[:, zero]
    _, rotation = eigh(-U_0.T @ energy @ U_0)
    U[:, zero] = U_0 @ rotation
    return U[:, :d]
