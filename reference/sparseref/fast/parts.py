"""Sparse codes, class by class. The part of sample j that class i explains is a_ij = D_i x_ij.

A code has at most T0 entries, so with many classes most parts are zero. Only the others are visited.
"""

from collections.abc import Iterator

import numpy as np
from numpy.linalg import qr
from scipy.sparse import csr_array

from sparseref.mrc.blocks import classes
from sparseref.plumbing.arrays import Codes, Labels, Matrix


def reweighted(X: Codes, labels: Labels, atom_labels: Labels, own: float, other: float) -> csr_array:
    """X with each entry multiplied by `own` if its atom and its sample are of one class, and else by `other`."""
    X = csr_array(X)
    class_of_atom = np.repeat(atom_labels, np.diff(X.indptr))
    class_of_sample = labels[X.indices]
    weights = np.where(class_of_atom == class_of_sample, own, other)
    return csr_array((weights * X.data, X.indices, X.indptr), shape=X.shape, copy=True)


def class_codes(atom_labels: Labels, X: Codes) -> Iterator[tuple[int, Labels, csr_array]]:
    """For each class i: i, the samples j that use its atoms, and their codes x_ij as columns."""
    X = csr_array(X)
    for i in classes(atom_labels):
        X_i = X[np.flatnonzero(atom_labels == i)]
        users, columns = np.unique(X_i.indices, return_inverse=True)
        yield i, users.astype(np.intp), csr_array((X_i.data, columns, X_i.indptr), shape=(X_i.shape[0], len(users)))


def class_parts(D: Matrix, atom_labels: Labels, X: Codes) -> Iterator[tuple[int, Labels, Matrix]]:
    """For each class i: i, the samples j that use its atoms, and their parts a_ij as rows."""
    for i, users, X_i in class_codes(atom_labels, X):
        yield i, users, X_i.T @ D[:, atom_labels == i].T


def short_parts(D: Matrix, atom_labels: Labels, X: Codes) -> Iterator[tuple[int, Labels, Matrix, Matrix]]:
    """As `class_parts`, but an orthonormal basis of the class's atoms comes first, and the parts are in that basis.

    A class of 7 atoms then needs 7 numbers for a part, and not d.
    """
    for i, users, X_i in class_codes(atom_labels, X):
        basis, atoms = qr(D[:, atom_labels == i])
        yield i, users, basis, X_i.T @ atoms.T
