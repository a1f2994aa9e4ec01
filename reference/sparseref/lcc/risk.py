"""The abstract's "regularized empirical risk minimization" for any loss. Derivation: derivations/11-feature-map.md."""

from functools import partial

import numpy as np
from numpy.linalg import norm, svd

from sparseref.lcc.head import centred, ridge
from sparseref.lcc.interface.arguments import checked_loss
from sparseref.lcc.interface.steps import Steps
from sparseref.lcc.loss import SQUARED, Loss, Prox
from sparseref.plumbing.arrays import Matrix, Vector, in_float64
from sparseref.plumbing.backend import is_ours
from sparseref.plumbing.checks import warn
from sparseref.solvers.newton import ROUNDING, newton

__all__ = ["fit_head", "loss_head"]

MOST_ROUNDS = 200
SETTLED = 1e-10  # the distance from F to the point whose slopes prove it optimal, as a share of the targets' spread
NARROWING = 5    # each round rounds the kink off over a width this many times smaller


def fit_head(
    steps: Steps, Phi: Matrix, Y: Matrix, lambda_r: float, loss: Loss, head: str | None = None
) -> tuple[Matrix, Vector]:
    """The head on the features Phi. Unless `head` says otherwise, it minimises the loss that shaped the atoms."""
    w, b = steps.ridge(S=Phi, Y=Y, lambda_r=lambda_r)
    if loss == SQUARED or head == "ridge" or (head is None and is_another_head(steps, Phi, Y, lambda_r, w, b)):
        return w, b
    return loss_head(Phi, Y, lambda_r, loss=loss)


@in_float64
def loss_head(S: Matrix, Y: Matrix, lambda_r: float, *, loss: Loss) -> tuple[Matrix, Vector]:
    """The w and b that minimise ℓ(wᵀS + b1ᵀ, Y) + λr‖w‖², with any kink intact. It can replace the step `ridge`."""
    loss = checked_loss(loss, Y)
    # The predictions are F = CQ in an orthonormal basis Q, whose last row is constant. Then w = U (C / σ)ᵀ.
    U, sigma, Q = principal_axes(centred(S))
    Q = np.vstack([Q, np.full(S.shape[1], S.shape[1] ** -0.5)])
    penalty = np.append(lambda_r / sigma**2, 0)
    C = np.zeros((len(Y), len(Q)))
    C[:, -1] = np.median(Y, axis=1) / Q[-1, 0]
    if loss.prox is None:
        C, miss = newton(lambda F: F - loss.targets(F, Y), Q, penalty / loss.curvature, C)
    else:
        C, miss = multipliers(loss.prox, Y, Q, penalty, C)
    if miss:
        warn(f"the loss head met its limit of steps, and misses its conditions of optimality by {miss:.1g} of their "
             "terms: is the loss convex, and has it a minimum? A larger lambda_r helps")
    w = U @ (C[:, :-1] / sigma).T
    return w, np.mean(C @ Q - w.T @ S, axis=1)


def multipliers(prox: Prox, Y: Matrix, Q: Matrix, penalty: Vector, C: Matrix) -> tuple[Matrix, float]:
    """The method of multipliers: minimise ever narrower envelopes, shifted by the slopes V that the last one had."""
    spread = np.array([typical_deviation(y) for y in Y])
    mu, V = spread.max(), np.zeros(Y.shape)
    for _ in range(MOST_ROUNDS):
        slopes = partial(envelope_slopes, prox, Y, mu, mu * V)
        C, miss = newton(slopes, Q, 2 * mu * penalty, C)
        F = C @ Q
        V, before = slopes(F) / mu, V           # a subgradient of ℓ at P = F − μ(V − before)
        distance = mu * np.abs(V - before).max(axis=1)
        if np.all(distance <= SETTLED * spread + 16 * ROUNDING * np.abs(F).max(axis=1)):
            return C, miss
        mu /= NARROWING
    return C, float(np.max(distance / spread))


def envelope_slopes(prox: Prox, Y: Matrix, mu: float, shift: Matrix, F: Matrix) -> Matrix:
    """μ times the slopes of the envelope of width μ, at F + shift."""
    return F + shift - prox(F + shift, Y, mu)


def principal_axes(S: Matrix) -> tuple[Matrix, Vector, Matrix]:
    """S = U diag(σ) Q, without the σ that are zero but for rounding."""
    U, sigma, Q = svd(S, full_matrices=False)
    kept = sigma > ROUNDING * max(S.shape) * sigma.max(initial=0)
    return U[:, kept], sigma[kept], Q[kept]


def typical_deviation(y: Vector) -> float:
    """A size for the errors, in the targets' units, which a few outliers cannot move."""
    deviations = np.abs(y - np.median(y))
    return float(np.quantile(deviations[deviations > 0], 0.25, method="lower")) if deviations.any() else 1.0


def is_another_head(steps: Steps, Phi: Matrix, Y: Matrix, lambda_r: float, w: Matrix, b: Vector) -> bool:
    """Whether the step `ridge`, which gave w and b, was replaced by a different head, and not by a port of itself."""
    if is_ours(steps.ridge) and getattr(steps.ridge, "__name__", "") == "ridge":
        return False
    w_0, b_0 = ridge(Phi, Y, lambda_r)
    F, F_0 = w.T @ Phi + b[:, None], w_0.T @ Phi + b_0[:, None]
    return bool(norm(F - F_0) > 1e-3 * norm(centred(F_0)) + 1e-6 * norm(F_0))  # more than float32 explains
