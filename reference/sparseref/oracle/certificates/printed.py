"""Certificates for the paper's own variants: Figure 1's start and A step as printed, and ℓ1 codes."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.linalg

from sparseref.oracle.certificates import eigen
from sparseref.oracle.certificates.greedy import dictionaries
from sparseref.oracle.certificates.lasso import Lasso, cost_of
from sparseref.oracle.certificates.tolerance import DOUBLE, GROWTH, ILL_CONDITIONED, Precision, length, lengths, nonzero
from sparseref.oracle.contract import Values
from sparseref.oracle.verdict import Condition
from sparseref.plumbing.arrays import Labels, Matrix, Vector

ORTHONORMAL = "constraint A'A = I, Figure 1 as printed"
L1 = "the code minimises (25) + lam |x|_1, as well as 300 steps of FISTA are sure to"
FISTA_STEPS = 300


def orthonormality(A: Matrix, precision: Precision) -> Condition:
    worst = np.nan_to_num(np.abs(A.T @ A - np.eye(A.shape[1])), nan=np.inf).max(axis=0)
    condition = precision.condition(ORTHONORMAL, float(worst.max()), precision.noise(len(A)), precision.solved,
                                    f"column {worst.argmax()}")
    if condition.status == "right" and worst.max() * len(worst) > 2 * eigen.LOST:  # as a large tol= may allow
        return replace(condition, doubt=eigen.TOO_FAR)
    return condition


def printed_init(inputs: Values, outputs: Values, precision: Precision, partial: bool = False) -> Iterator[Condition]:
    """Orthonormal columns with the span that `mrc_init` owes."""
    A = outputs["A"]
    yield (constraint := orthonormality(A, precision))
    if constraint.status != "right":
        return
    unit = np.abs(inputs["K"]).max() or 1.0
    values, V = scipy.linalg.eigh(A.T @ (inputs["K"] @ A) / unit)
    whitened = A @ V / np.sqrt(np.maximum(values, DOUBLE.eps**2)) / math.sqrt(unit)
    # A'A = I does not involve K, so only the residual can show that K was rounded. Hold it tighter than `solved`.
    strict = replace(precision, solved=min(precision.solved, 1e-5))
    yield from eigen.mrc_init(inputs, {"A": whitened}, strict, partial)


def printed_transform(inputs: Values, outputs: Values, precision: Precision) -> Iterator[Condition]:
    K, A = eigen.Kernel(inputs["K"], precision), outputs["A"]
    problem = eigen.Transform(inputs, K)
    K.decompose([problem.A])  # for its norm alone
    yield (constraint := orthonormality(A, precision))
    if constraint.status != "right":
        return
    if K.objection(1) or np.linalg.cond(problem.Z) * GROWTH * precision.eps > eigen.LOST:
        yield Condition(ORTHONORMAL, doubt=K.objection(1) or f"A'K has no full rank, so {ILL_CONDITIONED}")
        return

    (N, d), scale = A.shape, problem.scale() * K.norm
    basis = eigen.orthonormal(np.hstack([problem.KP, problem.KU]))  # R1 - R2 vanishes outside it
    values = np.append(scipy.linalg.eigvalsh(basis.T @ problem.R(basis) / scale), np.zeros(N - basis.shape[1]))
    optimum = np.sort(values)[:d]
    inverted = (precision.eps + K.skew) * problem.inversion()
    rounding = precision.eps * (2 * GROWTH + math.sqrt(N)) + K.skew + inverted
    floor = max(precision.floor, DOUBLE.solved)

    def misses(A: Matrix) -> tuple[Vector, Vector]:
        Q = eigen.orthonormal(A)
        RQ = problem.R(Q) / scale
        return lengths(RQ - Q @ (Q.T @ RQ)), np.asarray(scipy.linalg.eigvalsh(Q.T @ RQ) - optimum, float)

    def optimality(residual: Vector, excess: Vector, cost: str = "") -> list[Condition]:
        return [
            precision.condition("residual: A spans eigenvectors of R1 - R2, Figure 1 as printed",
                                float(residual.max()), rounding, floor, f"column {residual.argmax()}", cost),
            precision.condition("objective: they are those of the d smallest eigenvalues",
                                max(0.0, float(excess.max())), rounding, floor, f"eigenvalue {excess.argmax()}", cost),
        ]

    new, old = misses(A), misses(problem.A)
    yield from (found := optimality(*new, eigen.forgone(new[1].sum(), old[1].sum())))
    # A column of A may keep little of the data, so an atom is held to the size that it could have had.
    sizes = K.norm * lengths(problem.P @ problem.D)
    yield problem.dictionary(A, outputs["D"] / K.unit, inputs["X"], K.noise + GROWTH * inverted, sizes)
    yield from eigen.idleness(found, optimality(*old))


def l1_code(inputs: Values, outputs: Values, precision: Precision, samples: Labels) -> Iterator[Condition]:
    for atoms, members in dictionaries(inputs, samples):
        F = np.column_stack([atoms.column(k) for k in range(len(atoms.lengths))])  # (27), at unit lengths
        units = nonzero(atoms.lengths)
        steepness = eigen.norm(F * (units / units.max())) ** 2
        for j in members:
            scale = length(inputs["Z"][:, j]) or float(units.max())
            z, s = atoms.pad(inputs["Z"][:, j]) / scale, outputs["X"][:, j] * (units / scale)
            problem = Lasso(F, z, inputs["lam"] / scale / units)
            gap, best = problem.least_gap(s)
            # Beck and Teboulle's bound, 2L |x*|^2 / (k + 1)^2, in these units.
            promised = 4 * steepness * np.sum((best * (units.max() / units)) ** 2) / (FISTA_STEPS + 1) ** 2
            rounding = precision.noise(len(z)) * (1 + np.abs(best).sum()) ** 2 + promised
            condition = precision.condition(L1, gap, float(rounding), precision.floor, f"sample {j}",
                                            cost_of(problem, s, best))
            if condition.status == "wrong" and problem.objective(s) - problem.objective(best) <= condition.tolerance:
                condition = replace(condition, doubt="neither a better code nor a proof that there is none was found")
            yield replace(condition, sample=int(j))
