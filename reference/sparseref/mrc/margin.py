"""Section 5: with two classes, MRC is a linear classifier. Derivation: derivations/07-margin.md."""

import numpy as np

from sparseref.mrc.blocks import atom_blocks
from sparseref.plumbing.arrays import Labels, Matrix, Vector

__all__ = ["margin", "margin_feature", "normal_vector"]


def normal_vector(W: Matrix) -> Vector:
    """The normal of the separating hyperplane, Σ_i vec(w_iᵀ w_i) over the rows of W."""
    return np.asarray(sum(np.outer(w_i, w_i).ravel() for w_i in W))


def margin_feature(z: Vector, Y: Matrix, B: Matrix, atom_labels: Labels, x: Vector) -> Vector:
    """vec(δ_1 δ_1ᵀ − δ_2 δ_2ᵀ), where δ_i is the residual of z in the input space, and x is the code of Wz."""
    (B_1, B_2), (x_1, x_2) = atom_blocks(B, atom_labels, x)
    delta_1 = z - Y @ B_1 @ x_1
    delta_2 = z - Y @ B_2 @ x_2
    return np.ravel(np.outer(delta_1, delta_1) - np.outer(delta_2, delta_2))


def margin(z: Vector, W: Matrix, Y: Matrix, B: Matrix, atom_labels: Labels, x: Vector) -> float:
    """Δ(Wz, 1). The first class wins if it is at most zero."""
    return float(normal_vector(W) @ margin_feature(z, Y, B, atom_labels, x))              # (29)
