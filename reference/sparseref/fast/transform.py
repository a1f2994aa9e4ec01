"""MRC's eigen-steps, which use K only as K @ M. Derivation: derivations/09-low-rank-step.md."""

import numpy as np
from numpy.linalg import eigh, pinv, qr

from sparseref.fast.eigen import dominant_eigenpairs, orthonormal, ritz_pairs
from sparseref.fast.kernels import KernelOperator, noted
from sparseref.fast.mrc import class_parts
from sparseref.kernels import RANK_CUTOFF
from sparseref.mrc.blocks import classes
from sparseref.mrc.transform import require_rank
from sparseref.mrc.variants import row_lengths
from sparseref.plumbing.arrays import Codes, Gram, Labels, Matrix, in_float64


@in_float64
def mrc_init(K: Gram, d: int) -> Matrix:
    """K's d dominant eigenvectors, scaled so that AᵀKA = I."""
    lam, V = dominant_eigenpairs(K, d)
    require_rank(lam, d)
    A = V / np.sqrt(lam)
    return noted(K, A, K @ V / np.sqrt(lam)) if isinstance(K, KernelOperator) else A  # an operator knows K @ V already


@in_float64
def printed_init(K: Gram, d: int) -> Matrix:
    """K's d dominant eigenvectors, of unit length."""
    lam, V = dominant_eigenpairs(K, d)
    require_rank(lam, d)
    return V


def weighted_parts(labels: Labels, D: Matrix, atom_labels: Labels, X: Codes) -> tuple[Matrix, Matrix]:
    """U_j = Σ_i ω_ij a_ij and Q = Σ_ij ω_ij a_ij a_ijᵀ, where ω_ij is C − 1 for j's own class, and else −1."""
    C, d = len(classes(atom_labels)), len(D)
    U, Q = np.zeros((len(labels), d)), np.zeros((d, d))
    for i, users, a in class_parts(D, atom_labels, X):
        weighted = a * np.where(labels[users] == i, C - 1, -1)[:, None]
        U[users] += weighted
        Q += weighted.T @ a
    return U.T, Q


def scatter_factors(
    K: Gram, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Codes
) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    """What R1 − R2 is made of: P = (AᵀK)†, U and Q. Last comes a well-conditioned basis that holds P's range."""
    KA = K @ A
    basis = orthonormal(KA, rounds=1)
    return basis @ pinv(KA.T @ basis, RANK_CUTOFF), *weighted_parts(labels, D, atom_labels, X), basis


def scatter_difference(FKP: Matrix, FKU: Matrix, Q: Matrix) -> Matrix:
    """Fᵀ(R1 − R2)F from FᵀKP and FᵀKUᵀ, since R1 − R2 = K(PQPᵀ − PU − UᵀPᵀ)K."""
    return FKP @ Q @ FKP.T - FKP @ FKU.T - FKU @ FKP.T


@in_float64
def mrc_transform(
    K: Gram, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Codes
) -> tuple[Matrix, Matrix]:
    """Stage 3 in the span of [P, Uᵀ]."""
    d = A.shape[1]
    P, U, Q, basis = scatter_factors(K, labels, A, D, atom_labels, X)

    # F = VS is a basis of the span with FᵀKF = I.
    V = orthonormal(np.hstack([basis, U.T]), rounds=1)
    KV = K @ V
    lam, S = ritz_pairs(V, KV)
    keep = lam > RANK_CUTOFF * lam[0]
    S = S[:, keep] / np.sqrt(lam[keep])
    mu, E = eigh(scatter_difference(S.T @ (KV.T @ P), S.T @ (KV.T @ U.T), Q))

    # Negative eigenvalues first, then zeros, which lie mostly outside the span, then the smallest positive ones.
    nonzero = np.abs(mu) > RANK_CUTOFF * max(lam[0], np.abs(mu).max())
    mu, E = mu[nonzero], S @ E[:, nonzero]
    negative = int(np.sum(mu < 0))
    if negative >= d:
        KA = KV @ E[:, :d]
        A = noted(K, V @ E[:, :d], KA)
    else:
        F, KF = V @ E, KV @ E
        zeros = dominant_complement(K, F, KF, d - negative, lam[0])
        A = np.hstack([F[:, :negative], zeros, F[:, negative:]])[:, :d]
        KA = K @ A
    return A, (KA.T @ P) @ D


def dominant_complement(K: Gram, F: Matrix, KF: Matrix, count: int, scale: float) -> Matrix:
    """Up to `count` more columns for F that keep FᵀKF = I, and of those the ones that keep most of the data."""
    rest = KernelOperator(len(F), lambda M: K @ M - KF @ (KF.T @ M))
    lam, V = dominant_eigenpairs(rest, count, scale)
    return (V - F @ (KF.T @ V)) / np.sqrt(lam)


@in_float64
def printed_transform(
    K: Gram, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Codes
) -> tuple[Matrix, Matrix]:
    """Stage 3 as printed, in the span of [KP, KUᵀ], which holds the range of R1 − R2."""
    d = A.shape[1]
    P, U, Q, _ = scatter_factors(K, labels, A, D, atom_labels, X)
    products = K @ np.hstack([P, U.T])
    KP, KU = np.hsplit(products, 2)
    V = orthonormal(products)
    VKP, VKU = V.T @ KP, V.T @ KU
    mu, E = eigh(scatter_difference(VKP, VKU, Q))

    size = max(np.abs(mu).max(), np.abs(VKP @ VKU.T).max())  # of the terms, even where they cancel
    nonzero = np.abs(mu) > RANK_CUTOFF * size
    mu, E = mu[nonzero], E[:, nonzero]
    negative = int(np.sum(mu < 0))
    if negative >= d:
        A = V @ E[:, :d]
    else:
        F = V @ E
        zeros = orthogonal_complement(K, F, d - negative)
        A = np.hstack([F[:, :negative], zeros, F[:, negative:]])[:, :d]
    return A, ((K @ A).T @ P) @ D


@in_float64
def unit_rows_transform(
    K: Gram, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Codes
) -> tuple[Matrix, Matrix]:
    """Stage 3 as printed, then each row of W scaled to unit length."""
    A, D = printed_transform(K, labels, A, D, atom_labels, X)
    KA = K @ A
    length = row_lengths(A, KA)
    return noted(K, A / length, KA / length), D / length[:, None]


def orthogonal_complement(K: Gram, F: Matrix, count: int) -> Matrix:
    """Up to `count` more columns for F that keep FᵀF = I, and of those the ones with the largest aᵀKa."""
    N, known = F.shape

    def outside(M: Matrix) -> Matrix:
        return M - F @ (F.T @ M)

    scale = float(np.abs(F.T @ (K @ F)).max(initial=0))
    _, V = dominant_eigenpairs(KernelOperator(N, lambda M: outside(K @ outside(M))), count, scale)
    # Where K has no more to give, any columns will do. Householder's QR makes orthonormal ones even from zeros.
    padding = np.zeros((N, count - V.shape[1]))
    return qr(np.hstack([F, V, padding]))[0][:, known:]
