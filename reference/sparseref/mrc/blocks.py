"""The paper's class blocks. Samples and atoms are columns, in any order, and classes count from 0.

A name that ends in an underscore is a list of blocks, and its indices are the paper's:

    Z_[c]       Z_c     the samples of class c; likewise Y_[c] and K_[c]
    D_[i]       D_i     the atoms of class i; likewise B_[i]
    X_[i]       X_i     the codes on the atoms of class i
    X_[i][c]    X_i^c   of those, the codes of the samples of class c
"""

import numpy as np

from sparseref.plumbing.arrays import Labels, Matrix

__all__ = ["atom_blocks", "by_class", "class_blocks", "classes", "unsorted"]


def classes(atom_labels: Labels) -> range:
    """0, ..., C − 1."""
    return range(int(atom_labels.max()) + 1)


def by_class(M: Matrix, labels: Labels, C: int) -> list[Matrix]:
    """The columns of M, in one block for each class."""
    return [M[:, labels == c] for c in range(C)]


def unsorted(M: Matrix, labels: Labels) -> Matrix:
    """Columns that stand class by class, put back in the order of the labels."""
    sorting = np.argsort(labels, kind="stable")
    return M[:, np.argsort(sorting)]


def atom_blocks(D: Matrix, atom_labels: Labels, X: Matrix) -> tuple[list[Matrix], list[Matrix]]:
    """D_[i] and X_[i], so that DX = Σ_i D_[i] @ X_[i]."""
    C = len(classes(atom_labels))
    D_ = by_class(D, atom_labels, C)
    X_ = [X[atom_labels == i] for i in range(C)]
    return D_, X_


def class_blocks(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix
) -> tuple[list[Matrix], list[Matrix], list[list[Matrix]]]:
    """Z_[c], D_[i] and X_[i][c]."""
    D_, X_ = atom_blocks(D, atom_labels, X)
    C = len(D_)
    Z_ = by_class(Z, labels, C)
    return Z_, D_, [by_class(X_[i], labels, C) for i in range(C)]
