"""Normal equations, solved directly wherever that is safe.

scipy's Cholesky solver would take fewer operations. But scipy has a BLAS of its own, whose threads hold up numpy's.
"""

import numpy as np
from numpy.linalg import LinAlgError, norm

from sparseref.arrays import Matrix

CONDITION = 1e6  # normal equations beyond this condition number would lose the 1e-9 that the steps promise


def solve(M: Matrix, R: Matrix) -> Matrix | None:
    """M⁻¹R for a positive semidefinite M, or None if M is ill-conditioned even when scaled to a unit diagonal."""
    root = np.sqrt(np.diag(M))[:, None]
    if M.size == 0 or not root.all():
        return None
    scaled = M / root / root.T
    try:
        inverse, solution = np.hsplit(np.linalg.solve(scaled, np.hstack([np.eye(len(M)), R / root])), [len(M)])
    except LinAlgError:
        return None
    return solution / root if norm(scaled, 1) * norm(inverse, 1) <= CONDITION else None
