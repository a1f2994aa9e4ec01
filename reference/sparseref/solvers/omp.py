"""Orthogonal matching pursuit (Pati, Rezaiifar and Krishnaprasad), the solver of (3), (4) and (25)."""

import numpy as np
from numpy.linalg import lstsq, norm, qr

from sparseref.plumbing.arrays import Matrix, Vector, in_float64

__all__ = ["OMP_STOP", "omp", "pursue"]

# Correlations within this fraction of ‖z‖ count as equal: to zero, which stops OMP, or to each other, which is a tie.
# It is a few thousand roundings, and relative, so that units do not matter.
OMP_STOP = 1e-12


def lengths(D: Matrix) -> Vector:
    """The lengths of the atoms, with 1 for a zero atom, so that dividing by them leaves it zero."""
    length: Vector = norm(D, axis=0)
    return np.where(length > 0, length, 1.0)


def pursue(D: Matrix, z: Vector, T0: int) -> Vector:
    """A greedy answer to min ‖z − Dx‖² subject to ‖x‖₀ ≤ T0, for atoms of unit length."""
    rounding = OMP_STOP * norm(z)
    support: list[int] = []
    r = z
    while len(support) < min(T0, *D.shape):
        correlation = np.abs(D.T @ r)
        if correlation.max() <= rounding:
            break
        support.append(first_of_largest(correlation, rounding))
        Q, _ = qr(D[:, support])
        r = z - Q @ (Q.T @ z)  # what the atoms picked so far cannot explain
    x = np.zeros(D.shape[1])
    x[support] = lstsq(D[:, support], z, rcond=None)[0]
    return x


def first_of_largest(values: Vector, rounding: float) -> int:
    """Our tie rule: the lowest index whose value is the largest but for rounding, and is not itself mere rounding."""
    tied = values >= values.max() - rounding
    return int(np.argmax(tied & (values > rounding)))


@in_float64
def omp(D: Matrix, Z: Matrix, T0: int) -> Matrix:
    """The codes X (K, N) of the samples Z (d, N) on the atoms D (d, K), with at most T0 non-zeros a column.

    Atoms compete by correlation per unit length, and the codes are for D as given.
    """
    length = lengths(D)
    unit = D / length
    X = np.zeros((D.shape[1], Z.shape[1]))
    for j, z in enumerate(Z.T):
        X[:, j] = pursue(unit, z, T0) / length
    return X
