"""Two of our departures from Figure 1: where atoms start, and what becomes of one that no sample uses."""

import numpy as np
from numpy.typing import NDArray

from sparseref.mrc.blocks import by_class, classes, unsorted
from sparseref.plumbing.arrays import Codes, Labels, Matrix, in_float64

__all__ = ["redraw_unused", "sample_atoms"]


@in_float64
def sample_atoms(Z: Matrix, labels: Labels, atom_labels: Labels, rng: np.random.Generator) -> Matrix:
    """Each atom is a sample of its class. Samples repeat only if the class has too few, and with none it is zero."""
    C = len(classes(atom_labels))
    Z_ = by_class(Z, labels, C)
    sizes = np.bincount(atom_labels)
    D_ = []
    for c in range(C):
        shuffled = rng.permutation(Z_[c].T)              # a row for each sample
        drawn = np.resize(shuffled, (sizes[c], len(Z)))  # the first K_c rows, starting again if they run out
        D_.append(drawn.T)
    return unsorted(np.hstack(D_), atom_labels)


@in_float64
def redraw_unused(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Codes, rng: np.random.Generator
) -> Matrix:
    """(22) makes an unused atom zero, and OMP never picks a zero atom. So draw it again."""
    return np.where(unused(X), sample_atoms(Z, labels, atom_labels, rng), D)


def unused(X: Codes) -> NDArray[np.bool_]:
    """Which atoms no code uses."""
    used, _ = X.nonzero()
    return np.isin(np.arange(X.shape[0]), used, invert=True)
