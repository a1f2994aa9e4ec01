"""Section 3: the total difference of residuals Δ, and the objective. Derivation: derivations/01-residuals.md."""

import numpy as np

from sparseref.mrc.blocks import class_blocks, classes
from sparseref.mrc.residual import residuals
from sparseref.plumbing.arrays import Labels, Matrix

__all__ = ["classify_by_delta", "constraints", "delta", "empirical_objective", "objective"]


def squared_norm(M: Matrix) -> float:
    """‖M‖_F²."""
    return float(np.sum(M**2))


def delta(R: Matrix) -> Matrix:
    """Δ(y_j, c) for each class c and sample j, from the squared residuals R (C, N)."""
    C = len(R)
    return np.array([sum(R[c] - R[i] for i in range(C)) for c in range(C)])   # (7)


def classify_by_delta(R: Matrix) -> Labels:
    """The rule (6) again, through Δ."""
    return np.asarray(np.argmin(delta(R), axis=0))                            # (8)


def empirical_objective(Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix) -> float:
    """E_emp[Δ(z, ℓ)]. The paper sums where an estimate would average: this is N times the estimate of E[Δ]."""
    Delta = delta(residuals(Z, D, atom_labels, X))
    return float(sum(Delta[label, j] for j, label in enumerate(labels)))      # (10), which stands in for (9)


def constraints(W: Matrix, X: Matrix) -> tuple[float, int]:
    """What problem (11) constrains: ‖WWᵀ − I‖ must be zero, and the largest ‖x‖₀ at most T0."""
    orthonormality = np.linalg.norm(W @ W.T - np.eye(len(W)))                 # (11)
    return float(orthonormality), int(np.count_nonzero(X, axis=0).max())      # (11)


def objective(Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Matrix) -> float:
    """The objective of (11) at Z = WY, class by class."""
    Z_, D_, X_ = class_blocks(Z, labels, D, atom_labels, X)
    total = 0.0
    for c in classes(atom_labels):
        for i in classes(atom_labels):
            total += squared_norm(Z_[c] - D_[c] @ X_[c][c]) - squared_norm(Z_[c] - D_[i] @ X_[i][c])   # (12)
    return total
