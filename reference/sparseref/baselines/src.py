"""Sparse representation-based classification (Wright, Yang, Ganesh, Sastry and Ma, 2009)."""

from typing import Any

import numpy as np

from sparseref import fast
from sparseref.arrays import Matrix
from sparseref.estimators.arguments import check_integer, check_real
from sparseref.estimators.base import Classifier
from sparseref.estimators.progress import Callback
from sparseref.estimators.validation import encode_labels
from sparseref.fast.admm import rough_lasso
from sparseref.fast.mrc import class_parts
from sparseref.kernels import spectrum
from sparseref.memory import require_memory
from sparseref.solvers.omp import lengths

ADMM_STEPS, ADMM_WEIGHT = 100, 50  # with ρ = 50 λ, a hundred steps bring digits' costs within about 1% of the least
BLOCK = 128


def l1_codes(D: Matrix, Z: Matrix, l1: float) -> Matrix:
    """Nearly the X that minimises ‖Z − DX‖² + l1 Σ|X_kj|. On atoms as alike as samples are, FISTA is far slower."""
    lam, U = spectrum(D @ D.T)
    V = D.T @ U / np.sqrt(lam)
    blocks = np.split(Z.T, range(BLOCK, Z.shape[1], BLOCK))
    return np.vstack([rough_lasso(lam, V, block @ D, l1 / 2, ADMM_WEIGHT * l1, ADMM_STEPS) for block in blocks]).T


class SRCClassifier(Classifier):
    """Equations (4)-(6) of the first paper, with the training samples as atoms. Nothing is learned.

    Codes come from OMP. An `l1_penalty` selects the ℓ1 codes of Wright et al. instead, which cost far more.
    """

    def __init__(self, n_nonzero: int = 10, l1_penalty: float | None = None) -> None:
        self.n_nonzero = n_nonzero
        self.l1_penalty = l1_penalty

    def _fit(self, X: Matrix, y: Any, callback: Callback | None) -> None:
        self.classes_, self.atom_labels_ = encode_labels(y, len(X))
        check_integer("n_nonzero", self.n_nonzero)
        if self.l1_penalty is not None:
            check_real("l1_penalty", self.l1_penalty, positive=True)
        require_memory(len(X) ** 2, f"the Gram matrix of {len(X):,} samples", "train on fewer samples")
        self.D_ = X.T / lengths(X.T)

    def _scores(self, X: Matrix) -> Matrix:
        l1 = self.l1_penalty
        codes = fast.omp(self.D_, X.T, self.n_nonzero) if l1 is None else l1_codes(self.D_, X.T, l1)  # (4)
        R = np.tile(np.sum(X**2, axis=1), (len(self.classes_), 1))  # a class with no atom in the code leaves it all
        for c, users, parts in class_parts(self.D_, self.atom_labels_, codes):
            R[c, users] = np.sum((X[users] - parts) ** 2, axis=1)                                     # (5)
        return -R.T
