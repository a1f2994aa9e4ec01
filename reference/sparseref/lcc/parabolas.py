"""The two steps of (1), made to serve a loss that is not the square. Derivation: derivations/10-supervised-lcc.md."""

import numpy as np

from sparseref.lcc.interface.steps import Steps
from sparseref.lcc.loss import Loss
from sparseref.plumbing.arrays import Matrix

__all__ = ["Parabolas"]


class Parabolas:
    """The two steps, each run on the parabola κ‖wᵀS − T‖² that lies above `loss` and touches it at the predictions F.

    That parabola is a squared loss with the targets T and the weight κ, and to lower it lowers `loss`.
    """

    def __init__(self, steps: Steps, loss: Loss, Y: Matrix) -> None:
        self.steps = steps
        self.loss = loss
        self.F = np.zeros(Y.shape)  # the latest predictions wᵀS; the loop starts from w = 0

    def lcc_supervised_code(
        self, X: Matrix, Y: Matrix, B: Matrix, w: Matrix, lambda_w: float, lambda_c: float
    ) -> Matrix:
        T = self.loss.targets(self.F, Y)
        kappa = self.loss.curvature
        S: Matrix = self.steps.lcc_supervised_code(X=X, Y=T, B=B, w=w, lambda_w=lambda_w * kappa, lambda_c=lambda_c)
        self.F = w.T @ S
        return S

    def lcc_basis(
        self, X: Matrix, Y: Matrix, S: Matrix, B: Matrix, lambda_c: float, nu: float
    ) -> tuple[Matrix, Matrix]:
        T = self.loss.targets(self.F, Y)
        kappa = self.loss.curvature
        B, w = self.steps.lcc_basis(X=X, Y=T, S=S, B=B, lambda_c=lambda_c, nu=nu / kappa)  # κλw · ν/κ is still λw ν
        self.F = w.T @ S
        return B, w
