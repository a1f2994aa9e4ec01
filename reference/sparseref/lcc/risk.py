"""The abstract's "regularized empirical risk minimization" for any loss. Derivation: derivations/11-feature-map.md."""

from functools import partial

import numpy as np
from numpy.linalg import svd

from sparseref.lcc.head import centred
from sparseref.lcc.interface.arguments import checked_loss, is_sum_over_targets
from sparseref.lcc.loss import Loss, Prox
from sparseref.plumbing.arrays import Matrix, Vector, in_float64
from sparseref.plumbing.checks import warn
from sparseref.solvers.newton import ROUNDING, Progress, newton, quietly

__all__ = ["loss_head"]

MOST_ROUNDS = 200
SETTLED = 1e-10  # the distance from F to the point whose slopes prove it optimal, as a share of the targets' spread
NARROWING = 5    # each round rounds the kink off over a width this many times smaller


@in_float64
def loss_head(
    S: Matrix, Y: Matrix, lambda_r: float, *, loss: Loss, progress: Progress = quietly
) -> tuple[Matrix, Vector]:
    """The w and b that minimise ℓ(wᵀS + b1ᵀ, Y) + λr‖w‖², with any kink intact. It can replace the step `ridge`."""
    loss = checked_loss(loss, Y)
    n = S.shape[1]
    # The predictions are F = CQ in an orthonormal basis Q, whose last row is constant. Then w = U (C / σ)ᵀ.
    U, sigma, Q = principal_axes(centred(S))
    Q = np.vstack([Q, np.full(n, n**-0.5)])
    penalty = np.append(lambda_r / sigma**2, 0)  # the intercept has none
    C, miss = minimiser(loss, Y, Q, penalty, progress)
    if miss:
        warn(f"the loss head met its limit of steps, and misses its conditions of optimality by {miss:.1g} of their "
             "terms: is the loss convex, and has it a minimum? A larger lambda_r helps")
    w = U @ (C[:, :-1] / sigma).T
    b = np.mean(C @ Q - w.T @ S, axis=1)
    return w, b


def minimiser(loss: Loss, Y: Matrix, Q: Matrix, penalty: Vector, progress: Progress) -> tuple[Matrix, float]:
    """The C that minimises ℓ(CQ, Y) + Σ_k penalty_k ‖C_(k)‖², and how far it is from done.

    A sum over the targets is one small problem for each. That it is such a sum is checked again at the answer.
    """
    if is_sum_over_targets(loss, np.zeros(Y.shape), Y):
        C = np.zeros((len(Y), len(Q)))
        misses = np.zeros(len(Y))
        for i in range(len(Y)):
            of_target = partial(prefixed, progress, f"target {i + 1}/{len(Y)}")
            C[[i]], misses[i] = joint_minimiser(loss, Y[[i]], Q, penalty, of_target)
        if is_sum_over_targets(loss, C @ Q, Y):
            return C, misses.max()
    return joint_minimiser(loss, Y, Q, penalty, progress)


def joint_minimiser(loss: Loss, Y: Matrix, Q: Matrix, penalty: Vector, progress: Progress) -> tuple[Matrix, float]:
    """The same, for all the rows of Y at once."""
    C = np.zeros((len(Y), len(Q)))
    C[:, -1] = np.median(Y, axis=1) / Q[-1, 0]  # the start predicts each target's median
    if loss.prox is None:
        return newton(lambda F: F - loss.targets(F, Y), Q, penalty / loss.curvature, C, progress)
    return multipliers(loss.prox, Y, Q, penalty, C, progress)


def multipliers(
    prox: Prox, Y: Matrix, Q: Matrix, penalty: Vector, C: Matrix, progress: Progress
) -> tuple[Matrix, float]:
    """The method of multipliers: minimise ever narrower envelopes, shifted by the slopes V that the last one had."""
    spread = np.array([typical_deviation(y) for y in Y])
    mu = spread.max()
    V = np.zeros(Y.shape)
    for number in range(1, MOST_ROUNDS + 1):
        slopes = partial(envelope_slopes, prox, Y, mu, mu * V)
        C, miss = newton(slopes, Q, 2 * mu * penalty, C, partial(prefixed, progress, f"round {number}"))
        F = C @ Q
        before = V
        V = slopes(F) / mu  # a subgradient of ℓ at P = F − μ(V − before)
        distance = mu * np.abs(V - before).max(axis=1)
        rounding = 16 * ROUNDING * np.abs(F).max(axis=1)
        if np.all(distance <= SETTLED * spread + rounding):
            return C, miss
        mu /= NARROWING
    return C, float(np.max(distance / spread))


def prefixed(progress: Progress, prefix: str, line: str) -> None:
    progress(f"{prefix}, {line}")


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
    if not deviations.any():
        return 1.0
    return float(np.quantile(deviations[deviations > 0], 0.25, method="lower"))
