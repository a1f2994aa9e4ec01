"""The kernel that MaxResidualClassifier's arguments name."""

from typing import Any, NamedTuple

import numpy as np

from sparseref.arrays import Matrix
from sparseref.estimators import gram
from sparseref.estimators.doubts import warn_of_useless_rbf
from sparseref.estimators.validation import as_floats
from sparseref.fast import kernels
from sparseref.kernels import RANK_CUTOFF


class Kernel(NamedTuple):
    kind: Any         # a name, or a function of two arrays of rows
    training: Matrix  # a row for each sample
    degree: int
    gamma: float
    coef0: float

    def values(self, X: Matrix) -> Matrix:
        """The (N, len(X)) kernel values between the training samples and the rows of X."""
        if self.kind == "precomputed":
            return X.T
        Y = self.training.T
        Z = Y if X is self.training else X.T  # lets BLAS see that the product is symmetric
        if self.kind == "rbf":
            return kernels.rbf(Y, Z, self.gamma)
        if self.kind == "poly":
            with np.errstate(over="ignore", invalid="ignore"):
                K = kernels.polynomial(Y, Z, self.degree, self.gamma, self.coef0)
            return as_floats(f"the polynomial kernel of degree {self.degree} (lower gamma, or scale X)", K)
        K = as_floats("the result of kernel", self.kind(X, self.training))
        if K.shape != (len(X), Y.shape[1]):
            raise ValueError(f"kernel(X1, X2) must return shape {(len(X), Y.shape[1])}, but returned {K.shape}")
        return K.T

    def operator(self) -> tuple[kernels.KernelOperator, float]:
        """The training samples' K, and the fraction of its largest eigenvalue below which the others are rounding."""
        if self.kind == "linear":
            return kernels.linear_operator(self.training.T), RANK_CUTOFF
        K = self.training if self.kind == "precomputed" else self.values(self.training)
        if self.kind == "rbf":
            warn_of_useless_rbf(K, self.gamma)
        if self.kind in ("rbf", "poly"):
            return kernels.dense_operator(K), RANK_CUTOFF
        cutoff = gram.SINGLE_PRECISION if gram.is_single_precision(K) else RANK_CUTOFF
        name = "the result of kernel" if callable(self.kind) else "X, a precomputed kernel,"
        return kernels.dense_operator(gram.checked_gram(K, name)), cutoff
