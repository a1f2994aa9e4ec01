"""Kernel matrices by matrix products, with no large temporary copies, and kernel matrices as operators."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from sparseref.plumbing.arrays import Gram, Matrix, in_float64

CANCELLATION = 1e-4  # a squared distance below this fraction of ‖z‖² has lost four digits, and is computed again
BLOCK_FLOATS = 2**20
TILE = 1000  # the side of a square of K that stays in the CPU's cache


def squared_distances(Y: Matrix, Z: Matrix) -> Matrix:
    """`sparseref.kernels.squared_distances`, to about 11 digits."""
    centre = np.median(Y[:, :: 1 + Y.shape[1] // 100], axis=1, keepdims=True)  # an outlier would drag a mean away
    Y_0 = Y - centre
    Z_0 = Y_0 if Z is Y else Z - centre
    Y_2, Z_2 = np.einsum("ij,ij->j", Y_0, Y_0), np.einsum("ij,ij->j", Z_0, Z_0)
    result: Matrix = Y_0.T @ Z_0
    step = max(1, BLOCK_FLOATS // max(1, len(Z_2)))
    for start in range(0, len(result), step):
        block = result[start : start + step]
        block *= -2
        block += Y_2[start : start + step, None] + Z_2
        close = block <= CANCELLATION * Z_2
        for i in np.flatnonzero(close.any(axis=1)):
            block[i, close[i]] = np.sum((Z[:, close[i]] - Y[:, [start + i]]) ** 2, axis=0)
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
    K = np.empty((Y.shape[1], Z.shape[1]))
    for rows, columns in product(tiles(K.shape[0]), tiles(K.shape[1])):
        if Z is Y and columns.start < rows.start:
            continue
        base = Y[:, rows].T @ Z[:, columns]
        base *= gamma
        base += coef0
        power = base.copy()
        for _ in range(degree - 1):
            power *= base
        K[rows, columns] = power
        if Z is Y:
            K[columns, rows] = power.T  # while it is in the cache
    return K


def tiles(n: int) -> list[slice]:
    return [slice(start, start + TILE) for start in range(0, n, TILE)]


class KernelOperator(LinearOperator):
    """A kernel matrix, known through M -> K @ M.

    It remembers its last product, because the A step, the loop and the next A step all need the same K @ A.
    """

    def __init__(
        self, N: int, multiply: Callable[[Matrix], Matrix], toarray: Callable[[], Matrix] | None = None
    ) -> None:
        super().__init__(np.dtype(float), (N, N))  # type: ignore[call-arg, unused-ignore]
        self.multiply, self.toarray = multiply, toarray or (lambda: multiply(np.eye(N)))
        self._M, self._KM = np.zeros((N, 0)), np.zeros((N, 0))

    def remember(self, M: Matrix, KM: Matrix) -> None:
        """Take note that K @ M is KM, which the caller has found without a product."""
        self._M, self._KM = M.copy(), KM

    def _matmat(self, M: Any) -> Matrix:
        if not np.array_equal(M, self._M):
            self.remember(M, self.multiply(M))
        return self._KM.copy()

    def _adjoint(self) -> "KernelOperator":
        return self  # K is symmetric

    _transpose = _adjoint


def noted(K: Gram, M: Matrix, KM: Matrix) -> Matrix:
    """M, once an operator has been told K @ M, which it is asked for next."""
    if isinstance(K, KernelOperator):
        K.remember(M, KM)
    return M


def linear_operator(Y: Matrix) -> KernelOperator:
    """K = YᵀY, without its N x N entries."""
    return KernelOperator(Y.shape[1], lambda M: Y.T @ (Y @ M), lambda: Y.T @ Y)


def dense_operator(K: Matrix) -> KernelOperator:
    return KernelOperator(len(K), lambda M: (M.T @ K).T, lambda: K)  # K is symmetric, and BLAS likes this better
