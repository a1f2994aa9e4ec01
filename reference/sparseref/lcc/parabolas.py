"""The two steps of (1), made to serve any loss. Derivation: derivations/10-supervised-lcc.md."""

import numpy as np

from sparseref.lcc.interface.steps import Steps
from sparseref.lcc.loss import Loss
from sparseref.plumbing.arrays import Matrix

__all__ = ["Parabolas"]


class Parabolas:
    """Each step sees a squared loss: the parabola above `loss` at the latest predictions F = wᵀS.

    For the squared loss the targets T are Y and the curvature is 1, so nothing changes.
    """

    def __init__(self, steps: Steps, loss: Loss, Y: Matrix) -> None:
        self.steps, self.loss, self.F = steps, loss, np.zeros(Y.shape)

    def lcc_supervised_code(
        self, X: Matrix, Y: Matrix, B: Matrix, w: Matrix, lambda_w: float, lambda_c: float
    ) -> Matrix:
        T, kappa = self.loss.targets(self.F, Y), self.loss.curvature
        S: Matrix = self.steps.lcc_supervised_code(X=X, Y=T, B=B, w=w, lambda_w=lambda_w * kappa, lambda_c=lambda_c)
        self.F = w.T @ S
        return S

    def lcc_basis(
        self, X: Matrix, Y: Matrix, S: Matrix, B: Matrix, lambda_c: float, nu: float
    ) -> tuple[Matrix, Matrix]:
        T, kappa = self.loss.targets(self.F, Y), self.loss.curvature
        B, w = self.steps.lcc_basis(X=X, Y=T, S=S, B=B, lambda_c=lambda_c, nu=nu / kappa)
        self.F = w.T @ S
        return B, w
