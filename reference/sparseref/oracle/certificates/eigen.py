"""What the eigen-steps share, and the certificate for mrc_init: A is feasible, and spans the dominant eigenvectors."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.linalg

from sparseref.oracle.certificates.objective import Objective
from sparseref.oracle.certificates.tolerance import (
    GROWTH,
    ILL_CONDITIONED,
    LIMIT,
    LOST,
    SINGLE,
    Precision,
    lengths,
    nonzero,
)
from sparseref.oracle.contract import Values
from sparseref.oracle.verdict import Condition
from sparseref.oracle.wording import apart
from sparseref.plumbing.arrays import Matrix, Vector

CONSTRAINT = "constraint A'KA = I, equation (11)"
IDLE = ("leaving A unchanged would pass too, and this A is not much nearer, so the call decides nothing: "
        "try the step with `sparseref check`, whose cases do")
TOO_FAR = "A misses the constraint by too much for its span to be judged"
MRRR = 'an eigensolver such as scipy\'s default can lose that much orthogonality: use eigh(..., driver="evd")'
MRRR_LOSS = 32  # that solver may lose so many times N eps. On clustered eigenvalues it has lost 14 N eps.
DENSE = 1000  # up to this many samples, all of K is decomposed
SAMPLES_PER_COLUMN = 10  # with fewer for each column of A, a subspace would be nearly all of K anyway
KRYLOV_WIDTH = 8  # a search for K's dominant directions starts from so many random ones,
KRYLOV_DEPTH = 16  # and multiplies them by K so many times
UNSEEN = 10  # the error in K may be so many times what its most negative eigenvalue shows


class Kernel:
    """K divided by its largest entry, with its eigenpairs: all of them, or its Ritz pairs on a subspace."""

    def __init__(self, K: Matrix, precision: Precision) -> None:
        self.K = K
        self.precision = precision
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
            basis = self.with_krylov_space(orthonormal(np.hstack(spans)))
            values, V = scipy.linalg.eigh(basis.T @ (self @ basis))
            V = basis @ V
        self.values = values[::-1]
        self.V = V[:, ::-1]
        self.norm = float(self.values[0])
        # Negative eigenvalues show how accurately K itself was computed.
        self.defect = max(0.0, -float(values[0])) / self.norm if self.norm > 0 else math.inf
        self.inaccuracy = UNSEEN * self.defect
        self.skew /= max(self.norm, 1.0)

    def with_krylov_space(self, basis: Matrix) -> Matrix:
        block = np.random.default_rng(0).standard_normal((len(self.K), KRYLOV_WIDTH))
        for _ in range(KRYLOV_DEPTH):
            if basis.shape[1] >= len(self.K):
                break
            block = self @ block
            block = orthonormal(block - basis @ (basis.T @ block))
            basis = np.hstack([basis, block])
        return orthonormal(basis)

    def rank(self, cutoff: float) -> int:
        """How many eigenvalues exceed both this share of the largest and K's own inaccuracy."""
        return int(np.count_nonzero(self.values > max(cutoff, self.inaccuracy) * self.norm))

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

    def rounding_in_constraint(self, A: Matrix) -> float:
        return self.noise + (GROWTH * self.precision.eps + self.skew + self.inaccuracy) * self.conditioning(A)

    def feasibility(self, A: Matrix) -> tuple[Condition, bool]:
        """The constraint, and whether it holds well enough to go on and judge the span of A."""
        gram = A.T @ (self @ A)
        # An A that has lost a direction is of no use, even if rounding is to blame.
        rounding = min(LOST, self.rounding_in_constraint(A))
        condition = identity(CONSTRAINT, "A'KA", gram, rounding, self.precision)
        if condition.status == "wrong":
            may_be_solver = condition.miss <= min(LIMIT, MRRR_LOSS * self.precision.eps * len(A))
            return replace(condition, doubt=MRRR if may_be_solver else ""), False
        if norm(gram - np.eye(len(gram))) > 2 * LOST:  # small entries can add up to a lost direction
            return replace(condition, doubt=TOO_FAR), False
        return condition, True

    def ritz(self, A: Matrix, RA: Matrix, quotient: Matrix) -> tuple[Vector, Vector]:
        """For the pencil (R, K) on the span of A, given A'RA: the values, ascending, and each column's residual."""
        KA = self @ A
        gram = A.T @ KA
        residual = RA - KA @ np.linalg.solve(gram, quotient)
        return np.asarray(scipy.linalg.eigvalsh(quotient, gram), float), lengths(residual) / math.sqrt(self.norm)


def is_large(N: int, d: int) -> bool:
    """Whether to decompose K only on a subspace."""
    return N > max(DENSE, SAMPLES_PER_COLUMN * d)


def identity(name: str, symbol: str, gram: Matrix, rounding: float, precision: Precision) -> Condition:
    """That `gram`, which the reader knows as `symbol`, is the identity matrix."""
    errors = np.abs(gram - np.eye(len(gram)))
    errors[np.isnan(errors)] = np.inf
    i, j = np.unravel_index(errors.argmax(), errors.shape)
    given, wanted = apart(gram[i, j], float(i == j), digits=3)
    cost = f"For your A, entry ({i}, {j}) of {symbol} is {given}, and it must be {wanted}"
    return precision.condition(name, float(errors[i, j]), rounding, precision.solved, f"column {j}", cost)


def orthonormal(M: Matrix) -> Matrix:
    return np.asarray(scipy.linalg.qr(M / nonzero(lengths(M)), mode="economic")[0])


def norm(M: Matrix) -> np.float64:
    return np.float64(np.linalg.norm(M, 2))


def mrc_init(inputs: Values, outputs: Values, precision: Precision, partial: bool = False) -> Iterator[Condition]:
    """With `partial`, K is decomposed only on a subspace."""
    K = Kernel(inputs["K"], precision)
    d = inputs["d"]
    A = outputs["A"] * math.sqrt(K.unit)
    K.decompose([A, K @ np.random.default_rng(1).standard_normal(A.shape)] if partial else None)
    objection = K.objection(d)
    if objection:
        yield Condition(CONSTRAINT, doubt=objection)
        return
    constraint, is_feasible = K.feasibility(A)
    yield constraint
    if not is_feasible:
        return

    dominant = K.values[:d]
    kappa = K.norm / dominant[-1]
    error_in_K = K.skew + K.inaccuracy
    KA = K @ A
    values, residual = K.ritz(A, K @ KA, KA.T @ KA)  # in A'(K KA), a long A would magnify our own rounding
    kept, most = apart(values.sum() * K.unit, dominant.sum() * K.unit, digits=3)
    cost = f"Your A keeps a sum of squares of {kept}, and the dominant eigenvectors keep {most}"
    yield precision.condition(
        "residual: A spans eigenvectors of K, Figure 1", float(residual.max() / K.norm),
        (K.noise + error_in_K) * math.sqrt(kappa), precision.solved, f"column {residual.argmax()}",
        f"Your A does not span eigenvectors of K. {cost}",
    )
    shortfall = 1 - values[::-1] / dominant
    yield precision.condition(
        "objective: A spans the d dominant eigenvectors of K, Figure 1", max(0.0, float(shortfall.max())),
        K.noise + (GROWTH * precision.eps + error_in_K) * kappa, precision.floor,
        f"eigenvalue {shortfall.argmax()}", cost,
    )
    objective = Objective(1 - values.sum() / dominant.sum(), 1.0, dominant.sum() * K.unit, precision.granted)
    yield objective.condition(precision, lambda i: cost)
