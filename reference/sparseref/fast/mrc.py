"""MRC's steps in the latent space: coding, the dictionary sweep and the test residuals."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.linalg import qr
from scipy.sparse import csr_array

from sparseref.fast.normal import solve
from sparseref.fast.pursuit import omp, pursue, sparse_codes
from sparseref.mrc.blocks import classes
from sparseref.mrc.dictionary import chosen_alpha, constants
from sparseref.plumbing.arrays import Codes, Labels, Matrix, Vector, in_float64
from sparseref.solvers import omp as literal
from sparseref.solvers.least_squares import gram_pinv
from sparseref.solvers.omp import lengths


@in_float64
def mrc_code(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, T0: int, alpha: float | None = None
) -> csr_array:
    """(24)-(28) from the Gram matrix of (27), which is DᵀD + α blockdiag(D_iᵀD_i, i ≠ c).

    Derivation: derivations/06-expanded-omp.md.
    """
    K, N = D.shape[1], Z.shape[1]
    alpha = chosen_alpha(alpha, len(classes(atom_labels)))
    stretch = np.sqrt(1 + alpha)  # the length in (27) of another class's unit atom
    living = np.flatnonzero(D.any(axis=0))  # a zero atom is never picked, and Figure 1 as printed makes many
    length, atom_labels = lengths(D)[living], atom_labels[living]
    unit = D[:, living] / length
    G = (unit.T / (1 + alpha)) @ unit  # the Gram matrix of (27) at unit lengths, as if every class were another class
    for i in np.unique(atom_labels):
        block = atom_labels == i
        G[np.ix_(block, block)] = unit[:, block].T @ unit[:, block]
    G_32 = G.astype(np.float32)

    def rescale(atoms: Labels | slice, factor: Vector) -> None:
        G[atoms] *= factor
        G[:, atoms] *= factor[:, None]
        G_32[atoms], G_32[:, atoms] = G[atoms], G[:, atoms]

    T = min(T0, len(living))
    support, x = np.zeros((T, N), dtype=np.intp), np.zeros((T, N))
    for c in np.unique(labels):
        own, members = as_slice(np.flatnonzero(atom_labels == c)), labels == c
        scale = np.where(atom_labels == c, 1, stretch)
        top = unit / scale  # the first block row of (27), the only one that meets the samples
        rescale(own, scale)
        picks, values = pursue(G, G_32, top, Z[:, members], T, partial(exact_code, top, atom_labels, c, alpha, T0))
        support[:, members], x[:, members] = living[picks], values / (length * scale)[picks]
        rescale(own, 1 / scale)
    return sparse_codes(support, x, K)


def as_slice(indices: Labels) -> Labels | slice:
    """Ascending indices as a slice, which numpy copies faster, if they leave no gap."""
    if len(indices) and indices[-1] - indices[0] + 1 == len(indices):
        return slice(indices[0], indices[-1] + 1)
    return indices


def exact_code(D: Matrix, atom_labels: Labels, c: int, alpha: float, T0: int, Z: Matrix) -> Matrix:
    """The literal OMP on (25), with each block D_i of (27) shrunk to its triangular factor: the same inner products."""
    blocks = [D]
    for i in np.unique(atom_labels[atom_labels != c]):
        R = qr(D[:, atom_labels == i], mode="r")
        blocks.append(np.zeros((len(R), D.shape[1])))
        blocks[-1][:, atom_labels == i] = np.sqrt(alpha) * R
    stacked = np.vstack(blocks)
    return literal.omp(stacked, np.pad(Z, ((0, len(stacked) - len(Z)), (0, 0))), T0)


@in_float64
def mrc_dictionary(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Codes, alpha: float | None = None
) -> Matrix:
    """(20)-(23) from the samples that use each class's atoms. Derivation: derivations/05-dictionary-update.md."""
    alpha = chosen_alpha(alpha, len(classes(atom_labels)))
    X = csr_array(X)
    samples, codes = np.ascontiguousarray(Z.T), csr_array(X.T)
    used = X.multiply(X).sum(axis=1) > 0
    atoms = np.ascontiguousarray(D.T * used[:, None], dtype=float)  # a sparse product wants them as rows
    for c in classes(atom_labels):
        own = np.flatnonzero((atom_labels == c) & used)
        if len(own):
            users, X_c = in_use(X[own])
            atoms[own] = 0
            M = X_c @ (samples[users] - codes[users] @ atoms)
            V = (csr_array(X_c * np.where(labels[users] == c, 1, 1 + alpha)) @ X_c.T).toarray()
            solution = solve(V, M)
            atoms[own] = gram_pinv(V) @ M if solution is None else solution
    return atoms.T


@in_float64
def mrc_residuals(Z: Matrix, D: Matrix, atom_labels: Labels, T0: int) -> Matrix:
    """(3) and (5). The residual is formed, since ‖z‖² − ‖Dx‖² cancels where the fit is good."""
    R = []
    for c in classes(atom_labels):
        D_c = D[:, (atom_labels == c) & D.any(axis=0)]
        r = Z.T - omp(D_c, Z, T0).T @ D_c.T
        R.append(np.einsum("jd,jd->j", r, r))
    return np.array(R)


def in_use(X: csr_array) -> tuple[Labels, csr_array]:
    """The columns of X that hold anything, and X without the others."""
    users = np.unique(X.indices).astype(np.intp)
    return users, X[:, users]


def class_parts(D: Matrix, atom_labels: Labels, X: Codes) -> Iterator[tuple[int, Labels, Matrix]]:
    """For each class i: i, the samples j that use its atoms, and their parts a_ij = D_i x_ij as rows."""
    X = csr_array(X)
    for i in classes(atom_labels):
        own = np.flatnonzero(atom_labels == i)
        users, X_i = in_use(X[own])
        yield i, users, X_i.T @ D[:, own].T


def objective_terms(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Codes, alpha: float | None = None
) -> dict[str, float]:
    """The objective (12), the bound (18)-(19), and the sums of squares that they are made of.

    Below the paper's α, (18)-(19) is no longer a bound. So "bound" takes the larger of `alpha` and the paper's.
    """
    C = len(classes(atom_labels))
    least, beta = constants(C)
    alpha = max(least, chosen_alpha(alpha, C))
    Z = np.ascontiguousarray(Z.T)
    energy = float(np.vdot(Z, Z))
    own_error, joint_error = Z.copy(), Z.copy()
    wrong_codes, wrong_residuals = 0.0, (C - 1) * energy
    for i, users, a in class_parts(D, atom_labels, X):
        own = labels[users] == i
        joint_error[users] -= a
        own_error[users[own]] -= a[own]
        wrong = a[~own]
        wrong_codes += np.vdot(wrong, wrong)
        wrong_residuals += np.vdot(wrong, wrong - 2 * Z[users[~own]])
    own_residuals, reconstruction = float(np.vdot(own_error, own_error)), float(np.vdot(joint_error, joint_error))
    return {
        "objective": (C - 1) * own_residuals - wrong_residuals,
        "bound": (C - 1) * C * (reconstruction + alpha * wrong_codes - beta * energy),
        "own_residuals": own_residuals,
        "wrong_residuals": wrong_residuals,
        "reconstruction": reconstruction,
        "wrong_codes": wrong_codes,
        "energy": energy,
    }
