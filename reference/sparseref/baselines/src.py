"""Sparse representation-based classification (Wright, Yang, Ganesh, Sastry and Ma, 2009)."""

from typing import Any

import numpy as np

from sparseref import fast
from sparseref.baselines.base import BLOCK, Baseline, unit_columns
from sparseref.baselines.lasso import lasso_codes
from sparseref.estimators.progress import Callback
from sparseref.fast.parts import class_parts
from sparseref.plumbing.arrays import Codes, Matrix
from sparseref.plumbing.checks import check_integer, check_real


class SRCClassifier(Baseline):
    """Equations (4)-(6) of the first paper, with the training samples as atoms. Nothing is learned.

    Codes come from OMP. An `l1_penalty` selects the ℓ1 codes of Wright et al. instead, which cost more.
    Samples are scaled to unit length, as theirs are, so the penalty does not depend on the units.
    """

    def __init__(self, n_nonzero: int = 10, l1_penalty: float | None = None) -> None:
        self.n_nonzero = n_nonzero
        self.l1_penalty = l1_penalty

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        self.atom_labels_ = self._labels(X, y)
        check_integer("n_nonzero", self.n_nonzero)
        if self.l1_penalty is not None:
            check_real("l1_penalty", self.l1_penalty, positive=True)
        squares = 2 if self.l1_penalty is None else 4  # the Gram matrix and a block's correlations; ℓ1 codes are dense
        self._require_memory(X, len(X), squares * len(X) * max(len(X), BLOCK), "train on fewer samples")
        self.D_ = unit_columns(X.T)

    def _costs(self, Z: Matrix) -> Matrix:
        D = self.D_
        codes: Codes
        if self.l1_penalty is None:
            codes = fast.omp(D, Z, self.n_nonzero)                      # (4)
        else:
            codes = lasso_codes(D.T @ D, (Z.T @ D).T, self.l1_penalty)  # (4), with ‖x‖₁ in place of T0
        R = np.tile(np.sum(Z**2, axis=0), (len(self.classes_), 1))  # a class with no atom in the code leaves it all
        for c, users, parts in class_parts(D, self.atom_labels_, codes):
            R[c, users] = np.sum((Z.T[users] - parts) ** 2, axis=1)   # (5)
        return R
