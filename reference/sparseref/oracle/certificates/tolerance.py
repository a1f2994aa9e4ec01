"""The constants behind every tolerance. Their reasons are in derivations/13-certificates.md."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparseref.oracle.verdict import Condition
from sparseref.plumbing.arrays import Labels, Matrix, Vector

LIMIT = 0.02  # the largest share that an allowance may hide: of an objective, or of the scale of a miss
LOST = 0.25  # a relative error at which a number, or a direction, is as good as lost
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

    @property
    def granted(self) -> float:
        """The user's allowance, which is zero if there is none."""
        return self.tol or 0.0

    def noise(self, terms: int) -> float:
        """Rounding in a sum of so many products, which grows as a random walk, and in a small factorisation."""
        return self.eps * (16 + 4 * math.sqrt(terms))

    def allow(self, tolerance: float) -> float:
        return max(tolerance, self.granted)

    def condition(
        self, name: str, miss: float, rounding: float, floor: float, where: str = "", cost: str = ""
    ) -> Condition:
        """Holds `miss` against what rounding and thresholds explain. For a miss that bounds the error of the answer."""
        miss = float(miss)
        tolerance = float(self.allow(rounding + floor))
        if miss > tolerance:
            return Condition(name, miss, tolerance, where, cost=cost)
        if rounding <= LIMIT:
            return Condition(name, miss, tolerance, where)
        # Rounding could hide a mistake here. Only an answer that is accurate all the same can pass.
        accurate = self.allow(math.sqrt(self.eps))
        if miss <= accurate:
            return Condition(name, miss, accurate, where)
        return Condition(name, miss, tolerance, where, ILL_CONDITIONED, cost=cost)


DOUBLE = Precision("float64", eps=2.0**-52, floor=1e-10, solved=1e-8, stop=1e-6, cutoff=1e-8)
SINGLE = Precision("float32", eps=2.0**-23, floor=1e-6, solved=1e-4, stop=1e-3, cutoff=1e-5)


def precision_named(precision: Any) -> Precision:
    for known in (DOUBLE, SINGLE):
        if precision in (known.name, np.dtype(known.name).type):
            return known
    raise ValueError(f'precision must be "float64" or "float32"; got {precision!r}')


def worst_sample(name: str, samples: Labels, miss: Vector, tolerance: Vector, suffix: str = "") -> Condition:
    """One condition that stands for many samples: that of the one with the largest miss for its tolerance."""
    i = np.argmax(miss / tolerance)
    j = int(samples[i])
    return Condition(name, float(miss[i]), float(tolerance[i]), f"sample {j}{suffix}", sample=j)


def lengths(M: Matrix) -> Vector:
    """The lengths of the columns, in units whose squares would overflow or vanish too."""
    unit = nonzero(np.abs(M).max(axis=0, initial=0))
    return np.asarray(unit * np.linalg.norm(M / unit, axis=0))


def length(M: Matrix) -> float:
    """The length of all entries together, in any unit likewise."""
    unit = float(np.abs(M).max(initial=0)) or 1.0
    return unit * float(np.linalg.norm(M / unit))


def nonzero(scale: Vector) -> Vector:
    """A divisor that leaves a zero column zero."""
    return np.where(scale > 0, scale, 1.0)


def relative(size: Any, scale: Any) -> Any:
    """size / scale, where nothing is small beside zero except zero, and an overflow is a large miss."""
    share = np.divide(size, scale)
    return np.where(size == 0, 0.0, np.where(np.isnan(share), np.inf, share))[()]
