"""We minimise ‖x − bs‖² + p|s|, where p = λc ‖x − b‖².

Away from zero, the derivative vanishes at s = (bᵀx − sign(s) p/2) / ‖b‖². If |bᵀx| ≤ p/2, neither sign fits, and s is
zero: the atom is too far away for what it would explain.
"""

import numpy as np


def one_atom_map(X, B, lambda_c):
    p = lambda_c * np.sum((X - B) ** 2, axis=0)
    correlation = B.T @ X
    return np.sign(correlation) * np.maximum(np.abs(correlation) - p / 2, 0) / np.sum(B**2)
