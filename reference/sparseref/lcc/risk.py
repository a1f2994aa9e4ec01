"""The abstract's "regularized empirical risk minimization" for any loss. Derivation: derivations/11-feature-map.md."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from numpy.linalg import norm

from sparseref.arrays import Matrix, Vector, in_float64
from sparseref.lcc import head
from sparseref.lcc.loss import Loss

__all__ = ["loss_head"]

MOST_ROUNDS = 3000
SETTLED = 1e-7  # the distance from a fixed point, as a share of the targets' size, at which the head is finished

Fitted = Callable[[Matrix], Matrix]  # targets -> the predictions of ridge regression on them
Rounds = Iterator[tuple[Matrix, float]]  # each round's targets, and how far it is from a fixed point


@in_float64
def loss_head(
    S: Matrix, Y: Matrix, lambda_r: float, *, loss: Loss, ridge: Callable[..., tuple[Matrix, Vector]] = head.ridge
) -> tuple[Matrix, Vector]:
    """A replacement for the step `ridge`: the w and b that minimise ℓ(wᵀS + b1ᵀ, Y) + λr‖w‖², with any kink intact."""

    def fitted(T: Matrix) -> Matrix:
        w, b = ridge(S=S, Y=T, lambda_r=lambda_r / loss.curvature)
        return w.T @ S + b[:, None]

    rounds = smooth_rounds if loss.kinked is None else kinked_rounds
    for T, distance in islice(rounds(fitted, Y, loss), MOST_ROUNDS):
        if distance <= SETTLED * norm(T):
            break
    return ridge(S=S, Y=T, lambda_r=lambda_r / loss.curvature)


def smooth_rounds(fitted: Fitted, Y: Matrix, loss: Loss) -> Rounds:
    """Minimise the parabola above the loss, with Nesterov's momentum."""
    F = G = np.zeros(Y.shape)
    k = 0
    while True:
        T = loss.targets(G, Y)
        F, before = fitted(T), F
        yield T, float(norm(F - G))
        overshot = np.vdot(G - F, F - before) > 0
        k = 0 if overshot else k + 1
        G = F + k / (k + 3) * (F - before)


def kinked_rounds(fitted: Fitted, Y: Matrix, loss: Loss) -> Rounds:
    """The alternating direction method of multipliers. The shift U learns the slopes that the envelope rounds off."""
    F = U = np.zeros(Y.shape)
    while True:
        P = loss.targets(F + U, Y)
        U = U + F - P
        F, before = fitted(P - U), F
        yield P - U, float(norm(P - before) + norm(F - before))
