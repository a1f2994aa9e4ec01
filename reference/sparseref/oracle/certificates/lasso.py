"""Certificates for lcc_code and lcc_supervised_code: each sample's duality gap vanishes."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.optimize
from scipy.linalg.lapack import dposv
from scipy.spatial.distance import cdist

from sparseref.oracle.certificates.tolerance import (
    DOUBLE,
    ILL_CONDITIONED,
    LIMIT,
    Precision,
    lengths,
    nonzero,
    percent,
    relative,
)
from sparseref.oracle.contract import Values
from sparseref.oracle.verdict import Condition, worst_sample
from sparseref.plumbing.arrays import Labels, Matrix, Vector

GAP = "the duality gap of the weighted lasso is zero, equation (1)"
STATIONARY = "no single coefficient can improve the code, equation (1)"
BLOCK = 256
SCREENED_SIZE = 1 / DOUBLE.stop  # larger codes go to `certify`
FAINT = 1e-50  # a distance below this share of the largest entry is measured again, lest its square vanish


@dataclass(frozen=True)
class Lasso:
    """min |z - F s|^2 + sum_k p_k |s_k|, where z and the columns of F have length 1 or 0.

    z, p and s may have a row for each of many samples, except in `least_gap`.
    """

    F: Matrix
    z: Matrix
    p: Matrix

    def objective(self, s: Matrix) -> Any:
        return np.sum((self.z - s @ self.F.T) ** 2, axis=-1) + np.sum(self.p * np.abs(s), axis=-1)

    def gap(self, s: Matrix, guide: Matrix) -> Any:
        """The duality gap of s at the residual of `guide`, shrunk until it is feasible. No weight is a divisor."""
        theta = self.z - guide @ self.F.T
        slopes = 2 * theta @ self.F
        room = self.p + DOUBLE.noise(len(self.F)) * np.minimum(size(guide), 1 / DOUBLE.stop)[..., None]
        shrink = 1 / np.maximum(np.abs(slopes) / room, 1).max(axis=-1, keepdims=True)
        slack = np.maximum(self.p * np.abs(s) - shrink * slopes * s, 0)
        gap = np.sum((self.z - s @ self.F.T - shrink * theta) ** 2, axis=-1) + slack.sum(axis=-1)
        return np.nan_to_num(gap, nan=np.inf, posinf=np.inf)

    def moves(self, s: Matrix) -> Matrix:
        """How far each coefficient would move if it alone were free."""
        target = s + (self.z - s @ self.F.T) @ self.F
        return np.asarray(np.abs(s - target + np.clip(target, -self.p / 2, self.p / 2)))

    def least_gap(self, s: Vector) -> tuple[float, Vector]:
        """The least gap of s that a rival's residual proves, and the best rival."""
        best, gap = np.zeros(len(s)), self.gap(s, s)
        for rival in self.rivals(s):
            gap = min(gap, self.gap(s, rival))
            best = min(best, rival, key=self.objective)
            if self.gap(rival, rival) <= DOUBLE.floor / 100:
                break
        return float(gap), best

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


def size(s: Matrix) -> Any:
    """The terms that cancel in the residual."""
    return 1 + np.abs(s).sum(axis=-1)


def blocks(
    inputs: Values, S: Matrix, samples: Labels, power: int = 2, with_labels: bool = False
) -> Iterator[tuple[Labels, Lasso, Matrix, Vector]]:
    """A few samples at a time: their problems and their codes at unit lengths, and their largest squared distances.

    `power` and `with_labels` change the distance, only to recognise mistakes.
    """
    Z, F = inputs["X"], inputs["B"]
    if "Y" in inputs:  # the samples and the atoms of (1)
        root = math.sqrt(inputs["lambda_w"])
        Z, F = np.vstack([Z, root * inputs["Y"]]), np.vstack([F, root * inputs["w"].T])
    rows = len(Z) if with_labels else len(inputs["X"])
    sizes, unit = lengths(F), max(np.abs(Z).max(), np.abs(F).max()) or 1.0
    atoms, B = F / nonzero(sizes), np.ascontiguousarray(F[:rows].T) / unit
    for block in np.split(samples, range(BLOCK, len(samples), BLOCK)):
        z = Z[:, block].T
        scale = np.where(z.any(axis=1), lengths(z.T), sizes.max() or 1.0)[:, None]
        distances = unit * cdist(z[:, :rows] / unit, B)
        for i in np.flatnonzero(distances.min(axis=1) < FAINT * unit):
            distances[i] = lengths(F[:rows] - z[i, :rows, None])
        units, distances = np.where(sizes > 0, sizes / scale, 1), distances / scale
        penalties = inputs["lambda_c"] * distances**power * scale ** (power - 2) / units
        yield block, Lasso(atoms, z / scale, penalties), S[:, block].T * units, distances.max(axis=1) ** 2


