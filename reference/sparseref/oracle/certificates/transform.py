"""The certificate for mrc_transform: A is feasible and minimises (14), and D follows from it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg

from sparseref.oracle.certificates.eigen import CONSTRAINT, IDLE, TOO_FAR, Kernel, is_large, norm
from sparseref.oracle.certificates.objective import Objective
from sparseref.oracle.certificates.tolerance import (
    DOUBLE,
    GROWTH,
    ILL_CONDITIONED,
    LIMIT,
    LOST,
    Precision,
    lengths,
    nonzero,
)
from sparseref.oracle.contract import Values
from sparseref.oracle.verdict import Condition
from sparseref.oracle.wording import apart, percent
from sparseref.plumbing.arrays import Matrix, Vector

NORMAL = "normal equations could explain it: solve (17) by QR or by an SVD"
UNSETTLED = "Your A does not span eigenvectors of R1 - R2, so a small turn would improve it"
PROGRESS = 10  # where the old A would pass, the new one must have a residual so many times smaller


class Optimum(NamedTuple):
    """The d smallest eigenvalues of R1 - R2 in a basis that is orthonormal under K, relative to their scale."""

    owed: Vector  # under the coarsest rank cutoff. A finer one only widens the choice, so every port owes these.
    blur: float  # how far rounding could move them
    least: Vector  # under the finest cutoff


class Transform:
    """The problem of the A step, with R1 - R2 of (15)-(16) as the operator K (P Q P' - P U - U'P') K."""

    def __init__(self, inputs: Values, K: Kernel) -> None:
        labels = inputs["labels"]
        atom_labels = inputs["atom_labels"]
        X = inputs["X"]
        self.K = K
        self.C = int(atom_labels.max()) + 1
        self.A = inputs["A"] * math.sqrt(K.unit)
        self.D = inputs["D"] / math.sqrt(K.unit)
        self.Z = (K @ self.A).T
        self.P = np.linalg.pinv(self.Z)  # (17): B = P D
        self.KP = K @ self.P
        d = len(self.Z)
        self.U = np.zeros_like(self.Z)
        self.Q = np.zeros((d, d))
        self.Q_unsigned = np.zeros((d, d))
        for i in np.unique(atom_labels):
            parts = self.D[:, atom_labels == i] @ X[atom_labels == i]
            weights = np.where(labels == i, self.C - 1, -1)
            self.U += parts * weights
            self.Q += parts * weights @ parts.T
            self.Q_unsigned += parts * np.abs(weights) @ parts.T
        self.KU = K @ self.U.T

    def R(self, M: Matrix) -> Matrix:
        on_P = self.KP.T @ M
        return np.asarray(self.KP @ (self.Q @ on_P - self.KU.T @ M) - self.KU @ on_P)

    @cached_property
    def scale(self) -> float:
        """The size of R1 and R2 in a basis that is orthonormal under K. Their difference may be far smaller."""
        return float(max(self.C - 1, 1) * self.K.norm + norm(self.P.T @ self.KP) * norm(self.Q_unsigned))

    @cached_property
    def inversion(self) -> float:
        """The condition number of (17), which may come from normal equations."""
        return float(norm(self.Z) * norm(self.P)) ** 2

    def conditioning(self, A: Matrix) -> float:
        """The worst of the two constraints and of the pseudo-inverse."""
        return max(self.K.conditioning(A), self.K.conditioning(self.A), self.inversion)

    def objection(self) -> str:
        if np.linalg.cond(self.Z) * GROWTH * self.K.precision.eps > LOST:
            return f"A'K has no full rank, so {ILL_CONDITIONED}"
        return ""

    @cached_property
    def optimum(self) -> Optimum:
        K = self.K
        d = len(self.Z)
        coarse = max(d, K.rank(K.precision.cutoff))
        fine = max(d, K.rank(DOUBLE.floor))
        basis = K.V[:, :fine] / np.sqrt(K.values[:fine])
        H = basis.T @ self.R(basis) / self.scale
        owed = scipy.linalg.eigvalsh(H[:coarse, :coarse])[:d]
        # Rounding in R1 - R2 counts for more along K's weak directions, where an optimum may lie.
        blurred = H[:coarse, :coarse] + np.diag(K.precision.eps * K.norm / K.values[:coarse])
        blur = float((scipy.linalg.eigvalsh(blurred)[:d] - owed).max())
        least = owed if fine == coarse else scipy.linalg.eigvalsh(H)[:d]
        return Optimum(np.asarray(owed, float), blur, np.asarray(least, float))

    def optimality(self, A: Matrix) -> tuple[list[Condition], Vector]:
        """The residual's and the objective's conditions, and the eigenvalues of R1 - R2 on the span of A."""
        K = self.K
        rounding = K.noise + (K.precision.eps + K.skew) * self.conditioning(A)
        RA = self.R(A) / self.scale
        values, residual = K.ritz(A, RA, A.T @ RA)
        excess = values - self.optimum.owed
        cost = cost_of(values, self.optimum.least, self.scale * K.unit)
        objective = K.precision.condition(
            "objective: A minimises (14)", max(0.0, float(excess.max())),
            rounding + self.optimum.blur, K.precision.solved + K.inaccuracy, f"eigenvalue {excess.argmax()}", cost,
        )
        return [self.stationarity(A, residual, rounding + K.inaccuracy, f"{UNSETTLED}. {cost}"), objective], values

    def stationarity(self, A: Matrix, residual: Vector, at_worst: float, cost: str) -> Condition:
        """Each column's residual, against what a stable solver and a rank cutoff leave."""
        K = self.K
        precision = K.precision
        reach = math.sqrt(K.norm) * lengths(A)
        rounding = (GROWTH * precision.eps + K.skew + K.defect) * reach + precision.eps * math.sqrt(len(A))
        cut = precision.cutoff * math.sqrt(K.norm) * lengths(self.U.T @ (self.KP.T @ A)) / self.scale
        k = np.argmax(residual / (rounding + cut + DOUBLE.stop))
        condition = precision.condition(
            "residual: (R1 - R2) A lies in the span of KA, equations (14)-(16)",
            float(residual[k]), rounding[k], cut[k] + DOUBLE.stop, f"column {k}", cost,
        )
        if condition.status == "wrong" and residual.max() <= at_worst - K.noise:
            return replace(condition, doubt=NORMAL)
        return condition

    def dictionary(self, A: Matrix, D: Matrix, X: Matrix, rounding: float, sizes: Vector) -> Condition:
        """(13) on each atom in use, relative to at least `sizes`."""
        expected = A.T @ self.KP @ self.D
        misses = lengths(D - expected) / nonzero(np.maximum(sizes, lengths(expected)))
        misses[~X.any(axis=1)] = 0
        k = misses.argmax()
        cost = f"Atom {k} of your D differs by {percent(misses[k])} from A'KB, which (13) asks for with your A"
        precision = self.K.precision
        name = "D = A'KB, equations (13) and (17)"
        return precision.condition(name, float(misses[k]), rounding, precision.floor, f"atom {k}", cost)


def cost_of(values: Vector, optimum: Vector, unit: float) -> str:
    given, least = apart(values.sum() * unit, optimum.sum() * unit, digits=3)
    return f"Your A gives (14) the value {given}, and the best gives {least}"


def near_best(values: Vector, optimum: Vector, unit: float, precision: Precision) -> Condition:
    """(14) is a sum of eigenvalues of either sign, so the size of its least is that of the terms."""
    least = np.abs(optimum).sum()
    spare = len(values) * precision.granted + (precision.stop**2 if least <= DOUBLE.floor else 0)
    objective = Objective(np.sum(values - optimum), least, unit, spare)
    return objective.condition(precision, lambda i: cost_of(values, optimum, unit))


def idleness(new: list[Condition], old: list[Condition]) -> Iterator[Condition]:
    """A doubt if the old A passes too, unless the new one has done nearly all that was left. Residuals come first."""
    has_progressed = old[0].miss > PROGRESS * max(new[0].miss, DOUBLE.floor)
    if not has_progressed and all(condition.status != "wrong" for condition in old):
        yield Condition("the A step", doubt=IDLE)


def mrc_transform(inputs: Values, outputs: Values, precision: Precision) -> Iterator[Condition]:
    """Where rounding keeps the oracle from judging, it is A that leans on K's weakest directions: say how not to."""
    for condition in a_step(inputs, outputs, precision):
        if condition.doubt in (ILL_CONDITIONED, TOO_FAR):
            condition = replace(condition, doubt=f"{condition.doubt}: {advice(precision)}")
        yield condition


def advice(precision: Precision) -> str:
    cut = f"leave out the eigenvalues of K below {precision.cutoff:g} of the largest"
    return cut if precision.name == DOUBLE.name else f"{cut}, or compute this step in float64"


def a_step(inputs: Values, outputs: Values, precision: Precision) -> Iterator[Condition]:
    K = Kernel(inputs["K"], precision)
    problem = Transform(inputs, K)
    A = outputs["A"] * math.sqrt(K.unit)
    D = outputs["D"] / math.sqrt(K.unit)
    N, d = A.shape
    if is_large(N, d):  # R1 - R2 vanishes outside the span of P and U'; the last block supplies zeros
        K.decompose([problem.A, problem.P, problem.U.T, K @ np.random.default_rng(1).standard_normal((N, d))])
    else:
        K.decompose(None)
    objection = K.objection(d) or problem.objection()
    if objection:
        yield Condition(CONSTRAINT, doubt=objection)
        return

    constraint, is_feasible = K.feasibility(A)
    if constraint.status == "wrong" and constraint.miss < K.rounding_in_constraint(A):
        cause = f"Your A leans on directions of K that {precision.name} cannot tell from zero: {advice(precision)}"
        constraint = replace(constraint, cost=f"{constraint.cost}. {cause}")
    yield constraint
    if not is_feasible:
        return
    found, values = problem.optimality(A)
    yield from found

    rounding = K.noise + (GROWTH * precision.eps + K.skew) * problem.conditioning(A)
    atoms = problem.dictionary(A, D, inputs["X"], rounding, lengths(problem.D))
    # Formed as ((A'K)K)A, the normal equations of (17) carry rounding that the old A magnifies once more.
    at_worst = min(LIMIT, precision.eps * K.conditioning(problem.A) * problem.inversion)
    if atoms.status == "wrong" and atoms.miss <= at_worst:
        atoms = replace(atoms, doubt=NORMAL)
    yield atoms

    _, was_feasible = K.feasibility(problem.A)
    if was_feasible:
        yield from idleness(found, problem.optimality(problem.A)[0])
    yield near_best(values, problem.optimum.least, problem.scale * K.unit, precision)
