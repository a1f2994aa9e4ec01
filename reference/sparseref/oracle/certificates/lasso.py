"""Certificates for lcc_code and lcc_supervised_code: each sample's duality gap vanishes."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import scipy.optimize
from scipy.linalg.lapack import dposv
from scipy.spatial.distance import cdist

from sparseref.arrays import Labels, Matrix, Vector
from sparseref.oracle.certificates.tolerance import (
    DOUBLE,
    ILL_CONDITIONED,
    LIMIT,
    Precision,
    length,
    lengths,
    nonzero,
    relative,
)
from sparseref.oracle.contract import Values
from sparseref.oracle.verdict import Condition, worst_sample

GAP = "the duality gap of the weighted lasso is zero, equation (1)"
STATIONARY = "no single coefficient can improve the code, equation (1)"
BLOCK = 256
FAINT = 1e-50  # a length below this share of the largest is left to the careful certificate, lest its square vanish


def stacked(inputs: Values) -> tuple[Matrix, Matrix]:
    """The samples and the atoms of (1), or of the feature map."""
    if "Y" not in inputs:
        return inputs["X"], inputs["B"]
    root = math.sqrt(inputs["lambda_w"])
    return np.vstack([inputs["X"], root * inputs["Y"]]), np.vstack([inputs["B"], root * inputs["w"].T])


def lcc_code(
    inputs: Values, outputs: Values, precision: Precision, samples: Labels, power: int = 2, with_labels: bool = False,
) -> Iterator[Condition]:
    """Both coding steps. `power` and `with_labels` change the distance, only to recognise mistakes."""
    Z, F = stacked(inputs)
    rows = len(Z) if with_labels else len(inputs["X"])
    sizes = lengths(F)
    atoms = F / nonzero(sizes)
    # Rounding x and B moves a small distance by much of itself, and a large lambda_c passes that on.
    noise = precision.noise(len(Z)) * (1 + math.sqrt(inputs["lambda_c"]))
    if power == 2 and not with_labels:
        gap, move, value, size, spread = screen(inputs, outputs["S"], samples)
        # `certify` allows at least this much, and has no doubt while the rounding is so small.
        rounding = noise + DOUBLE.floor / 100
        gap_allowed = np.maximum(rounding + 10 * precision.floor * np.maximum(value - gap, 0), precision.tol or 0)
        move_allowed = np.maximum((precision.solved + noise) * size, math.sqrt(precision.tol or 0))
        accepted = (gap <= gap_allowed) & (move <= move_allowed) & (size <= 1 / precision.stop)
        accepted &= 4 * rounding * size**2 <= LIMIT * np.maximum(value, spread)
        yield from worst_sample(GAP, samples, accepted, gap, gap_allowed)
        yield from worst_sample(STATIONARY, samples, accepted, move, move_allowed)
        samples = samples[~accepted]
    for j in samples:
        z, s = Z[:, j], outputs["S"][:, j]
        scale = length(z) or float(sizes.max()) or 1.0
        distances = lengths(F[:rows] - z[:rows, None]) / scale
        units = np.where(sizes > 0, sizes / scale, 1.0)  # the same problem, on a sample and atoms of length 1
        penalties = inputs["lambda_c"] * distances**power * np.float64(scale) ** (power - 2) / units
        problem = Lasso(atoms, z / scale, penalties)
        for condition in certify(problem, s * units, precision, noise, float(distances.max()) ** 2):
            yield replace(condition, where=f"sample {j}{condition.where}", sample=int(j))


def screen(inputs: Values, S: Matrix, samples: Labels) -> Matrix:
    """For many samples at once, as `Lasso` has them for one: the gap at the code's own residual, the largest move, the
    objective, 1 + |s|_1, and the largest squared distance. NaN where the units are too far apart."""
    Z, F = stacked(inputs)
    unit = max(np.abs(Z).max(), np.abs(F).max())
    F, d = F / unit, len(inputs["X"])
    sizes = nonzero(lengths(F))
    atoms, B = F / sizes, np.ascontiguousarray(F[:d].T)
    found = []
    for block in np.split(samples, range(BLOCK, len(samples), BLOCK)):
        z = Z[:, block].T / unit
        scale = np.linalg.norm(z, axis=1, keepdims=True)
        scale[(scale < FAINT) | (sizes.min() < FAINT)] = np.nan
        distances = cdist(z[:, :d], B, "sqeuclidean") / scale**2
        units = np.where(F.any(axis=0), sizes / scale, 1)
        p, s = inputs["lambda_c"] * distances / units, S[:, block].T * units
        r = z / scale - s @ atoms.T
        slopes, size, squares = 2 * r @ atoms, 1 + np.abs(s).sum(axis=1), np.sum(r**2, axis=1)
        room = p + DOUBLE.noise(len(Z)) * np.minimum(size, 1 / DOUBLE.stop)[:, None]
        shrink = 1 / np.maximum(np.abs(slopes) / room, 1).max(axis=1)
        gap = (1 - shrink) ** 2 * squares + np.maximum(p * np.abs(s) - shrink[:, None] * slopes * s, 0).sum(axis=1)
        target = s + slopes / 2
        move = np.abs(s - target + np.clip(target, -p / 2, p / 2)).max(axis=1)
        found.append([gap, move, squares + np.sum(p * np.abs(s), axis=1), size, distances.max(axis=1)])
    return np.hstack(found)


def lcc_moves(inputs: Values, outputs: Values) -> Vector:
    """For every sample, how far the best change of one coefficient would go."""
    return np.asarray(screen(inputs, outputs["S"], np.arange(inputs["X"].shape[1]))[1])


class Lasso:
    """min |z - F s|^2 + sum_k p_k |s_k|, where z and the columns of F have length 1 or 0."""

    def __init__(self, F: Matrix, z: Vector, p: Vector) -> None:
        self.F, self.z, self.p = F, z, p

    def objective(self, s: Vector) -> float:
        return float(np.sum((self.z - self.F @ s) ** 2) + self.p @ np.abs(s))

    def gap(self, s: Vector, guide: Vector) -> float:
        """The duality gap of s at the residual of `guide`, shrunk until it is feasible. No weight is a divisor."""
        theta = self.z - self.F @ guide
        slopes = 2 * self.F.T @ theta
        room = self.p + DOUBLE.noise(len(self.z)) * min(1 + np.abs(guide).sum(), 1 / DOUBLE.stop)
        over = np.abs(slopes) > room
        shrink = np.min(room[over] / np.abs(slopes[over]), initial=1.0)
        slack = np.maximum(self.p * np.abs(s) - shrink * slopes * s, 0)
        return relative(np.sum((self.z - self.F @ s - shrink * theta) ** 2) + slack.sum(), 1)

    def moves(self, s: Vector) -> Vector:
        """How far each coefficient would move if it alone were free."""
        target = s + self.F.T @ (self.z - self.F @ s)
        return np.asarray(np.abs(s - np.sign(target) * np.maximum(np.abs(target) - self.p / 2, 0)))

    def least_gap(self, s: Vector) -> tuple[float, Vector]:
        """The least gap of s that a rival's residual proves, and the best rival."""
        best, gap = np.zeros(len(s)), self.gap(s, s)
        for rival in self.rivals(s):
            gap = min(gap, self.gap(s, rival))
            best = min(best, rival, key=self.objective)
            if self.gap(rival, rival) <= DOUBLE.floor / 100:
                break
        return gap, best

    def rivals(self, candidate: Vector) -> Iterator[Vector]:
        """Codes to compare with: the best one with the candidate's signs, and then the best of all.

        The dual is a least-distance problem, which non-negative least squares solves.
        """
        s, on = np.zeros(len(self.p)), candidate != 0
        if 0 < on.sum() <= len(self.z):
            F = self.F[:, on]
            s[on], failed = dposv(F.T @ F, F.T @ self.z - np.sign(candidate[on]) * self.p[on] / 2)[1:]
            if not failed and self.gap(s, s) <= DOUBLE.floor / 100:
                yield s.copy()
            s[:] = 0
        live = self.p < 2  # no other atom can repay its penalty
        if not live.any():
            yield s
            return
        G = np.hstack([self.F[:, live], -self.F[:, live]])
        h = G.T @ self.z - np.tile(self.p[live], 2) / 2
        E, f = np.vstack([G, h]), np.append(np.zeros(len(G)), 1)
        solvers: list[Callable[[], Vector]] = [  # some releases of nnls give up on dependent columns
            lambda: scipy.optimize.nnls(E, f, maxiter=30 * len(h))[0],
            lambda: scipy.optimize.lsq_linear(E, f, (0, np.inf), method="bvls", tol=DOUBLE.eps).x,
        ]
        for solve in solvers:
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    y = solve()
            except (RuntimeError, ValueError):
                continue
            s[live] = np.subtract(*np.split(y, 2)) / (1 - h @ y)
            yield s.copy()


