"""Section 4, solving for A. Derivations: derivations/02-proposition-1.md and derivations/03-transform-step.md.

The start and stage 3 each stand here twice: as Figure 1 prints them, and corrected to keep the constraint of (11).
"""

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
    "printed_init",
    "printed_transform",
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
    """R1 and R2: the scatter of what the right dictionary, and the wrong ones, leave unexplained of K's columns."""
    K_, B_, X_ = class_blocks(K, labels, B, atom_labels, X)
    C = len(B_)
    R1 = np.zeros((len(K), len(K)))
    R2 = np.zeros((len(K), len(K)))
    for c in range(C):
        for i in range(C):
            E = K_[c] - K @ B_[i] @ X_[i][c]
            if i == c:
                R1 += (C - 1) * E @ E.T                                       # (15)
            else:
                R2 += E @ E.T                                                 # (16)
    return R1, R2


@in_float64
def coefficients(K: Gram, A: Matrix, D: Matrix) -> Matrix:
    """B (N, K), which writes each atom as a combination of the samples."""
    return pinv(A.T @ K, RANK_CUTOFF) @ D                                     # (17)


@in_float64
def printed_transform(
    K: Matrix, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Matrix
) -> tuple[Matrix, Matrix]:
    """Stage 3 as Figure 1 prints it. It meets AᵀA = I, and breaks the constraint AᵀKA = I of (11)."""
    d = A.shape[1]
    B = coefficients(K, A, D)
    R1, R2 = scatter_matrices(K, labels, B, atom_labels, X)
    A = lowest_eigenvectors(R1, R2, d, energy=K)                              # minimises (14)
    return A, dictionary(K, A, B)


@in_float64
def mrc_transform(
    K: Matrix, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Matrix
) -> tuple[Matrix, Matrix]:
    """Stage 3, corrected: the A that minimises (14) subject to AᵀKA = I, and the dictionary that goes with it.

    Put A = FU with FᵀKF = I. The constraint becomes UᵀU = I, so U holds plain eigenvectors of Fᵀ(R1 − R2)F.
    """
    d = A.shape[1]
    B = coefficients(K, A, D)
    lam, V = spectrum(K)
    F = V / np.sqrt(lam)
    FR1F, FR2F = residual_scatter(F.T @ K, labels, B, atom_labels, X)
    U = lowest_eigenvectors(FR1F, FR2F, d, energy=np.diag(lam))               # minimises (14)
    A = F @ U
    return A, dictionary(K, A, B)


@in_float64
def printed_init(K: Matrix, d: int) -> Matrix:
    """The start as Figure 1 prints it: K's d dominant eigenvectors, of unit length, so that WWᵀ = Λ and not I."""
    lam, V = spectrum(K)
    require_rank(lam, d)
    return V[:, :d]


@in_float64
def mrc_init(K: Matrix, d: int) -> Matrix:
    """The start, corrected: the same eigenvectors, scaled, since (11) asks for WWᵀ = AᵀKA = I."""
    lam, V = spectrum(K)
    require_rank(lam, d)
    return V[:, :d] / np.sqrt(lam[:d])


# The rest is not the paper's, but our guards and our tie rule.


def residual_scatter(Y: Matrix, labels: Labels, B: Matrix, atom_labels: Labels, X: Matrix) -> tuple[Matrix, Matrix]:
    """FᵀR1F and FᵀR2F, from Y = FᵀK. To multiply R1 and R2 by F afterwards would magnify their rounding.

    Each E of (15) and (16) is K times a matrix, so Y in the place of K gives FᵀE in the place of E.
    """
    return scatter_matrices(Y, labels, B, atom_labels, X)


def require_rank(lam: Vector, d: int) -> None:
    """Refuse a d beyond the number of K's nonzero eigenvalues lam: the data has no more directions than that."""
    if len(lam) < d:
        raise ValueError(f"d = {d} exceeds the numerical rank of K, which is {len(lam)}")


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
