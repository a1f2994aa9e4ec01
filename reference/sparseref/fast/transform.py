"""MRC's eigen-steps, which use K only as K @ M. Derivation: derivations/09-low-rank-step.md."""

import numpy as np
from numpy.linalg import eigh, norm, pinv, qr

from sparseref.fast.bases import orthonormal, rough_qr, whitening
from sparseref.fast.eigen import dominant_eigenpairs
from sparseref.fast.kernels import KernelOperator, noted
from sparseref.fast.parts import reweighted, short_parts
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
    if isinstance(K, KernelOperator):
        K.remember(A, K @ V / np.sqrt(lam))  # this costs no product, since K remembers K @ V
    return A


@in_float64
def printed_init(K: Gram, d: int) -> Matrix:
    """K's d dominant eigenvectors, of unit length."""
    lam, V = dominant_eigenpairs(K, d)
    require_rank(lam, d)
    return V


def weighted_parts(labels: Labels, D: Matrix, atom_labels: Labels, X: Codes) -> tuple[Matrix, Matrix]:
    """U_j = Σ_i ω_ij a_ij and Q = Σ_ij ω_ij a_ij a_ijᵀ, where ω_ij is C − 1 for j's own class, and else −1."""
    C = len(classes(atom_labels))
    U = D @ reweighted(X, labels, atom_labels, own=C - 1, other=-1)
    Q = np.zeros((len(D), len(D)))
    for i, users, basis, a in short_parts(D, atom_labels, X):  # a_ij = basis @ a[j]
        omega = np.where(labels[users] == i, C - 1, -1)
        Q += basis @ ((omega * a.T) @ a) @ basis.T
    return U, Q


def pseudo_inverse(KA: Matrix) -> tuple[Matrix, Matrix]:
    """P = (AᵀK)† of (17), as a well-conditioned basis of its range and its coordinates in that basis."""
    basis, _ = rough_qr(KA)
    return basis, np.asarray(pinv(KA.T @ basis, RANK_CUTOFF))


def scatter_difference(FKP: Matrix, FKU: Matrix, Q: Matrix) -> Matrix:
    """Fᵀ(R1 − R2)F from FᵀKP and FᵀKUᵀ, since R1 − R2 = K(PQPᵀ − PU − UᵀPᵀ)K."""
    half = (FKP @ Q / 2 - FKU) @ FKP.T
    return half + half.T


def signed_eigenvectors(M: Matrix, scale: float) -> tuple[Matrix, int]:
    """M's eigenvectors, lowest first, and how many have negative eigenvalues.

    Those whose eigenvalues are zero beside the largest, or beside `scale`, are left out.
    """
    mu, E = eigh(M)
    zero = RANK_CUTOFF * np.abs(mu).max(initial=scale)
    return E[:, np.abs(mu) > zero], int(np.sum(mu < -zero))


@in_float64
def mrc_transform(
    K: Gram, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Codes
) -> tuple[Matrix, Matrix]:
    """Stage 3 in the span of [P, Uᵀ]."""
    d = A.shape[1]
    basis, P_in_basis = pseudo_inverse(K @ A)
    U, Q = weighted_parts(labels, D, atom_labels, X)

    # V is a basis of the span, in which P and Uᵀ have few coordinates.
    V, coordinates = rough_qr(np.hstack([basis, U.T]))
    P_in_V = coordinates[:, :d] @ P_in_basis
    U_in_V = coordinates[:, d:]

    # F = VS is a basis with FᵀKF = I.
    KV = K @ V
    VKV = V.T @ KV
    FKV, S = whitening(VKV)
    FKP = FKV @ P_in_V
    E, negative = signed_eigenvectors(scatter_difference(FKP, FKV @ U_in_V, Q), scale=float(norm(VKV)))

    if negative >= d:
        A_in_V = S @ E[:, :d]
        A = noted(K, V @ A_in_V, KV @ A_in_V)
        return A, (E[:, :d].T @ FKP) @ D

    # Negative eigenvalues first, then zeros, which lie mostly outside the span, then the smallest positive ones.
    F_in_V = S @ E
    F = V @ F_in_V
    zeros = dominant_complement(K, F, KV @ F_in_V, d - negative, scale=float(norm(VKV, 2)))
    A = np.hstack([F[:, :negative], zeros, F[:, negative:]])[:, :d]
    return A, ((K @ A).T @ basis @ P_in_basis) @ D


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
    basis, P_in_basis = pseudo_inverse(K @ A)
    P = basis @ P_in_basis
    U, Q = weighted_parts(labels, D, atom_labels, X)

    products = K @ np.hstack([P, U.T])
    V = orthonormal(products)
    VKP, VKU = np.hsplit(V.T @ products, 2)
    size_of_terms = float(np.abs(VKP @ VKU.T).max())  # which sets the rounding, even where the terms cancel
    E, negative = signed_eigenvectors(scatter_difference(VKP, VKU, Q), scale=size_of_terms)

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
    """`count` more columns for F that keep FᵀF = I, and of those the ones with the largest aᵀKa."""
    N, known = F.shape

    def outside(M: Matrix) -> Matrix:
        return M - F @ (F.T @ M)

    scale = float(np.abs(F.T @ (K @ F)).max(initial=0))
    _, V = dominant_eigenpairs(KernelOperator(N, lambda M: outside(K @ outside(M))), count, scale)
    # Where K has no more to give, any columns will do. Householder's QR makes orthonormal ones even from zeros.
    padding = np.zeros((N, count - V.shape[1]))
    return qr(np.hstack([F, V, padding]))[0][:, known:]
