"""Sound pieces of the thirteen steps, which the ports share."""

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from .solvers import least_squares, shrunk

CUTOFF = 1e-12  # eigenvalues below this share of the largest are zero


def class_count(atom_labels):
    return int(atom_labels.max()) + 1


def chosen_alpha(alpha, atom_labels):
    C = class_count(atom_labels)
    return C / (C - 1) if alpha is None else alpha


def penalty_rows(D, atom_labels):
    """Rows P with ‖Px‖² = Σ_c ‖D_c x_c‖², from a triangular factor of each class's atoms."""
    blocks = []
    for c in np.unique(atom_labels):
        R = np.linalg.qr(D[:, atom_labels == c], mode="r")
        block = np.zeros((len(R), D.shape[1]))
        block[:, atom_labels == c] = R
        blocks.append(block)
    return np.vstack(blocks)


def padded(Z, rows):
    """Z above enough zeros to have so many rows."""
    return np.pad(Z, ((0, rows - len(Z)), (0, 0)))


def class_codes(Z, labels, D, atom_labels, alpha, code):
    """Apply code(dictionary, samples) to a compressed form of each class's expanded problem."""
    P = np.sqrt(chosen_alpha(alpha, atom_labels)) * penalty_rows(D, atom_labels)
    X = np.zeros((D.shape[1], Z.shape[1]))
    for c in np.unique(labels):
        expanded = np.vstack([D, P * (atom_labels != c)])
        X[:, labels == c] = code(expanded, padded(Z[:, labels == c], len(expanded)))
    return X


def class_atoms(E, X_c, weight):
    """The atoms that minimise (20), as a weighted regression. A sample's weight is 1, or 1 + α in a wrong class."""
    root = np.sqrt(weight)
    return least_squares((X_c * root).T, (E / root).T, cutoff=1e-10).T


def sweep(Z, labels, D, atom_labels, X, alpha, update=class_atoms, classes=None):
    """One Gauss-Seidel sweep over the classes; by default over all that have atoms."""
    alpha = chosen_alpha(alpha, atom_labels)
    D = D.copy()
    for c in np.unique(atom_labels) if classes is None else classes:
        own = atom_labels == c
        E = Z - D[:, ~own] @ X[~own]
        D[:, own] = update(E, X[own], np.where(labels == c, 1.0, 1 + alpha))
    return D


def eigenpairs(K):
    """All eigenvalues, largest first, and their vectors, by the implicit QR algorithm."""
    lam, V = linalg.eigh(K, driver="ev")
    return lam[::-1], V[:, ::-1]


def ritz_pairs(K, basis, d):
    """The d dominant Ritz pairs of K in the span of the basis."""
    Q, _ = np.linalg.qr(basis)
    lam, U = eigenpairs(Q.T @ K @ Q)
    return lam[:d], Q @ U[:, :d]


def coefficients(K, A, D):
    """B of (17)."""
    return linalg.lstsq(A.T @ K, D, cond=CUTOFF, lapack_driver="gelss")[0]


def whitening(K, d):
    """F with FᵀKF = I that spans the range of K, and the samples FᵀK in those coordinates."""
    lam, V = eigenpairs(K)
    rank = max(d, np.count_nonzero(lam > CUTOFF * lam[0]))
    F = V[:, :rank] / np.sqrt(lam[:rank])
    return F, F.T @ K


def scatter(Y, labels, atoms, atom_labels, X, C=None):
    """R1 − R2 for samples Y and atoms in the same coordinates. The terms in YYᵀ cancel, and are never formed."""
    C = C or class_count(atom_labels)
    M = np.zeros((len(Y), len(Y)), dtype=Y.dtype)
    for c in np.unique(atom_labels):
        fit = atoms[:, atom_labels == c] @ X[atom_labels == c]
        weight = np.where(labels == c, C - 1, -1).astype(Y.dtype)
        M += (fit * weight) @ (fit / 2 - Y).T
    return M + M.T


def lowest(M, d, Y):
    """The eigenvectors of the d lowest eigenvalues. Of those for zero, the ones that keep most of Y come first."""
    mu, U = linalg.eigh(M, driver="ev")
    null = np.abs(mu) <= CUTOFF * np.abs(mu).max()
    if null.any():
        U[:, null] = U[:, null] @ linalg.svd(U[:, null].T @ Y, full_matrices=False, lapack_driver="gesvd")[0]
    return U[:, :d]


def constrained_transform(K, labels, B, atom_labels, X, d, C=None):
    """A and D of `mrc_transform`, given B."""
    F, Y = whitening(K, d)
    A = F @ lowest(scatter(Y, labels, Y @ B, atom_labels, X, C), d, Y)
    return A, A.T @ K @ B


def orthonormal_transform(K, labels, B, atom_labels, X, d):
    """A and D of `printed_transform`, given B."""
    A = lowest(scatter(K, labels, K @ B, atom_labels, X), d, K)
    return A, A.T @ K @ B


def distances(B, X):
    """The squared distances (atoms, samples)."""
    return cdist(B.T, X.T, "sqeuclidean")


def stacked(top, bottom, lambda_w):
    """Label rows, weighted, under data rows."""
    return np.vstack([top, np.sqrt(lambda_w) * bottom])


def local_basis(X, S, B, lambda_c):
    """B of `lcc_basis`."""
    used = S.any(axis=1)
    weight = np.abs(S[used])
    mass = weight.sum(axis=1)
    B = B.copy()
    B[:, used] = shrunk(S[used], X, lambda_c * mass, weight @ X.T / mass[:, None]).T
    return B


def centred(M):
    """Rows less their means, in two passes. A constant row becomes exactly zero."""
    M = M - np.median(M, axis=1, keepdims=True)
    return M - M.mean(axis=1, keepdims=True)


def intercept(S, Y, w):
    """The best b for this w."""
    return (Y - w.T @ S).mean(axis=1)
