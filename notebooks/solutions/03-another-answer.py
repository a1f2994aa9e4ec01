"""For an orthogonal O, the matrix AO still meets the constraint, since Oᵀ(AᵀKA)O = I.

The latent samples become OᵀZ, and by (13) the atoms become OᵀD. So every residual is rotated, and keeps its length.
"""

import numpy as np


def another_answer(A, D):
    d = len(D)
    O, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(d, d)))
    return A @ O, O.T @ D
