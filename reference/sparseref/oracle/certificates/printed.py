"""Certificates for Figure 1's start and A step as printed, where A has orthonormal columns."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.linalg

from sparseref.oracle.certificates import eigen, transform
from sparseref.oracle.certificates.tolerance import DOUBLE, GROWTH, LOST, Precision, lengths
from sparseref.oracle.contract import Values
from sparseref.oracle.verdict import Condition
from sparseref.plumbing.arrays import Matrix, Vector

ORTHONORMAL = "constraint A'A = I, Figure 1 as printed"
STRICT = 1e-5  # for `solved`: A'A = I does not involve K, so only the residual can show that K was rounded
CLUSTER = 1e-3  # LAPACK's default solver takes eigenvalues so close as separate, and magnifies rounding by the inverse


def orthonormality(A: Matrix, precision: Precision) -> Condition:
    condition = eigen.identity(ORTHONORMAL, "A'A", A.T @ A, precision.noise(len(A)), precision)
    may_be_solver = condition.miss <= GROWTH * precision.eps * max(len(A), 1 / CLUSTER)
    if condition.status == "wrong" and may_be_solver:
        return replace(condition, doubt=eigen.MRRR)
    if condition.status == "right" and condition.miss * A.shape[1] > 2 * LOST:  # as a large tol may allow
        return replace(condition, doubt=eigen.TOO_FAR)
    return condition


def has_span(constraint: Condition) -> bool:
    """Whether the columns are near enough to orthonormal for their span to be judged."""
    return constraint.status == "right" or constraint.doubt == eigen.MRRR


def printed_init(inputs: Values, outputs: Values, precision: Precision, partial: bool = False) -> Iterator[Condition]:
    """Orthonormal columns with the span that `mrc_init` owes."""
    A = outputs["A"]
    constraint = orthonormality(A, precision)
    yield constraint
    if not has_span(constraint):
        return
    unit = np.abs(inputs["K"]).max() or 1.0
    values, V = scipy.linalg.eigh(A.T @ (inputs["K"] @ A) / unit)
    whitened = A @ V / np.sqrt(np.maximum(values, DOUBLE.eps**2)) / math.sqrt(unit)
    strict = replace(precision, solved=min(precision.solved, STRICT))
    yield from eigen.mrc_init(inputs, {"A": whitened}, strict, partial)


def printed_transform(inputs: Values, outputs: Values, precision: Precision) -> Iterator[Condition]:
    A = outputs["A"]
    K = eigen.Kernel(inputs["K"], precision)
    problem = transform.Transform(inputs, K)
    K.decompose([problem.A])  # for its norm alone
    constraint = orthonormality(A, precision)
    yield constraint
    if not has_span(constraint):
        return
    objection = K.objection(1) or problem.objection()
    if objection:
        yield Condition(ORTHONORMAL, doubt=objection)
        return

    N, d = A.shape
    scale = problem.scale * K.norm
    basis = eigen.orthonormal(np.hstack([problem.KP, problem.KU]))  # R1 - R2 vanishes outside it
    values = scipy.linalg.eigvalsh(basis.T @ problem.R(basis) / scale)
    optimum = np.sort(np.append(values, np.zeros(N - len(values))))[:d].astype(float)
    inverted = (precision.eps + K.skew) * problem.inversion
    rounding = precision.eps * (2 * GROWTH + math.sqrt(N)) + K.skew + inverted
    floor = max(precision.floor, DOUBLE.solved)
    unit = scale * K.unit**2

    def optimality(A: Matrix) -> tuple[list[Condition], Vector]:
        """The residual's and the objective's conditions, and the eigenvalues of R1 - R2 on the span of A."""
        Q = eigen.orthonormal(A)
        RQ = problem.R(Q) / scale
        residual = lengths(RQ - Q @ (Q.T @ RQ))
        values = np.asarray(scipy.linalg.eigvalsh(Q.T @ RQ), float)
        excess = values - optimum
        cost = transform.cost_of(values, optimum, unit)
        spans = precision.condition(
            "residual: A spans eigenvectors of R1 - R2, Figure 1 as printed",
            float(residual.max()), rounding, floor, f"column {residual.argmax()}", f"{transform.UNSETTLED}. {cost}",
        )
        smallest = precision.condition(
            "objective: they are those of the d smallest eigenvalues",
            max(0.0, float(excess.max())), rounding, floor, f"eigenvalue {excess.argmax()}", cost,
        )
        return [spans, smallest], values

    found, values = optimality(A)
    yield from found
    # A column of A may keep little of the data, so an atom is held to the size that it could have had.
    sizes = K.norm * lengths(problem.P @ problem.D)
    yield problem.dictionary(A, outputs["D"] / K.unit, inputs["X"], K.noise + GROWTH * inverted, sizes)
    yield from transform.idleness(found, optimality(problem.A)[0])
    yield transform.near_best(values, optimum, unit, precision)
