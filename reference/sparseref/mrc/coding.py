"""Section 4, solving for X. Derivation: derivations/06-expanded-omp.md."""

from functools import partial

import numpy as np
from scipy.linalg import block_diag

from sparseref.mrc.blocks import atom_blocks, by_class, classes, unsorted
from sparseref.mrc.dictionary import chosen_alpha
from sparseref.mrc.objective import squared_norm
from sparseref.mrc.residual import Coder
from sparseref.plumbing.arrays import Labels, Matrix, in_float64
from sparseref.solvers.omp import omp

__all__ = ["coding_cost", "expanded_codes", "expanded_cost", "expanded_dictionary", "expanded_samples", "mrc_code"]


def coding_cost(Z_c: Matrix, D: Matrix, atom_labels: Labels, X_c: Matrix, c: int, alpha: float) -> float:
    """The part of L / (C (C − 1)) that depends on X_c (K, N_c), the codes of class c."""
    D_, X_ = atom_blocks(D, atom_labels, X_c)
    wrong = sum(squared_norm(D_[k] @ X_[k]) for k in classes(atom_labels) if k != c)
    return squared_norm(Z_c - D @ X_c) + alpha * wrong                                    # (24)


def expanded_cost(Z_exp: Matrix, D_exp: Matrix, X_c: Matrix) -> float:
    """(24) again, as one least-squares error that OMP can lower."""
    return squared_norm(Z_exp - D_exp @ X_c)                                              # (25)


def expanded_samples(Z_c: Matrix, C: int) -> Matrix:
    """The samples above C blocks of zeros: ((C + 1) d, N_c)."""
    return np.vstack([Z_c] + C * [np.zeros_like(Z_c)])                                    # (26)


def expanded_dictionary(D: Matrix, atom_labels: Labels, c: int, alpha: float) -> Matrix:
    """D above a block diagonal of γ_i D_i: ((C + 1) d, K). Its columns differ in length even if D's do not."""
    C = len(classes(atom_labels))
    D_ = by_class(D, atom_labels, C)
    gamma = [0 if i == c else np.sqrt(alpha) for i in range(C)]                           # (28)
    diagonal = block_diag(*[gamma[i] * D_[i] for i in range(C)])                          # (27)
    return np.vstack([D, unsorted(diagonal, atom_labels)])                                # (27)


def expanded_codes(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, code: Coder, alpha: float | None = None
) -> Matrix:
    """Code each class's samples on that class's expanded dictionary."""
    C = len(classes(atom_labels))
    alpha = chosen_alpha(alpha, C)
    Z_ = by_class(Z, labels, C)
    X = np.zeros((len(atom_labels), len(labels)))
    for c in range(C):
        Z_exp = expanded_samples(Z_[c], C)
        D_exp = expanded_dictionary(D, atom_labels, c, alpha)
        X[:, labels == c] = code(D_exp, Z_exp)                                            # lowers (24) and (25)
    return X


@in_float64
def mrc_code(Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, T0: int, alpha: float | None = None) -> Matrix:
    """Stage 1: the codes X (K, N), by OMP on (25)."""
    return expanded_codes(Z, labels, D, atom_labels, partial(omp, T0=T0), alpha)
