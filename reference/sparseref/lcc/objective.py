"""The supervised objective and its reconstructive form (1). Derivation: derivations/10-supervised-lcc.md."""

import numpy as np

from sparseref.kernels import squared_distances
from sparseref.lcc.loss import SQUARED, Loss
from sparseref.plumbing.arrays import Matrix

__all__ = ["locality", "objective", "reconstructive_form", "stack"]


def locality(X: Matrix, B: Matrix, S: Matrix) -> float:
    """Σ_i Σ_j |S_i^j| ‖X_(i) − B_(j)‖², which charges a sample for using atoms far from it."""
    return float(np.sum(np.abs(S) * squared_distances(B, X)))


def objective(
    X: Matrix, Y: Matrix, B: Matrix, S: Matrix, w: Matrix, lambda_w: float, lambda_c: float,
    nu: float = 0, loss: Loss = SQUARED,
) -> float:
    """The abstract's first display, plus λw ν ‖w‖². The abstract has ν = 0, and λw = 0 is plain LCC."""
    reconstruction = np.sum((X - B @ S) ** 2)
    supervision = loss.value(w.T @ S, Y) + nu * np.sum(w**2)
    return float(reconstruction + lambda_w * supervision + lambda_c * locality(X, B, S))


def stack(X: Matrix, Y: Matrix, B: Matrix, w: Matrix, lambda_w: float) -> tuple[Matrix, Matrix, Matrix]:
    """Z, B̃ and D of (1). The abstract puts √λw at D's entry (n, n); it belongs on the last q, the rows of Y."""
    Z = np.vstack([X, Y])                                            # (1)
    B_tilde = np.vstack([B, w.T])                                    # (1)
    D = np.diag([1.0] * len(X) + [np.sqrt(lambda_w)] * len(Y))       # (1)
    return Z, B_tilde, D


def reconstructive_form(
    X: Matrix, Y: Matrix, B: Matrix, S: Matrix, w: Matrix, lambda_w: float, lambda_c: float
) -> float:
    """Equation (1): the objective for the squared loss."""
    Z, B_tilde, D = stack(X, Y, B, w, lambda_w)
    return float(np.sum((D @ (Z - B_tilde @ S)) ** 2) + lambda_c * locality(X, B, S))  # (1)
