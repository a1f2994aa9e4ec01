"""The constants behind every tolerance. Their reasons are in derivations/13-certificates.md."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparseref.oracle.verdict import Condition
from sparseref.plumbing.arrays import Matrix, Vector

LIMIT = 0.02  # where rounding alone could explain a larger relative miss, a miss within tolerance proves nothing
GROWTH = 8  # a stable solver loses at most this many eps per unit of condition number
ILL_CONDITIONED = "the case is too ill-conditioned for this precision"


@dataclass(frozen=True)
class Precision:
    """What a right implementation may lose, relative to the scale of its problem."""

    name: str
    eps: float
    floor: float  # a margin for ties, and for thresholds that stand in for zero
    solved: float  # where an iterative or truncated solver may call an optimality condition met
    stop: float  # the coarsest threshold on a quantity known only through its square, as OMP's residual often is
    cutoff: float  # the coarsest sensible rank cutoff for K
    tol: float | None = None  # the user's allowance for an approximate solver

    def noise(self, terms: int) -> float:
        """Rounding in a sum of so many products, which grows as a random walk, and in a small factorisation."""
        return self.eps * (16 + 4 * math.sqrt(terms))

    def allow(self, tolerance: float) -> float:
        return max(tolerance, self.tol or 0.0)

    def condition(
        self, name: str, miss: float, rounding: float, floor: float, where: str = "", cost: str = ""
    ) -> Condition:
        """Holds `miss` against what rounding and thresholds explain. For a miss that bounds the error of the answer."""
        tolerance = self.allow(rounding + floor)
        if rounding <= LIMIT or miss > tolerance:
            return Condition(name, miss, tolerance, where, cost=cost)
        # Rounding could hide a mistake here. Only an answer that is accurate all the same can pass.
        accurate = self.allow(math.sqrt(self.eps))
        if miss <= accurate:
            return Condition(name, miss, accurate, where)
        return Condition(name, miss, tolerance, where, ILL_CONDITIONED)


DOUBLE = Precision("float64", eps=2.0**-52, floor=1e-10, solved=1e-8, stop=1e-6, cutoff=1e-8)
SINGLE = Precision("float32", eps=2.0**-23, floor=1e-6, solved=1e-4, stop=1e-3, cutoff=1e-5)


def precision_named(precision: Any) -> Precision:
    for known in (DOUBLE, SINGLE):
        if precision in (known.name, np.dtype(known.name).type):
            return known
    raise ValueError(f'precision must be "float64" or "float32"; got {precision!r}')


def lengths(M: Matrix) -> Vector:
    """The lengths of the columns, in units whose squares would overflow or vanish too."""
    unit = nonzero(np.abs(M).max(axis=0, initial=0))
    return np.asarray(unit * np.linalg.norm(M / unit, axis=0))


def length(M: Matrix) -> float:
    return float(lengths(M.reshape(-1, 1))[0])


def nonzero(scale: Vector) -> Vector:
    """A divisor that leaves a zero column zero."""
    return np.where(scale > 0, scale, 1.0)


def percent(share: float) -> str:
    """A share that is only float64's rounding shows as 0%."""
    return f"{100 * round(float(share), 14):.2g}%" if share < 0.995 else f"{100 * share:,.0f}%"


def relative(size: float, scale: float) -> float:
    """size / scale, where nothing is small beside zero except zero, and an overflow is a large miss."""
    if size == 0:
        return 0.0
    return float(size / scale) if scale > 0 and math.isfinite(size) else math.inf
