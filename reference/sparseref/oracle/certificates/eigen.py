"""Certificates for mrc_init and mrc_transform: A is feasible, spans eigenvectors, and spans the right ones."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.linalg

from sparseref.oracle.certificates.tolerance import (
    DOUBLE,
    GROWTH,
    ILL_CONDITIONED,
    LIMIT,
    SINGLE,
    Precision,
    lengths,
    nonzero,
    percent,
    relative,
)
from sparseref.oracle.contract import Values
from sparseref.oracle.verdict import Condition
from sparseref.plumbing.arrays import Matrix, Vector

CONSTRAINT = "constraint A'KA = I, equation (11)"
IDLE = ("leaving A unchanged would pass too, and this A is not much nearer, so the call decides nothing: "
        "try the step with `sparseref check`, whose cases do")
TOO_FAR = "A misses it by too much for its span to be judged"
MRRR = 'an eigensolver such as scipy\'s default can lose that much orthogonality: use eigh(..., driver="evd")'
NORMAL = "normal equations could explain it: solve (17) by QR or by an SVD"
PROGRESS = 10  # where the old A would pass, the new one must have a residual so many times smaller
DENSE = 1000  # up to this many samples, all of K is decomposed
LOST = 0.25  # a relative error that leaves nothing of a direction


class Kernel:
    """K divided by its largest entry, with its eigenpairs: all of them, or its Ritz pairs on a subspace."""

    def __init__(self, K: Matrix, precision: Precision) -> None:
        self.K, self.precision = K, precision
        self.unit = float(max(K.max(), -K.min())) or 1.0
        self.noise = precision.noise(len(K))
        probe = np.random.default_rng(0).standard_normal(len(K))
        self.skew = float(np.linalg.norm((K @ probe - probe @ K) / self.unit) / np.linalg.norm(probe))

    def __matmul__(self, M: Matrix) -> Matrix:
        return self.K @ M / self.unit

    def decompose(self, spans: list[Matrix] | None) -> None:
        """Given `spans`, works on their columns and a block Krylov space, which finds K's dominant directions."""
        if spans is None:
            values, V = scipy.linalg.eigh(self.K / self.unit, driver="evd")
        else:
            basis = orthonormal(np.hstack(spans))
            block = np.random.default_rng(0).standard_normal((len(self.K), 8))
            for _ in range(16):
                block = self @ block
                block = orthonormal(block - basis @ (basis.T @ block))
                basis = np.hstack([basis, block])
            basis = orthonormal(basis)
            values, V = scipy.linalg.eigh(basis.T @ (self @ basis))
            V = basis @ V
        self.values, self.V = values[::-1], V[:, ::-1]
        self.norm = float(self.values[0])
        # Negative eigenvalues show how accurately K itself was computed.
        self.defect = max(0.0, -float(values[0])) / self.norm if self.norm > 0 else math.inf
        self.skew /= max(self.norm, 1.0)

    def objection(self, d: int) -> str:
        """Why no A can be judged on this K, if so."""
        if max(self.defect, self.skew) > SINGLE.stop:
            return "K is zero, or not symmetric and positive semidefinite"
        if d > len(self.values) or self.values[d - 1] * LOST <= GROWTH * self.precision.eps * self.norm:
            return f"d = {d} exceeds the numerical rank of K, so {ILL_CONDITIONED}"
        return ""

    def conditioning(self, A: Matrix) -> float:
        """|K| |A|^2, by which A'KA magnifies an error in K."""
        return float(self.norm * norm(A) ** 2)

    def feasibility(self, A: Matrix) -> tuple[Condition, bool]:
        """The constraint, and whether it holds well enough to go on and judge the span of A."""
        if objection := self.objection(A.shape[1]):
            return Condition(CONSTRAINT, doubt=objection), False
        error = np.nan_to_num(A.T @ (self @ A) - np.eye(A.shape[1]), nan=np.inf)
        rounding = min(LOST, self.noise + (GROWTH * self.precision.eps + self.skew) * self.conditioning(A))
        worst = np.abs(error).max(axis=0)
        cost = f"inner products in the latent space are off by up to {percent(worst.max())}; the span is not judged"
        condition = self.precision.condition(CONSTRAINT, float(worst.max()), rounding, self.precision.solved,
                                             f"column {worst.argmax()}", cost)
        if condition.status == "wrong":
            may_be_solver = condition.miss <= min(LIMIT, GROWTH * self.precision.eps * len(A))
            return replace(condition, doubt=MRRR if may_be_solver else ""), False
        if norm(error) > 2 * LOST:  # small entries can add up to a lost direction
            return replace(condition, doubt=TOO_FAR), False
        return condition, True

    def ritz(self, A: Matrix, RA: Matrix, quotient: Matrix) -> tuple[Vector, Vector]:
        """For the pencil (R, K) on the span of A, given A'RA: the values, ascending, and each column's residual."""
        KA = self @ A
        gram = A.T @ KA
        residual = RA - KA @ np.linalg.solve(gram, quotient)
        return np.asarray(scipy.linalg.eigvalsh(quotient, gram), float), lengths(residual) / math.sqrt(self.norm)