def certify(problem: Lasso, s: Vector, precision: Precision, noise: float, spread: float) -> list[Condition]:
    """A pass rests on a dual point and a failure on a better code, so neither trusts the solver that found them."""
    def rounding(code: Vector) -> float:
        return (noise + DOUBLE.floor / 100) * (1 + float(np.abs(code).sum())) ** 2

    best, gap = np.zeros(len(s)), problem.gap(s, s)
    if gap > rounding(best) / 10:  # otherwise the code's own residual is proof enough
        gap, best = problem.least_gap(s)
    value = min(problem.objective(best), problem.objective(s))
    condition = Condition(GAP, gap, precision.allow(rounding(best) + 10 * precision.floor * value))
    if condition.status == "wrong":
        if problem.objective(s) - value <= condition.tolerance:
            condition = replace(condition, doubt="neither a better code nor a proof that there is none was found")
        return [condition]
    # Far from the origin, all that the atoms and the penalty decide can drown in the rounding of |z|^2.
    accurate = math.sqrt(precision.eps) * value + precision.noise(len(problem.z)) ** 2
    if rounding(best) > LIMIT * max(value, spread) and gap > precision.allow(accurate):
        condition = replace(condition, doubt=ILL_CONDITIONED)

    # The gap is quadratic in a small error. This is linear, so it sees mistakes that are slight.
    moves = problem.moves(s)
    tolerance = (precision.solved + noise) * (1 + min(float(np.abs(s).sum()), 1 / precision.stop))
    tolerance = max(tolerance, math.sqrt(precision.tol or 0))
    return [condition, Condition(STATIONARY, float(moves.max()), tolerance, f", atom {moves.argmax()}")]
