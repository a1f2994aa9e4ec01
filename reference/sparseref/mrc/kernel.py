"""Section 6: MRC needs only inner products, so a kernel can replace YᵀY. Derivation: derivations/08-kernels.md."""

from collections.abc import Callable

from sparseref.mrc.objective import objective
from sparseref.plumbing.arrays import Labels, Matrix

__all__ = ["feature_operator", "kernel_map", "kernel_objective"]


def feature_operator(Phi_Y: Matrix, A: Matrix) -> Matrix:
    """The operator W on the feature space. It can be written down only if the features Φ(Y) can."""
    return A.T @ Phi_Y.T                                                      # (30)


def kernel_map(z: Matrix, Y: Matrix, A: Matrix, kappa: Callable[[Matrix, Matrix], Matrix]) -> Matrix:
    """WΦ(z) for each column z, without Φ."""
    return A.T @ kappa(Y, z)                                                  # (31)


def kernel_objective(K: Matrix, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Matrix) -> float:
    """The objective (12), with AᵀK in place of WY."""
    return objective(A.T @ K, labels, D, atom_labels, X)                      # (32)