def orthonormal(M: Matrix) -> Matrix:
    return np.asarray(scipy.linalg.qr(M / nonzero(lengths(M)), mode="economic")[0])


def norm(M: Matrix) -> np.float64:
    return np.float64(np.linalg.norm(M, 2))


def mrc_init(inputs: Values, outputs: Values, precision: Precision, partial: bool = False) -> Iterator[Condition]:
    K, d = Kernel(inputs["K"], precision), inputs["d"]
    A = outputs["A"] * math.sqrt(K.unit)
    K.decompose([A, K @ np.random.default_rng(1).standard_normal(A.shape)] if partial else None)
    constraint, spans = K.feasibility(A)
    yield constraint
    if not spans:
        return
    kappa = K.norm / K.values[d - 1]
    KA = K @ A
    values, residual = K.ritz(A, K @ KA, KA.T @ KA)  # in A'(K KA), a long A would magnify our own rounding
    lost = max(0.0, 1 - values.sum() / K.values[:d].sum())
    cost = f"the latent space lacks {percent(lost)} of the energy that the dominant eigenvectors keep"
    yield precision.condition(
        "residual: A spans eigenvectors of K, Figure 1", float(residual.max() / K.norm),
        (K.noise + K.skew) * math.sqrt(kappa), precision.solved, f"column {residual.argmax()}", cost,
    )
    shortfall = 1 - values[::-1] / K.values[:d]
    yield precision.condition(
        "objective: A spans the d dominant eigenvectors of K, Figure 1", max(0.0, float(shortfall.max())),
        K.noise + (GROWTH * precision.eps + K.skew) * kappa, precision.floor, f"eigenvalue {shortfall.argmax()}", cost,
    )


class Transform:
    """The problem of the A step, with R1 - R2 of (15)-(16) as the operator K (P Q P' - P U - U'P') K."""

    def __init__(self, inputs: Values, K: Kernel) -> None:
        labels, atom_labels, X = inputs["labels"], inputs["atom_labels"], inputs["X"]
        self.K, self.C = K, int(atom_labels.max()) + 1
        self.A, self.D = inputs["A"] * math.sqrt(K.unit), inputs["D"] / math.sqrt(K.unit)
        self.Z = (K @ self.A).T
        self.P = np.linalg.pinv(self.Z)  # (17): B = P D
        self.KP = K @ self.P
        self.U = np.zeros_like(self.Z)
        self.Q, self.Q_unsigned = np.zeros((2, len(self.Z), len(self.Z)))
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

    def scale(self) -> float:
        """The size of R1 and R2 in a basis that is orthonormal under K."""
        return float(max(self.C - 1, 1) * self.K.norm + norm(self.P.T @ self.KP) * norm(self.Q_unsigned))

    def inversion(self) -> float:
        """The condition number of (17), which may come from normal equations."""
        return float(norm(self.Z) * norm(self.P)) ** 2

    def optimality(self, A: Matrix) -> list[Condition]:
        """Misses are relative to the size of R1 and R2, whose difference may be far smaller."""
        K, precision, d = self.K, self.K.precision, A.shape[1]
        scale = self.scale()
        # A finer rank cutoff only widens the choice, so the optimum under the coarsest one is owed by all.
        rank = max(d, np.count_nonzero(K.values > max(precision.cutoff, 10 * K.defect) * K.norm))
        basis = K.V[:, :rank] / np.sqrt(K.values[:rank])
        H = basis.T @ self.R(basis) / scale
        optimum = scipy.linalg.eigvalsh(H)[:d]
        # Rounding in R1 - R2 counts for more along K's weak directions, where an optimum may lie.
        blurred = H + np.diag(precision.eps * K.norm / K.values[:rank])
        blur = float((scipy.linalg.eigvalsh(blurred)[:d] - optimum).max())
        rounding = K.noise + (precision.eps + K.skew) * self.conditioning(A)
        floor = 10 * K.defect
        RA = self.R(A) / scale
        values, residual = K.ritz(A, RA, A.T @ RA)
        excess = values - optimum
        before = np.trace(np.linalg.pinv(self.Z @ self.A) @ self.A.T @ self.R(self.A)) / scale
        cost = forgone(excess.sum(), before - optimum.sum())
        return [
            replace(self.stationarity(A, residual, scale, rounding + floor), cost=cost),
            precision.condition("objective: A minimises (14)", max(0.0, float(excess.max())), rounding + blur,
                                precision.solved + floor, f"eigenvalue {excess.argmax()}", cost),
        ]

    def stationarity(self, A: Matrix, residual: Vector, scale: float, at_worst: float) -> Condition:
        """Each column's residual, against what a stable solver and a rank cutoff leave."""
        K, precision = self.K, self.K.precision
        reach = math.sqrt(K.norm) * lengths(A)
        rounding = (GROWTH * precision.eps + K.skew + K.defect) * reach + precision.eps * math.sqrt(len(A))
        cut = precision.cutoff * math.sqrt(K.norm) * lengths(self.U.T @ (self.KP.T @ A)) / scale
        k = np.argmax(residual / (rounding + cut + DOUBLE.stop))
        condition = precision.condition("residual: (R1 - R2) A lies in the span of KA, equations (14)-(16)",
                                        float(residual[k]), rounding[k], cut[k] + DOUBLE.stop, f"column {k}")
        if condition.status == "wrong" and residual.max() <= at_worst - K.noise:
            return replace(condition, doubt=NORMAL)
        return condition

    def dictionary(self, A: Matrix, D: Matrix, X: Matrix, rounding: float, sizes: Vector) -> Condition:
        """(13) on each atom in use, relative to at least `sizes`."""
        expected = A.T @ self.KP @ self.D
        misses = np.where(X.any(axis=1), lengths(D - expected) / nonzero(np.maximum(sizes, lengths(expected))), 0)
        precision = self.K.precision
        return precision.condition("D = A'KB, equations (13) and (17)", float(misses.max()), rounding, precision.floor,
                                   f"atom {misses.argmax()}", f"this atom is off by {percent(misses.max())}")

    def conditioning(self, A: Matrix) -> float:
        """The worst of the two constraints and of the pseudo-inverse."""
        return max(self.K.conditioning(A), self.K.conditioning(self.A), self.inversion())


