"""MRC's steps in the latent space: coding, the dictionary sweep and the test residuals."""

import numpy as np
from numpy.linalg import qr
from scipy.sparse import csr_array

from sparseref.fast.expanded import ExpandedAtoms
from sparseref.fast.kernels import CANCELLATION
from sparseref.fast.normal import CONDITION, eigenvalues_exceed, solve
from sparseref.fast.parts import reweighted, short_parts
from sparseref.fast.pursuit import omp, pursue, sparse_codes
from sparseref.mrc.blocks import classes
from sparseref.mrc.dictionary import chosen_alpha, constants
from sparseref.plumbing.arrays import Codes, Labels, Matrix, Vector, in_float64
from sparseref.solvers.least_squares import gram_pinv
from sparseref.solvers.omp import lengths

__all__ = ["mrc_code", "mrc_dictionary", "mrc_residuals", "objective_terms"]


@in_float64
def mrc_code(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, T0: int, alpha: float | None = None
) -> csr_array:
    """(24)-(28), by OMP on the Gram matrix of (27). Derivation: derivations/06-expanded-omp.md."""
    alpha = chosen_alpha(alpha, len(classes(atom_labels)))
    living = np.flatnonzero(D.any(axis=0))  # a zero atom is never picked, and Figure 1 as printed makes many
    length = lengths(D)[living]
    atoms = ExpandedAtoms(D[:, living] / length, atom_labels[living], labels, alpha)
    support, x = pursue(atoms, Z, min(T0, len(living)))
    x /= length[support] * atoms.stretches(support)
    return sparse_codes(living[support], x, D.shape[1])


@in_float64
def mrc_dictionary(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Codes, alpha: float | None = None
) -> Matrix:
    """(20)-(23) from three products with the sparse codes. Derivation: derivations/05-dictionary-update.md."""
    alpha = chosen_alpha(alpha, len(classes(atom_labels)))
    X = csr_array(X)
    XZ = X @ Z.T
    XX = (X @ X.T).toarray()
    weighted_XX = reweighted(X, labels, atom_labels, own=1, other=1 + alpha) @ X.T
    used = XX.diagonal() > 0
    atoms = np.where(used[:, None], D.T, 0.0)  # as rows
    for c in classes(atom_labels):
        own = np.flatnonzero((atom_labels == c) & used)
        if len(own) == 0:
            continue
        atoms[own] = 0
        M = XZ[own] - XX[own] @ atoms           # (22), transposed
        V = weighted_XX[own].toarray()[:, own]  # (23)
        solution = solve(V, M)
        atoms[own] = gram_pinv(V) @ M if solution is None else solution
    return atoms.T


@in_float64
def mrc_residuals(Z: Matrix, D: Matrix, atom_labels: Labels, T0: int) -> Matrix:
    """(3) and (5). Derivation: derivations/06-expanded-omp.md."""
    living = D.any(axis=0)
    unit = D / lengths(D)
    energy = squared_lengths(Z.T)
    R = []
    for c in classes(atom_labels):
        D_c = unit[:, living & (atom_labels == c)]
        if D_c.shape[1] <= T0 and eigenvalues_exceed(D_c.T @ D_c, 1 / CONDITION):
            R.append(squared_distances_from_span(Z, energy, D_c))  # OMP may take all atoms, in whatever order
        else:
            R.append(squared_lengths(Z.T - omp(D_c, Z, T0).T @ D_c.T))
    return np.array(R)


def squared_distances_from_span(Z: Matrix, energy: Vector, D: Matrix) -> Vector:
    """What independent atoms D leave unexplained of each column of Z, whose squared length is `energy`."""
    basis, _ = qr(D)
    coordinates = Z.T @ basis
    squares = energy - squared_lengths(coordinates)
    cancelled = squares < CANCELLATION * energy
    squares[cancelled] = squared_lengths(Z.T[cancelled] - coordinates[cancelled] @ basis.T)
    return squares


def squared_lengths(rows: Matrix) -> Vector:
    return np.asarray(np.einsum("jd,jd->j", rows, rows))


def objective_terms(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Codes, alpha: float | None = None
) -> dict[str, float]:
    """The objective (12), the bound (18)-(19), and the sums of squares that they are made of.

    Below the paper's α, (18)-(19) is no longer a bound. So "bound" takes the larger of `alpha` and the paper's.
    """
    C = len(classes(atom_labels))
    papers_alpha, beta = constants(C)
    alpha = max(papers_alpha, chosen_alpha(alpha, C))

    # Each of these has a row for each sample.
    samples = np.ascontiguousarray(Z.T)
    own_error = samples - reweighted(X, labels, atom_labels, own=1, other=0).T @ D.T
    wrong_parts = reweighted(X, labels, atom_labels, own=0, other=1).T @ D.T  # summed over the wrong classes
    joint_error = own_error - wrong_parts

    wrong_codes = 0.0
    for i, users, _, parts in short_parts(D, atom_labels, X):
        wrong = parts[labels[users] != i]
        wrong_codes += float(np.vdot(wrong, wrong))

    energy = float(np.vdot(samples, samples))
    own_residuals = float(np.vdot(own_error, own_error))
    wrong_residuals = (C - 1) * energy - 2 * float(np.vdot(samples, wrong_parts)) + wrong_codes
    reconstruction = float(np.vdot(joint_error, joint_error))
    return {
        "objective": (C - 1) * own_residuals - wrong_residuals,
        "bound": (C - 1) * C * (reconstruction + alpha * wrong_codes - beta * energy),
        "own_residuals": own_residuals,
        "wrong_residuals": wrong_residuals,
        "reconstruction": reconstruction,
        "wrong_codes": wrong_codes,
        "energy": energy,
    }
