"""Certificates for mrc_dictionary, lcc_basis and ridge: no change of the result improves its fit."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from sparseref.oracle.certificates.objective import Objective, if_exact
from sparseref.oracle.certificates.tolerance import DOUBLE, GROWTH, LIMIT, Precision, length, lengths, nonzero, relative
from sparseref.oracle.contract import Values, alpha_of
from sparseref.oracle.verdict import Condition
from sparseref.oracle.wording import apart
from sparseref.plumbing.arrays import Matrix, Vector

OUTLIER = 100  # a row of F so many times longer than the median is shortened, lest it hide the others' directions
GRAM_CUTOFF = 1e-11  # a sensible rank cutoff for FFᵀ in float64, with the rows of F at unit length


class Fit(NamedTuple):
    """How well W fits T, for each row or for all together. All but `scale` are relative to it, or to its square."""

    scale: Vector  # the size of the data
    miss: Vector  # the part of the residual that W could still explain, and owes
    rounding: Vector  # what a stable solver may miss
    floor: Vector  # what a threshold, or writing W in this precision, may miss
    excess: Vector  # of the squared residual over the least
    least: Vector

    def objective(self, precision: Precision, constant: Any = 0.0) -> Objective:
        """The step's objective is the squared residual, plus a constant."""
        least = self.least + constant
        return Objective(self.excess, least, self.scale**2, if_exact(least, precision) + precision.granted**2)

    def condition(self, name: str, precision: Precision, row: int = 0, where: str = "") -> Condition:
        return precision.condition(name, self.miss[row], self.rounding[row], self.floor[row], where)