def forgone(excess: float, before: float) -> str:
    """The cost of an A step that ends `excess` above the minimum, and began `before` above it."""
    return f"the step forgoes {percent(relative(max(excess, 0), before))} of the decrease in (14) that it owes"


def idleness(new: list[Condition], old: list[Condition]) -> Iterator[Condition]:
    """A doubt if the old A passes too, unless the new one has done nearly all that was left. Residuals come first."""
    progressed = old[0].miss > PROGRESS * max(new[0].miss, DOUBLE.floor)
    if not progressed and all(condition.status != "wrong" for condition in old):
        yield Condition("the A step", doubt=IDLE)


def mrc_transform(inputs: Values, outputs: Values, precision: Precision) -> Iterator[Condition]:
    """Where rounding keeps the oracle from judging, it is A that leans on K's weakest directions: say how not to."""
    advice = f"leave out the eigenvalues of K below {precision.cutoff:g} of the largest"
    advice += ", or compute this step in float64" if precision.name == SINGLE.name else ""
    for condition in a_step(inputs, outputs, precision):
        is_rounding = condition.doubt in (ILL_CONDITIONED, TOO_FAR)
        yield replace(condition, doubt=f"{condition.doubt}: {advice}") if is_rounding else condition


def a_step(inputs: Values, outputs: Values, precision: Precision) -> Iterator[Condition]:
    K = Kernel(inputs["K"], precision)
    problem = Transform(inputs, K)
    A, D = outputs["A"] * math.sqrt(K.unit), outputs["D"] / math.sqrt(K.unit)
    N, d = A.shape
    if N > max(DENSE, 10 * d):  # R1 - R2 vanishes outside the span of P and U'; the last block supplies zeros
        K.decompose([problem.A, problem.P, problem.U.T, K @ np.random.default_rng(1).standard_normal((N, d))])
    else:
        K.decompose(None)
    if not K.objection(d) and np.linalg.cond(problem.Z) * GROWTH * precision.eps > LOST:
        yield Condition(CONSTRAINT, doubt=f"A'K has no full rank, so {ILL_CONDITIONED}")
        return
    constraint, spans = K.feasibility(A)
    yield constraint
    if not spans:
        return
    yield from (found := problem.optimality(A))

    rounding = K.noise + (GROWTH * precision.eps + K.skew) * problem.conditioning(A)
    atoms = problem.dictionary(A, D, inputs["X"], rounding, lengths(problem.D))
    # Formed as ((A'K)K)A, the normal equations of (17) carry rounding that the old A magnifies once more.
    at_worst = min(LIMIT, precision.eps * K.conditioning(problem.A) * problem.inversion())
    yield replace(atoms, doubt=NORMAL) if atoms.tolerance < atoms.miss <= at_worst else atoms

    if K.feasibility(problem.A)[1]:
        yield from idleness(found, problem.optimality(problem.A))
