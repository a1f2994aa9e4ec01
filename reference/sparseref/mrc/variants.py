"""Replacements for our steps. Use one as `fit(..., steps=Steps(mrc_init=...))`.

Figure 1's own start and stage 3, `printed_init` and `printed_transform`, stand beside their equations in transform.py.
"""

from functools import partial

import numpy as np

from sparseref.kernels import RANK_CUTOFF
from sparseref.mrc.coding import expanded_codes
from sparseref.mrc.residual import Coder, collaborative_codes, residuals, separate_codes
from sparseref.mrc.transform import printed_init, printed_transform
from sparseref.plumbing.arrays import Codes, Gram, Labels, Matrix, Vector, in_float64
from sparseref.solvers.fista import fista

__all__ = [
    "collaborative_residuals",
    "fixed_transform",
    "keep_unused",
    "l1_code",
    "l1_residuals",
    "printed_init",
    "printed_transform",
    "random_atoms",
    "unit_rows_transform",
]


def random_atoms(Z: Matrix, labels: Labels, atom_labels: Labels, rng: np.random.Generator) -> Matrix:
    """Figure 1's start as printed: D = AᵀKB for a random B. The paper names no distribution; ours is Gaussian."""
    return Z @ rng.standard_normal((Z.shape[1], len(atom_labels)))


def keep_unused(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, X: Codes, rng: np.random.Generator
) -> Matrix:
    """Figure 1 as printed: an atom that (22) has made zero stays zero."""
    return D


@in_float64
def unit_rows_transform(
    K: Matrix, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Matrix
) -> tuple[Matrix, Matrix]:
    """Stage 3 as printed, and then each row of W scaled to unit length. The rows are still not orthogonal."""
    A, D = printed_transform(K, labels, A, D, atom_labels, X)
    length = row_lengths(A, K @ A)
    return A / length, D / length[:, None]


def row_lengths(A: Matrix, KA: Matrix) -> Vector:
    """√(aᵀKa) for each column a, which is the length of a row of W; 1 for a row that is zero but for rounding."""
    squares = np.diag(A.T @ KA)
    return np.sqrt(np.where(squares > RANK_CUTOFF * squares.max(), squares, 1))


@in_float64
def fixed_transform(
    K: Gram, labels: Labels, A: Matrix, D: Matrix, atom_labels: Labels, X: Codes
) -> tuple[Matrix, Matrix]:
    """No stage 3: A stays at its start, which is kernel PCA without centring."""
    return A, D


@in_float64
def l1_code(
    Z: Matrix, labels: Labels, D: Matrix, atom_labels: Labels, T0: int, *, lam: float, alpha: float | None = None
) -> Matrix:
    """Stage 1 with the penalty lam ‖x‖₁ on (25), in place of the limit T0."""
    return expanded_codes(Z, labels, D, atom_labels, partial(fista, lam=lam), alpha)


@in_float64
def l1_residuals(Z: Matrix, D: Matrix, atom_labels: Labels, T0: int, *, lam: float) -> Matrix:
    """Test residuals with the penalty lam ‖x‖₁ on (3), in place of the limit T0."""
    return residuals(Z, D, atom_labels, separate_codes(Z, D, atom_labels, partial(fista, lam=lam)))


@in_float64
def collaborative_residuals(Z: Matrix, D: Matrix, atom_labels: Labels, T0: int, *, code: Coder) -> Matrix:
    """Test residuals from the codes of (4), not (3). The coder brings its own limit or penalty."""
    return residuals(Z, D, atom_labels, collaborative_codes(Z, D, code))