class Design:
    """The problems min |T - W F|^2 that share one F, which has a row for each atom.

    `removed` is the length of what centring took from each row, and `cancelled` that of the terms which were
    subtracted to form T. The rounding of both stays behind.
    """

    def __init__(self, F: Matrix, precision: Precision, removed: Vector | float = 0.0, cancelled: float = 0.0) -> None:
        self.cancelled = cancelled
        self.used = np.flatnonzero(F.any(axis=1))  # any finite value will do for the others
        self.F = F[self.used]
        self.precision = precision
        self.noise = precision.noise(max(F.shape))
        self.norm = 0.0
        self.kappa = 1.0
        self.sigma: Vector = np.zeros(0)
        self.V: Matrix = np.zeros((F.shape[1], 0))  # the directions of the row space in which the fit is owed
        self.row_space = self.V
        self.removed = np.broadcast_to(removed, len(F))[self.used]
        self.sizes = np.hypot(lengths(self.F.T), self.removed)
        if len(self.used):
            self.decompose()

    def decompose(self) -> None:
        median = np.sort(self.sizes)[(len(self.sizes) - 1) // 2]
        shrink = np.maximum(self.sizes / median / OUTLIER, 1)
        sigma, V, largest = self.directions(shrink)
        self.norm = largest * shrink.max()
        if len(sigma):
            self.kappa = self.norm / sigma[-1]
        # The fit owes nothing along directions that rounding the inputs would make or erase.
        visible = sigma > self.precision.eps * largest
        self.sigma = sigma[visible]
        self.V = V[:, visible]
        # They count in the objective all the same, and so does a row that is too short to show beside the others.
        is_complete = len(sigma) == min(self.F.shape)
        self.row_space = V if is_complete else self.directions(self.sizes)[1]

    def directions(self, divisors: Vector) -> tuple[Vector, Matrix, float]:
        """The singular values and vectors of F with its rows so divided, and its size. The row space is that of F."""
        _, sigma, Vt = scipy.linalg.svd(self.F / divisors[:, None], full_matrices=False, lapack_driver="gesvd")
        largest = math.hypot(sigma[0], length(self.removed / divisors))
        is_real = sigma > DOUBLE.noise(max(self.F.shape)) * largest
        return sigma[is_real], Vt[is_real].T, largest

    def above_cutoff(self) -> Matrix:
        """The directions that a solver of the normal equations keeps, if it drops the tiny eigenvalues of FFᵀ."""
        sigma, V, largest = self.directions(self.sizes)
        usual = len(self.F) * self.precision.eps  # the default of numpy and scipy, which is coarser in float32
        cutoff = max(GRAM_CUTOFF, GROWTH * usual)
        return V[:, sigma**2 > cutoff * largest**2]

    def fit(self, T: Matrix, W: Matrix, scale: Vector) -> Fit:
        """`scale` has one size for each row of T, which are then judged apart, or one for all."""
        def size(M: Matrix) -> Vector:
            return np.asarray(relative(lengths(M.reshape(len(scale), -1).T), scale))

        eps = self.precision.eps
        W = W[:, self.used]
        terms = self.norm * lengths(W.reshape(len(scale), -1).T)  # |W| |F|, the size of what may cancel in W F
        scale = np.where(scale > 0, scale, terms)  # if the data are zero, W F has to vanish beside its own terms
        residual = T - W @ self.F
        best = size(T @ self.V * (self.norm / self.sigma))  # |W| |F| at the minimiser of least norm
        of_solver = self.noise * (1 + best + self.kappa) + GROWTH * eps * self.kappa * (best + self.kappa)
        of_T = (self.noise + eps * self.kappa) * relative(self.cancelled, scale)
        # A minimiser may lie far out in the null space, where its own digits are coarser.
        digits = np.minimum(eps * relative(terms, scale), LIMIT / 2)
        unexplained = T - T @ self.row_space @ self.row_space.T
        rounding = np.maximum(of_solver, of_T)
        floor = self.precision.floor + digits
        miss = size(residual @ self.V)
        if (miss > rounding + floor).any():  # a rank cutoff may explain it, and then the objective decides
            miss = np.minimum(miss, size(residual @ self.above_cutoff()))
        return Fit(
            scale=scale,
            miss=miss,
            rounding=rounding,
            floor=floor,
            excess=size(residual @ self.row_space) ** 2,
            least=size(unexplained) ** 2,
        )

    def worst_atom(self, T: Matrix, W: Matrix) -> int:
        """The row of F that could explain the most of the residual."""
        residual = T - W[:, self.used] @ self.F
        directions = self.F.T / lengths(self.F.T)
        return int(self.used[np.argmax(lengths(residual @ directions))])


def comparison(subject: str, objective: Objective, i: int = 0) -> str:
    given, least = objective.figures(i)
    return f"{subject} costs {given}, and the best costs {least}"


def best_atoms(
    name: str, subject: str, design: Design, T: Matrix, W: Matrix, scale: float, constant: float, numbers: Any
) -> Iterator[Condition]:
    """The columns of W are atoms with these `numbers`. They cannot change the part `constant` of the objective."""
    fit = design.fit(T, W, np.array([scale]))
    objective = fit.objective(design.precision, constant)
    condition = fit.condition(name, design.precision)
    if condition.status != "right":
        atom = f"atom {numbers[design.worst_atom(T, W)]}"
        cost = f"{comparison(subject, objective)} ({atom} is the farthest off)"
        condition = replace(condition, where=atom, cost=cost)
    yield condition
    yield objective.condition(design.precision, lambda i: comparison(subject, objective), f"{name}, or nearly")


def mrc_dictionary(inputs: Values, outputs: Values, precision: Precision, in_turn: bool = True) -> Iterator[Condition]:
    Z = inputs["Z"]
    D = inputs["D"]
    X = inputs["X"]
    labels = inputs["labels"]
    atom_labels = inputs["atom_labels"]
    alpha = alpha_of(inputs)
    residual = Z - D @ X
    residual_lengths = lengths(residual)
    terms = lengths(D) @ np.abs(X)  # for each sample, the size of what is summed in D x
    classes = np.unique(atom_labels)
    for c in classes:
        own = np.flatnonzero(atom_labels == c)
        users = X[own].any(axis=0)
        X_c = X[np.ix_(own, users)]
        D_c = outputs["D"][:, own]
        old = D[:, own] @ X_c
        E = residual[:, users] + old  # (21)
        scale = max(length(Z[:, users]), length(E), length(old))

        # (20) is the sum over samples of |e / weight - D_c x weight|^2, plus a constant.
        weight = np.where(labels[users] == c, 1, math.sqrt(1 + alpha))
        unchanged = math.hypot(length(E * np.sqrt(1 - 1 / weight**2)), length(residual_lengths[~users]))
        constant = (unchanged / scale) ** 2 if scale else 0.0
        design = Design(X_c * weight, precision, cancelled=length(terms[users]))
        subject = f"In (20), your dictionary of class {c}"
        fitted, near = best_atoms("D_c minimises (20)", subject, design, E / weight, D_c, scale, constant, own)
        yield fitted
        if near.objective:  # the classes take turns at one objective, which the call's total must count once
            excess, least = near.objective
            yield replace(near, objective=(excess, least / len(classes)))

        if in_turn:
            residual[:, users] = E - D_c @ X_c
            residual_lengths[users] = lengths(residual[:, users])
            terms[users] = np.maximum(terms[users], lengths(D_c) @ np.abs(X_c))
        if not np.isfinite(residual_lengths).all():
            return


def lcc_basis(inputs: Values, outputs: Values, precision: Precision) -> Iterator[Condition]:
    X = inputs["X"]
    S = inputs["S"]
    lambda_c = inputs["lambda_c"]
    # Up to a constant, the penalty pulls each atom to the weighted mean of its samples.
    mass = np.abs(S).sum(axis=1)
    means = X @ np.abs(S).T / nonzero(mass)
    pull = np.sqrt(lambda_c * mass)
    T = np.hstack([X, means * pull])
    design = Design(np.hstack([S, np.diag(pull)]), precision)
    scale = length(T)
    constant = lambda_c * scatter(X / (scale or 1), np.abs(S))
    yield from best_atoms("B minimises (1)", "Your B", design, T, outputs["B"], scale, constant, range(len(S)))

    fit = penalised(S, inputs["Y"], outputs["w"], inputs["nu"], precision)
    yield from best_weights("w minimises |Y - w'S|^2 + nu |w|^2", fit, precision)


def scatter(X: Matrix, weights: Matrix) -> float:
    """The weighted squared distances from the samples to each atom's weighted mean of them."""
    centred = X - X.mean(axis=1, keepdims=True)
    mass = weights.sum(axis=1)
    means = centred @ weights.T / nonzero(mass)
    total = weights.sum(axis=0) @ np.sum(centred**2, axis=0)
    between = mass @ np.sum(means**2, axis=0)
    return max(0.0, float(total - between - DOUBLE.noise(X.shape[1]) * total))


def ridge(inputs: Values, outputs: Values, precision: Precision) -> Iterator[Condition]:
    S = inputs["S"]
    Y = inputs["Y"]
    w = outputs["w"]
    b = outputs["b"]
    fit = penalised(S, Y, w, inputs["lambda_r"], precision, centre=True)
    best_b = np.mean(Y - w.T @ S, axis=1)
    shift = np.abs(b - best_b)
    fit = fit._replace(excess=fit.excess + S.shape[1] * relative(shift, fit.scale) ** 2)
    yield from best_weights("w minimises |Y - w'S - b|^2 + lambda_r |w|^2", fit, precision)

    terms = np.abs(Y).mean(axis=1) + np.abs(w).T @ np.abs(S).mean(axis=1)
    miss = relative(shift, terms)
    # A solver that finds w and b together shares its error between them.
    shared = np.minimum(np.maximum(fit.rounding + fit.floor, precision.granted), LIMIT)
    tolerance = np.maximum(precision.noise(max(S.shape)) + shared, precision.granted)
    k = np.argmax(miss / tolerance)
    condition = Condition("b = mean(Y - w'S)", float(miss[k]), float(tolerance[k]), f"target {k}")
    if condition.status == "wrong":
        given, best = apart(b[k], best_b[k], digits=3)
        condition = replace(condition, cost=f"Your b for target {k} is {given}, and with your w the best is {best}")
    yield condition


def penalised(S: Matrix, Y: Matrix, w: Matrix, penalty: float, precision: Precision, centre: bool = False) -> Fit:
    """Ridge regression. The targets are judged apart, since each may have its own unit."""
    m, n = S.shape
    mean = S.mean(axis=1, keepdims=True) if centre else np.zeros((m, 1))
    targets = Y - Y.mean(axis=1, keepdims=True) if centre else Y
    F = np.hstack([S - mean, math.sqrt(penalty) * np.eye(m)])
    T = np.hstack([targets, np.zeros((len(Y), m))])
    design = Design(F, precision, removed=math.sqrt(n) * np.abs(mean[:, 0]))
    return design.fit(T, w.T, lengths(Y.T))


def best_weights(name: str, fit: Fit, precision: Precision) -> Iterator[Condition]:
    objective = fit.objective(precision)

    def words(k: int) -> str:
        return comparison(f"Your fit of target {k}", objective, k)

    for k in range(len(fit.scale)):
        condition = fit.condition(name, precision, k, f"target {k}")
        yield condition if condition.status == "right" else replace(condition, cost=words(k))
    yield objective.condition(precision, words, f"{name}, or nearly")
