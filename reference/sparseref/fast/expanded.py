"""Every class's expanded dictionary (27), from one Gram matrix. Derivation: derivations/06-expanded-omp.md."""

import numpy as np
from numpy.linalg import qr

from sparseref.fast.pursuit import Atoms, Singles
from sparseref.plumbing.arrays import Labels, Matrix
from sparseref.solvers import omp as literal


class ExpandedAtoms(Atoms):
    """The atoms of (27) at unit length, where each sample sees the dictionary of its own class.

    G is the Gram matrix that a sample of none of the classes would see. For a sample of class c, an entry is larger
    by the factor `stretch` if just one of its two atoms is of class c.
    """

    def __init__(self, D: Matrix, atom_labels: Labels, labels: Labels, alpha: float) -> None:
        """D has unit columns, and `labels` are those of the samples that will be coded."""
        G = (D.T / (1 + alpha)) @ D
        for i in np.unique(atom_labels):
            block = atom_labels == i
            G[np.ix_(block, block)] = D[:, block].T @ D[:, block]
        super().__init__(D, G)
        self.atom_labels = atom_labels
        self.labels = labels
        self.alpha = alpha
        self.stretch = np.sqrt(1 + alpha)  # the length in (27) of another class's unit atom

        # factors[c, 1] multiplies the rows of G for the atoms of class c, and factors[c, 0] the other rows.
        own = atom_labels == np.arange(labels.max(initial=0) + 1)[:, None]
        self.factors = np.where(np.stack([own, ~own], axis=1), self.stretch, 1.0)
        # Where a factor is too large for float32, its entry of G is zero there, and rightly stays so.
        self.factors_32 = np.minimum(self.factors, float(np.finfo(np.float32).max)).astype(np.float32)

    def stretches(self, support: Labels) -> Matrix:
        """The length in (27) of each atom in `support`, which has a column for each sample."""
        return np.where(self.atom_labels[support] == self.labels, 1.0, self.stretch)

    def place(self, samples: Labels, k: Labels) -> tuple[Labels, Labels]:
        """Where `factors` has the factors for row k[j] of the Gram matrix of sample j."""
        c = self.labels[samples]
        return c, (self.atom_labels[k] == c).astype(np.intp)

    def correlations(self, samples: Labels, Z: Matrix) -> Matrix:
        DZ = super().correlations(samples, Z / self.stretch)
        DZ *= self.factors[self.labels[samples], 0]
        return DZ

    def entries(self, samples: Labels, k: Labels, others: Labels) -> Matrix:
        c, is_own = self.place(samples, k)
        return np.asarray(super().entries(samples, k, others) * self.factors[c, is_own, others])

    def rows(self, samples: Labels, k: Labels) -> Matrix:
        return np.asarray(super().rows(samples, k) * self.factors[self.place(samples, k)])

    def write_rough_rows(self, samples: Labels, k: Labels, out: Singles) -> None:
        super().write_rough_rows(samples, k, out)
        out *= self.factors_32[self.place(samples, k)]

    def literal_codes(self, samples: Labels, Z: Matrix, T: int) -> Matrix:
        X = np.zeros((len(self.atom_labels), len(samples)))
        labels = self.labels[samples]
        for c in np.unique(labels):
            expanded = self.compact_dictionary(c)
            zero_rows = len(expanded) - len(Z)
            X[:, labels == c] = literal.omp(expanded, np.pad(Z[:, labels == c], ((0, zero_rows), (0, 0))), T)
        return X

    def compact_dictionary(self, c: int) -> Matrix:
        """(27) at unit lengths, with each lower block shrunk to its triangular factor: the same inner products."""
        top = self.D / np.where(self.atom_labels == c, 1.0, self.stretch)
        blocks = [top]
        for i in np.unique(self.atom_labels[self.atom_labels != c]):
            R = qr(top[:, self.atom_labels == i], mode="r")
            block = np.zeros((len(R), top.shape[1]))
            block[:, self.atom_labels == i] = np.sqrt(self.alpha) * R
            blocks.append(block)
        return np.vstack(blocks)
