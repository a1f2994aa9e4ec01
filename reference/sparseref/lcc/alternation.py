"""The two steps that minimise (1) in turn. Derivation: derivations/10-supervised-lcc.md."""

import numpy as np
from numpy.linalg import solve

from sparseref.kernels import squared_distances
from sparseref.lcc.objective import stack
from sparseref.plumbing.arrays import Matrix, in_float64
from sparseref.solvers.lasso import weighted_lasso
from sparseref.solvers.least_squares import is_ill_conditioned, penalised_least_squares

__all__ = ["lcc_basis", "lcc_supervised_code"]


@in_float64
def lcc_supervised_code(X: Matrix, Y: Matrix, B: Matrix, w: Matrix, lambda_w: float, lambda_c: float) -> Matrix:
    """The coding step: an S that minimises (1) for fixed B and w. It is one weighted lasso for each sample."""
    Z, B_tilde, D = stack(X, Y, B, w, lambda_w)
    DZ = D @ Z
    DB_tilde = D @ B_tilde
    penalties = lambda_c * squared_distances(B, X)  # between X and B only: the rows of labels take no part
    S = np.zeros(penalties.shape)
    for i in range(X.shape[1]):
        S[:, i] = weighted_lasso(DB_tilde, DZ[:, i], penalties[:, i])  # (1)
    return S


@in_float64
def lcc_basis(X: Matrix, Y: Matrix, S: Matrix, B: Matrix, lambda_c: float, nu: float) -> tuple[Matrix, Matrix]:
    """The basis step: the B and w that minimise (1) + λw ν ‖w‖² for fixed S. Their gradients vanish where

        (SSᵀ + λc diag(|S|1)) Bᵀ = (S + λc|S|) Xᵀ    and    (SSᵀ + νI) w = SYᵀ.

    λw multiplies both terms that hold w, so it cancels.
    """
    for_B = S @ S.T + lambda_c * np.diag(np.abs(S).sum(axis=1))
    for_w = S @ S.T + nu * np.eye(len(S))
    if is_ill_conditioned(for_B) or is_ill_conditioned(for_w):
        return basis_by_least_squares(X, Y, S, B, lambda_c, nu)
    B = solve(for_B, (S + lambda_c * np.abs(S)) @ X.T).T
    w = solve(for_w, S @ Y.T)
    return B, np.asarray(w, dtype=float)


def basis_by_least_squares(
    X: Matrix, Y: Matrix, S: Matrix, B: Matrix, lambda_c: float, nu: float
) -> tuple[Matrix, Matrix]:
    """Our guard: the same equations, solved without SSᵀ, for codes that are nearly dependent or leave an atom unused.

    An unused atom does not occur in (1), so it stays where it is.
    """
    mass = np.abs(S).sum(axis=1)
    used = mass > 0
    # Up to a constant, locality is Σ_j mass_j ‖B_(j) − centre_j‖²: it pulls an atom to the mean of its samples.
    centres = np.abs(S[used]) @ X.T / mass[used, None]
    B = B.copy()
    B[:, used] = penalised_least_squares(S[used], X, lambda_c * mass[used], centres).T
    w = penalised_least_squares(S, Y, np.full(len(S), nu))
    return B, w
