"""Arithmetic that gives the same bits on every machine, so that a drawn case can be built again from its name.

Sums, products, quotients and square roots of two numbers are the same everywhere. Logarithms, powers and the order in
which BLAS adds are not. So random numbers are rounded to few bits, and BLAS gets only sums that need no rounding.
"""

import math

import numpy as np

from sparseref.plumbing.arrays import Matrix, Vector

DRAWN_BITS = 16  # so coarse that a difference in the last of 53 bits all but never shows
DOUBLE_BITS = 53
FILL = 0.9  # has no end in binary, so that a multiple of it does not fit into float32


def rounded(M: Matrix, bits: int) -> Matrix:
    """To whole multiples of one power of two, of which the largest entry has at most 2**bits."""
    _, exponent = math.frexp(np.abs(M).max())
    unit = math.ldexp(1, exponent - bits)
    return np.asarray(np.rint(M / unit) * unit + 0.0)  # adding 0 turns -0 into 0


def settled(M: Matrix) -> Matrix:
    """Random numbers, without the last bits that depend on the machine."""
    return FILL * rounded(M, DRAWN_BITS)


def rough_product(A: Matrix, B: Matrix) -> Matrix:
    """The product of A and B after each is rounded to about six digits. It is exact, in whatever order BLAS adds."""
    bits = safe_bits(len(B))
    return rounded(A, bits) @ rounded(B, bits) + 0.0


def product(A: Matrix, B: Matrix) -> Matrix:
    """A @ B to full accuracy, as a sum of exact products."""
    bits = safe_bits(len(B))
    A1, A2, A3 = slices(A, bits)
    B1, B2, B3 = slices(B, bits)
    return np.asarray(A1 @ B3 + A2 @ B2 + A3 @ B1 + A1 @ B2 + A2 @ B1 + A1 @ B1 + 0.0)


def safe_bits(terms: int) -> int:
    """The bits that two factors may have, if a sum of so many of their products is to be exact."""
    return (DOUBLE_BITS - terms.bit_length()) // 2


def slices(M: Matrix, bits: int) -> tuple[Matrix, Matrix, Matrix]:
    first = rounded(M, bits)
    second = rounded(M - first, bits)
    return first, second, rounded(M - first - second, bits)


def column_sums(M: Matrix) -> Vector:
    """`cumsum` must add in order, and `sum` need not."""
    return np.asarray(np.cumsum(M, axis=0)[-1])


def lengths(M: Matrix) -> Vector:
    """Of the columns. A zero column counts as 1, so that one may divide by them."""
    squares = column_sums(M * M)
    return np.sqrt(np.where(squares > 0, squares, 1))


def typical_length(M: Matrix) -> float:
    return float(np.median(lengths(M[:, :100])))


def feasible(K: Matrix, A: Matrix) -> Matrix:
    """A basis of the span of A that is orthonormal under K. The second pass removes the rounding of the first."""
    for _ in range(2):
        gram = product(A.T, product(K, A))
        A = product(A, whitener(gram))
    return A


def whitener(gram: Matrix) -> Matrix:
    """The triangular T with T' gram T = I, by Cholesky's elimination."""
    d = len(gram)
    rows = np.hstack([gram, np.eye(d)])
    for k in range(d):
        rows[k] /= math.sqrt(rows[k, k])
        rows[k + 1:] -= rows[k, k + 1:d, None] * rows[k]
    return rows[:, d:].T
