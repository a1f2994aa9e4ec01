"""Sixteen ports that keep the contract, by other algorithms than the literal steps'."""

from functools import partial

import numpy as np
from numpy.linalg import norm
from scipy import linalg

from . import parts
from .port import register
from .solvers import STOP, greedy_codes, greedy_errors, lasso_codes, least_squares, shrunk, unit_atoms

RIGHT = {}


@register(RIGHT, "omp")
def omp_gram_schmidt(D, Z, T0):
    """Grows an orthonormal basis by Gram-Schmidt with reorthogonalisation, and solves once at the end."""
    return greedy_codes(D, Z, T0)


def reflected_pursuit(unit, z, T0):
    """OMP as a pivoted Householder factorisation of [atoms, z]. Of exactly tied atoms it takes the last."""
    work = np.column_stack([unit, z])
    support = []
    for k in range(min(T0, *unit.shape)):
        correlation = np.abs(work[k:, -1] @ work[k:, :-1])
        j = len(correlation) - 1 - int(correlation[::-1].argmax())
        if correlation[j] <= STOP * norm(z):
            break
        v = work[k:, j].copy()
        v[0] += np.copysign(norm(v), v[0])
        v /= norm(v)
        work[k:] -= 2 * np.outer(v, v @ work[k:])
        work[k + 1 :, j] = 0
        support.append(j)
    top = work[: len(support)]
    return support, linalg.solve_triangular(top[:, support], top[:, -1])


@register(RIGHT, "omp")
def omp_householder(D, Z, T0):
    """Reflects the whole dictionary at each pick, so that the residual is the tail of the reflected sample."""
    unit, length = unit_atoms(D)
    X = np.zeros((D.shape[1], Z.shape[1]), order="F")
    for i, z in enumerate(Z.T):
        support, values = reflected_pursuit(unit, z, T0)
        X[support, i] = values / length[support]
    return X


@register(RIGHT, "mrc_code")
def code_compressed(Z, labels, D, atom_labels, T0, alpha=None):
    """Replaces each penalty block of the expanded dictionary by its triangular factor."""
    return parts.class_codes(Z, labels, D, atom_labels, alpha, partial(greedy_codes, T0=T0))


@register(RIGHT, "mrc_residuals")
def residuals_without_codes(Z, D, atom_labels, T0):
    """Reads each residual off the pursuit's own projection, and never multiplies atoms by codes."""
    return np.array([greedy_errors(D[:, atom_labels == c], Z, T0) for c in range(parts.class_count(atom_labels))])


@register(RIGHT, "l1_code")
def l1_active_set(Z, labels, D, atom_labels, T0, lam, alpha=None):
    """Solves each lasso exactly, by a primal active set on the compressed expanded dictionary."""
    return parts.class_codes(Z, labels, D, atom_labels, alpha, partial(lasso_codes, penalties=lam))


def require_rank(lam, d):
    """Refuse a d that is clearly beyond the rank."""
    if d > len(lam) or lam[d - 1] <= parts.CUTOFF / 2 * lam[0]:
        raise ValueError(f"d = {d} exceeds the numerical rank of K")


@register(RIGHT, "mrc_init")
def init_by_svd(K, d):
    """Takes singular vectors, which for a semidefinite K are eigenvectors, and scales each by its own aᵀKa."""
    U, sigma, _ = linalg.svd(K, lapack_driver="gesvd")
    require_rank(sigma, d)
    A = U[:, :d]
    return A / np.sqrt(np.sum(A * (K @ A), axis=0))


@register(RIGHT, "printed_init")
def printed_init_reversed(K, d):
    """Runs implicit QR on the samples in reverse order, and makes each vector's largest entry positive."""
    lam, V = parts.eigenpairs(K[::-1, ::-1])
    require_rank(lam, d)
    A = V[::-1, :d]
    return A * np.sign(A[np.abs(A).argmax(axis=0), np.arange(d)])


@register(RIGHT, "mrc_dictionary")
def dictionary_by_regression(Z, labels, D, atom_labels, X, alpha=None):
    """Solves each class as a weighted regression without a Gram matrix, and leaves unused atoms as they were."""
    return np.where(X.any(axis=1), parts.sweep(Z, labels, D, atom_labels, X, alpha), D)


@register(RIGHT, "mrc_transform")
def transform_cancelled(K, labels, A, D, atom_labels, X):
    """Forms R1 − R2 directly, one dictionary at a time, without the terms that cancel."""
    return parts.constrained_transform(K, labels, parts.coefficients(K, A, D), atom_labels, X, A.shape[1])


@register(RIGHT, "mrc_transform")
def transform_aligned(K, labels, A, D, atom_labels, X):
    """Also rotates the new A, along with D, to lie as near to the old A as it can."""
    new_A, new_D = transform_cancelled(K, labels, A, D, atom_labels, X)
    U, _, Vt = linalg.svd(new_A.T @ K @ A, lapack_driver="gesvd")
    rotation = U @ Vt
    return new_A @ rotation, rotation.T @ new_D


@register(RIGHT, "printed_transform")
def printed_transform_cancelled(K, labels, A, D, atom_labels, X):
    """Forms R1 − R2 without the terms that cancel, and returns its lowest eigenvectors in falling order."""
    B = parts.coefficients(K, A, D)
    new_A, new_D = parts.orthonormal_transform(K, labels, B, atom_labels, X, A.shape[1])
    return new_A[:, ::-1].copy(), new_D[::-1].copy()


@register(RIGHT, "lcc_code")
def local_primal_search(X, B, lambda_c):
    """Searches the faces of the orthants, solving each afresh."""
    return lasso_codes(B, X, lambda_c * parts.distances(B, X))


@register(RIGHT, "lcc_supervised_code")
def supervised_primal_search(X, Y, B, w, lambda_w, lambda_c):
    """The same search on stacked data and labels, with the atoms in reverse order, so that ties fall the other way."""
    atoms = parts.stacked(B, w.T, lambda_w)
    penalties = lambda_c * parts.distances(B, X)
    return lasso_codes(atoms[:, ::-1], parts.stacked(X, Y, lambda_w), penalties[::-1])[::-1].copy()


@register(RIGHT, "lcc_basis")
def basis_pivoted(X, Y, S, B, lambda_c, nu):
    """Solves both problems by pivoted orthogonal factorisations, and moves unused atoms to the mean sample."""
    spare = np.broadcast_to(X.mean(axis=1, keepdims=True), B.shape)
    return parts.local_basis(X, S, spare, lambda_c), shrunk(S, Y, nu)


@register(RIGHT, "ridge")
def ridge_pivoted(S, Y, lambda_r):
    """Centres by way of the median, and solves by a pivoted orthogonal factorisation."""
    w = shrunk(parts.centred(S), parts.centred(Y), lambda_r)
    return w, parts.intercept(S, Y, w)


@register(RIGHT, "ridge")
def ridge_streaming(S, Y, lambda_r):
    """Folds blocks of centred samples into one triangular factor, which starts as the penalty."""
    m = len(S)
    rows = np.vstack([parts.centred(S), parts.centred(Y)]).T
    R = np.sqrt(lambda_r) * np.eye(m, rows.shape[1])
    for start in range(0, len(rows), 256):
        R = np.linalg.qr(np.vstack([R, rows[start : start + 256]]), mode="r")
    w = least_squares(R[:, :m], R[:, m:], cutoff=np.finfo(float).eps * 4 * (len(rows) + m))
    return w, parts.intercept(S, Y, w)
