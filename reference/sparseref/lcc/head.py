"""The predictor: the label-free feature map φ, then ridge regression. Derivation: derivations/11-feature-map.md."""

import numpy as np

from sparseref.kernels import squared_distances
from sparseref.plumbing.arrays import Matrix, Vector, in_float64
from sparseref.solvers.lasso import weighted_lasso
from sparseref.solvers.least_squares import penalised_least_squares

__all__ = ["lcc_code", "ridge"]


@in_float64
def lcc_code(X: Matrix, B: Matrix, lambda_c: float, squared: bool = True) -> Matrix:
    """φ_B(x) = argmin_s ‖x − Bs‖² + λc Σ_j |s_j| ‖x − B_(j)‖² for each column x of X.

    The abstract prints this distance without its square, which makes φ depend on the units: that is `squared=False`.
    To fit and predict with it, pass `steps=lcc.Steps(lcc_code=functools.partial(lcc_code, squared=False))`.
    """
    distances = squared_distances(B, X)
    if not squared:
        distances = np.sqrt(distances)
    S = np.zeros(distances.shape)
    for i in range(X.shape[1]):
        S[:, i] = weighted_lasso(B, X[:, i], lambda_c * distances[:, i])
    return S


@in_float64
def ridge(S: Matrix, Y: Matrix, lambda_r: float) -> tuple[Matrix, Vector]:
    """The w and b that minimise ‖Y − wᵀS − b1ᵀ‖² + λr‖w‖². On centred S and Y, that is (SSᵀ + λr I) w = SYᵀ.

    S should be φ(X), and not the codes of the loop, each of which was computed from its own label.
    """
    w = penalised_least_squares(centred(S), centred(Y), np.full(len(S), lambda_r))
    b = np.mean(Y - w.T @ S, axis=1)
    return w, b


def centred(M: Matrix) -> Matrix:
    """Each row minus its mean. Taking off the first column beforehand leaves a constant row at exactly zero."""
    shifted = M - M[:, :1]
    return np.asarray(shifted - shifted.mean(axis=1, keepdims=True))
