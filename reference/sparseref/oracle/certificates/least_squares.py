"""Certificates for mrc_dictionary, lcc_basis and ridge: no change of the result improves its fit."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.linalg

from sparseref.oracle.certificates.tolerance import (
    DOUBLE,
    GROWTH,
    LIMIT,
    Precision,
    length,
    lengths,
    nonzero,
    percent,
    relative,
)
from sparseref.oracle.contract import Values, alpha_of
from sparseref.oracle.verdict import Condition
from sparseref.plumbing.arrays import Matrix, Vector

OUTLIER = 100  # a row of F so many times longer than the median is shortened, lest it hide the others' directions


class Design:
    """The problems min |T - W F|^2 that share one F, which has a row for each atom.

    `removed` is the length of what centring took from each row: its rounding stays behind.
    """

    def __init__(self, F: Matrix, precision: Precision, removed: Vector | float = 0.0) -> None:
        self.used = np.flatnonzero(F.any(axis=1))  # any finite value will do for the others
        self.F, self.precision = F[self.used], precision
        self.noise = precision.noise(max(F.shape))
        if len(self.used):
            removed = np.broadcast_to(removed, len(F))[self.used]
            sizes = np.hypot(lengths(self.F.T), removed)
            shrink = np.maximum(sizes / np.sort(sizes)[(len(sizes) - 1) // 2] / OUTLIER, 1)  # it changes no row space
            _, sigma, Vt = scipy.linalg.svd(self.F / shrink[:, None], full_matrices=False, lapack_driver="gesvd")
            largest = math.hypot(sigma[0], length(removed / shrink))
            self.norm = largest * shrink.max()
            rank = np.count_nonzero(sigma > DOUBLE.noise(max(F.shape)) * largest)
            self.kappa = self.norm / sigma[rank - 1] if rank else 1.0
            # The fit owes nothing along directions that rounding the inputs would make or erase.
            visible = sigma[:rank] > precision.eps * largest
            self.sigma, self.V = sigma[:rank][visible], Vt[:rank][visible].T

    def judge(self, name: str, T: Matrix, W: Matrix, scale: float, suffix: str = "") -> Condition:
        """The miss is the part of the residual that W could still explain, relative to `scale`, the size of T."""
        if not len(self.used):
            return Condition(name, 0, self.precision.floor)
        W = W[:, self.used]
        residual = T - W @ self.F
        miss = relative(length(residual @ self.V), scale)
        best = relative(length(T @ self.V * (self.norm / self.sigma)), scale)  # |W| |F| at the least-norm minimiser
        rounding = self.noise * (1 + best + self.kappa) + GROWTH * self.precision.eps * self.kappa * (best + self.kappa)
        # A minimiser may lie far out in the null space, where its own digits are coarser.
        digits = min(self.precision.eps * relative(length(W) * self.norm, scale), LIMIT / 2)
        worst = self.used[np.argmax(lengths(residual @ (self.F.T / nonzero(lengths(self.F.T)))))]
        return self.precision.condition(name, miss, rounding, self.precision.floor + digits, f"atom {worst}{suffix}",
                                        f"the fit differs from the best one by {percent(miss)} of the data")


def mrc_dictionary(inputs: Values, outputs: Values, precision: Precision, in_turn: bool = True) -> Iterator[Condition]:
    Z, labels, D, atom_labels, X = (inputs[name] for name in ("Z", "labels", "D", "atom_labels", "X"))
    alpha = alpha_of(inputs)
    residual = Z - D @ X
    for c in np.unique(atom_labels):
        own = atom_labels == c
        users = X[own].any(axis=0)
        X_c = X[np.ix_(own, users)]
        old, new = D[:, own] @ X_c, outputs["D"][:, own] @ X_c
        E = residual[:, users] + old  # (21)
        # Up to a constant, (20) is the sum over samples of |e / weight - D_c x weight|^2.
        weight = np.where(labels[users] == c, 1, math.sqrt(1 + alpha))
        F = np.zeros((len(X), len(weight)))
        F[own] = X_c * weight
        scale = max(length(Z[:, users]), length(E), length(old))
        yield Design(F, precision).judge("D_c minimises (20), equations (21)-(23)", E / weight, outputs["D"], scale,
                                         f" of class {c}")
        if in_turn:
            residual[:, users] = E - new
        if not np.isfinite(residual).all():
            return


def lcc_basis(inputs: Values, outputs: Values, precision: Precision) -> Iterator[Condition]:
    X, Y, S = inputs["X"], inputs["Y"], inputs["S"]
    # Up to a constant, the penalty pulls each atom to the weighted mean of its samples.
    mass = np.abs(S).sum(axis=1)
    pull = np.sqrt(inputs["lambda_c"] * mass)
    T = np.hstack([X, X @ np.abs(S).T / nonzero(mass) * pull])
    design = Design(np.hstack([S, np.diag(pull)]), precision)
    yield design.judge("B minimises the objective (1)", T, outputs["B"], length(T))
    name = "w minimises |Y - w'S|^2 + nu |w|^2, equation (1)"
    yield from penalised(name, S, Y, outputs["w"], inputs["nu"], precision)


def ridge(inputs: Values, outputs: Values, precision: Precision) -> Iterator[Condition]:
    S, Y, w, b = inputs["S"], inputs["Y"], outputs["w"], outputs["b"]
    name = "w minimises |Y - w'S - b|^2 + lambda_r |w|^2"
    conditions = list(penalised(name, S, Y, w, inputs["lambda_r"], precision, centre=True))
    yield from conditions
    for k, slope in enumerate(conditions):
        scale = np.mean(np.abs(Y[k]) + np.abs(w[:, k]) @ np.abs(S))
        miss = relative(abs(np.mean(Y[k] - w[:, k] @ S) - b[k]), scale)
        # A solver that finds w and b together shares its error between them.
        tolerance = precision.allow(precision.noise(max(S.shape)) + min(slope.tolerance, LIMIT))
        yield Condition("b = mean(Y - w'S)", miss, tolerance, f"target {k}",
                        cost=f"every prediction is shifted by {percent(miss)} of its terms")


def penalised(
    name: str, S: Matrix, Y: Matrix, w: Matrix, penalty: float, precision: Precision, centre: bool = False,
) -> Iterator[Condition]:
    """Ridge regression, one target at a time, since each may have its own unit."""
    m, n = S.shape
    mean = S.mean(axis=1, keepdims=True) if centre else np.zeros((m, 1))
    design = Design(np.hstack([S - mean, math.sqrt(penalty) * np.eye(m)]), precision, math.sqrt(n) * np.abs(mean[:, 0]))
    for k, y in enumerate(Y):
        T = np.concatenate([y - y.mean() if centre else y, np.zeros(m)])
        yield design.judge(name, T[None], w.T[[k]], length(y), f", target {k}")
