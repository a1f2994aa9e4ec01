"""The abstract's "convex loss function". Derivation: derivations/10-supervised-lcc.md."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from sparseref.plumbing.arrays import Matrix

__all__ = ["ABSOLUTE", "HINGE", "LOGISTIC", "SQUARED", "Loss", "envelope"]

Value = Callable[[Matrix, Matrix], float]    # (F, Y) -> the loss of the predictions F, summed over all entries
Prox = Callable[[Matrix, Matrix, float], Matrix]  # (F, Y, μ) -> the P that minimises value(P, Y) + ‖P − F‖² / 2μ

MU = 0.25  # the width over which the loop rounds a kink. A step moves a target by at most this, so less is slower.


class Loss(NamedTuple):
    """A convex loss ℓ, summed over samples, with a parabola that lies above it and touches it at the predictions F:

    value(G, Y) ≤ curvature ‖G − targets(F, Y)‖² + constant for all G, with equality at G = F.

    If ℓ″ ≤ 2κ, take curvature = κ and targets = F − ℓ′(F) / 2κ. For a loss with a kink, call `envelope`.
    """

    value: Value
    targets: Callable[[Matrix, Matrix], Matrix]
    curvature: float
    kinked: Value | None = None  # the loss whose envelope this is
    prox: Prox | None = None     # and its proximal point


def envelope(kinked: Value, prox: Prox, mu: float = MU) -> Loss:
    """No parabola touches a kink from above. Moreau's envelope rounds the kink off, and has such parabolas."""
    value = partial(envelope_value, kinked, prox, mu)
    targets = partial(proximal_point, prox, mu)
    return Loss(value, targets, curvature=1 / (2 * mu), kinked=kinked, prox=prox)


def proximal_point(prox: Prox, mu: float, F: Matrix, Y: Matrix) -> Matrix:
    return prox(F, Y, mu)


def envelope_value(kinked: Value, prox: Prox, mu: float, F: Matrix, Y: Matrix) -> float:
    """The least of kinked(P, Y) + ‖P − F‖² / 2μ over all P, which the proximal point attains."""
    P = prox(F, Y, mu)
    return kinked(P, Y) + squared(P, F) / (2 * mu)


def squared(F: Matrix, Y: Matrix) -> float:
    return float(np.sum((F - Y) ** 2))


def squared_targets(F: Matrix, Y: Matrix) -> Matrix:
    return Y


def logistic(F: Matrix, Y: Matrix) -> float:
    return float(np.sum(np.logaddexp(0, -Y * F)))


def logistic_targets(F: Matrix, Y: Matrix) -> Matrix:
    """F − ℓ′(F) / 2κ, for ℓ′(F) = −Y expit(−YF) and κ = 1/8."""
    return np.asarray(F + 4 * Y * expit(-Y * F))


def hinge(F: Matrix, Y: Matrix) -> float:
    return float(np.sum(np.maximum(0, 1 - Y * F)))


def hinge_prox(F: Matrix, Y: Matrix, mu: float) -> Matrix:
    return F + Y * np.clip(1 - Y * F, 0, mu)


def absolute(F: Matrix, Y: Matrix) -> float:
    return float(np.sum(np.abs(F - Y)))


def absolute_prox(F: Matrix, Y: Matrix, mu: float) -> Matrix:
    return F + np.clip(Y - F, -mu, mu)


SQUARED = Loss(squared, squared_targets, curvature=1)
ABSOLUTE = envelope(absolute, absolute_prox)
LOGISTIC = Loss(logistic, logistic_targets, curvature=1 / 8)  # for Y of ±1
HINGE = envelope(hinge, hinge_prox)                           # likewise