def largest_moves(inputs: Values, S: Matrix) -> Vector:
    """For every sample, how far the best change of one coefficient would go."""
    return np.hstack([batch.moves(s).max(axis=1) for _, batch, s, _ in blocks(inputs, S, np.arange(S.shape[1]))])


def lcc_code(
    inputs: Values, outputs: Values, precision: Precision, samples: Labels, **distance: Any
) -> Iterator[Condition]:
    """Both coding steps. A sample that its own residual does not prove right goes to `certify`."""
    for block, batch, s, spread in blocks(inputs, outputs["S"], samples, **distance):
        # Rounding x and B moves a small distance by much of itself, and a large lambda_c passes that on.
        noise = precision.noise(len(batch.F)) * (1 + math.sqrt(inputs["lambda_c"]))
        gap, move, value = batch.gap(s, s), batch.moves(s).max(axis=1), batch.objective(s)
        # `certify` allows at least this much, and has no doubt while the rounding is so small.
        rounding = noise + DOUBLE.floor / 100
        gap_allowed = np.maximum(rounding + 10 * precision.floor * np.maximum(value - gap, 0), precision.tol or 0)
        move_allowed = np.maximum((precision.solved + noise) * size(s), math.sqrt(precision.tol or 0))
        accepted = (gap <= gap_allowed) & (move <= move_allowed) & (size(s) <= SCREENED_SIZE)
        accepted &= 4 * rounding * size(s) ** 2 <= LIMIT * np.maximum(value, spread)
        yield from worst_sample(GAP, block, accepted, gap, gap_allowed)
        yield from worst_sample(STATIONARY, block, accepted, move, move_allowed)
        for i in np.flatnonzero(~accepted):
            for condition in certify(Lasso(batch.F, batch.z[i], batch.p[i]), s[i], precision, noise, spread[i]):
                yield replace(condition, where=f"sample {block[i]}{condition.where}", sample=int(block[i]))


def cost_of(problem: Lasso, s: Vector, best: Vector) -> str:
    least = problem.objective(best)
    return (f"this sample's objective is {percent(relative(max(problem.objective(s) - least, 0), least))} above its "
            f"least, and its code is {percent(relative(np.abs(s - best).sum(), size(best)))} away from one that has it")


def certify(problem: Lasso, s: Vector, precision: Precision, noise: float, spread: float) -> list[Condition]:
    """A pass rests on a dual point and a failure on a better code, so neither trusts the solver that found them."""
    def rounding(code: Vector) -> float:
        return (noise + DOUBLE.floor / 100) * float(size(code)) ** 2

    best, gap = np.zeros(len(s)), float(problem.gap(s, s))
    if gap > rounding(best) / 10:  # otherwise the code's own residual is proof enough
        gap, best = problem.least_gap(s)
    value = float(min(problem.objective(best), problem.objective(s)))
    condition = Condition(GAP, gap, precision.allow(rounding(best) + 10 * precision.floor * value))
    if condition.status == "wrong":
        if problem.objective(s) - value <= condition.tolerance:
            condition = replace(condition, doubt="neither a better code nor a proof that there is none was found")
        return [replace(condition, cost=cost_of(problem, s, best))]
    # Far from the origin, all that the atoms and the penalty decide can drown in the rounding of |z|^2.
    accurate = math.sqrt(precision.eps) * value + precision.noise(len(problem.z)) ** 2
    if rounding(best) > LIMIT * max(value, spread) and gap > precision.allow(accurate):
        condition = replace(condition, doubt=ILL_CONDITIONED)

    # The gap is quadratic in a small error. This is linear, so it sees mistakes that are slight.
    moves = problem.moves(s)
    tolerance = (precision.solved + noise) * (1 + min(float(np.abs(s).sum()), 1 / precision.stop))
    tolerance = max(tolerance, math.sqrt(precision.tol or 0))
    cost = cost_of(problem, s, problem.least_gap(s)[1]) if moves.max() > tolerance else ""
    return [condition, Condition(STATIONARY, float(moves.max()), tolerance, f", atom {moves.argmax()}", cost=cost)]
