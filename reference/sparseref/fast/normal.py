"""Normal equations, solved directly wherever that is safe.

scipy's Cholesky solver would take fewer operations. But scipy has a BLAS of its own, whose threads hold up numpy's.
"""

import numpy as np
from numpy.linalg import LinAlgError, cholesky, norm

from sparseref.plumbing.arrays import Matrix

CONDITION = 1e6  # normal equations beyond this condition number would lose the 1e-9 that the steps promise


def solve(M: Matrix, R: Matrix) -> Matrix | None:
    """M⁻¹R for a positive semidefinite M, or None if M is ill-conditioned even when scaled to a unit diagonal."""
    root = np.sqrt(np.diag(M))[:, None]
    if M.size == 0 or not root.all():
        return None
    scaled = M / root / root.T
    largest = float(norm(scaled, 1))  # no eigenvalue is larger
    if not eigenvalues_exceed(scaled, largest / CONDITION):
        return None
    return np.asarray(np.linalg.solve(scaled, R / root) / root)


def eigenvalues_exceed(M: Matrix, least: float) -> bool:
    """Only a positive definite matrix has a Cholesky factor, which costs far less than the eigenvalues."""
    try:
        cholesky(M - least * np.eye(len(M)))
    except LinAlgError:
        return False
    return True
