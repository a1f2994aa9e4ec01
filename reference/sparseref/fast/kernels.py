"""Kernel matrices by matrix products, with no large temporary copies, and kernel matrices as operators."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from sparseref.fast.blocks import slices
from sparseref.plumbing.arrays import Gram, Matrix, in_float64

CANCELLATION = 1e-4   # a squared distance below this fraction of ‖z‖² has lost four digits, and is computed again
COPY_FLOATS = 2**20   # the entries of K that are worked on together, which bounds the temporary copies
TILE = 1000           # the side of a square of K that stays in the CPU's cache
MEDIAN_OF = 100       # about so many samples give a centre that is near enough


def rough_centre(Y: Matrix) -> Matrix:
    """A column amid the samples: their median, since an outlier would drag a mean away.

    Distances from inner products lose their digits far from the origin, so the origin is moved there.
    """
    stride = 1 + Y.shape[1] // MEDIAN_OF
    return np.asarray(np.median(Y[:, ::stride], axis=1, keepdims=True))


def squared_distances(Y: Matrix, Z: Matrix) -> Matrix:
    """`sparseref.kernels.squared_distances`, to about 11 digits."""
    centre = rough_centre(Y)
    Y_0 = Y - centre
    Z_0 = Y_0 if Z is Y else Z - centre
    Y_squares = np.einsum("ij,ij->j", Y_0, Y_0)
    Z_squares = np.einsum("ij,ij->j", Z_0, Z_0)
    result: Matrix = Y_0.T @ Z_0
    rows_per_block = max(1, COPY_FLOATS // max(1, Z.shape[1]))
    for rows in slices(len(result), rows_per_block):
        block = result[rows]
        block *= -2
        block += Y_squares[rows, None] + Z_squares
        cancelled = block <= CANCELLATION * Z_squares
        for i in np.flatnonzero(cancelled.any(axis=1)):
            differences = Z[:, cancelled[i]] - Y[:, [rows.start + i]]
            block[i, cancelled[i]] = np.sum(differences**2, axis=0)
    return result


@in_float64
def rbf(Y: Matrix, Z: Matrix, gamma: float) -> Matrix:
    """`sparseref.kernels.rbf`."""
    K = squared_distances(Y, Z)
    K *= -gamma
    return np.exp(K, out=K)


@in_float64
def polynomial(Y: Matrix, Z: Matrix, degree: int, gamma: float, coef0: float) -> Matrix:
    """`sparseref.kernels.polynomial`. Repeated multiplication is several times faster than `**`."""
    symmetric = Z is Y
    K = np.empty((Y.shape[1], Z.shape[1]))
    for rows, columns in product(slices(K.shape[0], TILE), slices(K.shape[1], TILE)):
        if symmetric and columns.start < rows.start:
            continue
        base = Y[:, rows].T @ Z[:, columns]
        base *= gamma
        base += coef0
        power = base.copy()
        for _ in range(degree - 1):
            power *= base
        K[rows, columns] = power
        if symmetric:
            K[columns, rows] = power.T  # while it is in the cache
    return K


class KernelOperator(LinearOperator):
    """A kernel matrix, known through M -> K @ M.

    It remembers its last product, because the A step, the loop and the next A step all need the same K @ A.
    """

    def __init__(
        self, N: int, multiply: Callable[[Matrix], Matrix], toarray: Callable[[], Matrix] | None = None
    ) -> None:
        super().__init__(np.dtype(float), (N, N))  # type: ignore[call-arg, unused-ignore]
        self.multiply = multiply
        self.toarray = toarray or (lambda: multiply(np.eye(N)))
        self.remember(np.zeros((N, 0)), np.zeros((N, 0)))

    def remember(self, M: Matrix, KM: Matrix) -> None:
        """Take note that K @ M is KM, which the caller has found without a product."""
        self._M = M.copy()
        self._KM = KM

    def _matmat(self, M: Any) -> Matrix:
        if not np.array_equal(M, self._M):
            self.remember(M, self.multiply(M))
        return self._KM.copy()

    def _adjoint(self) -> "KernelOperator":
        return self  # K is symmetric

    _transpose = _adjoint


def noted(K: Gram, M: Matrix, KM: Matrix) -> Matrix:
    """Return M. If K is an operator, first tell it that K @ M is KM, since it will be asked for that next."""
    if isinstance(K, KernelOperator):
        K.remember(M, KM)
    return M


def linear_operator(Y: Matrix) -> KernelOperator:
    """K = YᵀY, without its N x N entries."""
    return KernelOperator(Y.shape[1], lambda M: Y.T @ (Y @ M), lambda: Y.T @ Y)


def dense_operator(K: Matrix) -> KernelOperator:
    """K, with a memory for its last product. As K is symmetric, K @ M is (MᵀK)ᵀ, which BLAS computes faster."""
    return KernelOperator(len(K), lambda M: (M.T @ K).T, lambda: K)
