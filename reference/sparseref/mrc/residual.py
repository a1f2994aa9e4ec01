"""Section 2: classification by the residual of a sparse representation. Derivation: derivations/01-residuals.md."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from sparseref.mrc.blocks import atom_blocks, by_class, classes
from sparseref.plumbing.arrays import Labels, Matrix, in_float64
from sparseref.solvers.least_squares import gram_pinv
from sparseref.solvers.omp import lengths, omp

__all__ = ["classify", "collaborative_codes", "mod", "mrc_residuals", "residuals", "separate_codes"]

Coder = Callable[[Matrix, Matrix], Matrix]  # (dictionary, samples) -> sparse codes


def mod(Y_c: Matrix, D_c: Matrix, code: Coder) -> Iterator[tuple[Matrix, Matrix]]:
    """Learn one class's dictionary by the method of optimal directions; yields (D_c, X_c) after each iteration."""
    while True:
        X_c = code(D_c / lengths(D_c), Y_c)                    # (2)
        D_c = Y_c @ X_c.T @ gram_pinv(X_c @ X_c.T)             # (1)
        yield D_c, X_c


def separate_codes(Y: Matrix, D: Matrix, atom_labels: Labels, code: Coder) -> Matrix:
    """Code every sample on each class's dictionary alone."""
    C = len(classes(atom_labels))
    D_ = by_class(D, atom_labels, C)
    X = np.zeros((D.shape[1], Y.shape[1]))
    for c in range(C):
        X[atom_labels == c] = code(D_[c], Y)                   # (3)
    return X


def collaborative_codes(Y: Matrix, D: Matrix, code: Coder) -> Matrix:
    """Code every sample on all the dictionaries at once."""
    return code(D, Y)                                          # (4)


def residuals(Y: Matrix, D: Matrix, atom_labels: Labels, X: Matrix) -> Matrix:
    """R (C, N), where R[c, j] = ‖r(y_j, c)‖²."""
    D_, X_ = atom_blocks(D, atom_labels, X)
    R = []
    for c in classes(atom_labels):
        r = Y - D_[c] @ X_[c]                                  # (5)
        R.append(np.sum(r**2, axis=0))
    return np.array(R)


def classify(R: Matrix) -> Labels:
    """The class with the smallest residual, for each sample."""
    return np.asarray(np.argmin(R, axis=0))                    # (6)


@in_float64
def mrc_residuals(Z: Matrix, D: Matrix, atom_labels: Labels, T0: int) -> Matrix:
    """The test-time step of Section 7: the squared residuals (C, N) of separate codes, (3) and (5)."""
    return residuals(Z, D, atom_labels, separate_codes(Z, D, atom_labels, partial(omp, T0=T0)))
