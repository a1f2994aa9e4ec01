"""The weighted lasso, solved exactly by the active-set method of Goldfarb and Idnani.

Why not coordinate descent, which takes a dozen lines in notebooks/00-from-scratch.ipynb? Locality makes a sample use
atoms that lie close together, so they are nearly parallel, and there descent creeps: it can all but stop far from the
answer. And where several codes are optimal, it may spread over dependent atoms. This method ends after finitely many
steps, at one definite code on independent atoms. A reference needs the first, and our bounds need the second.

The support of a code is the set of atoms that it uses.
With r = z − As and t = penalty / 2, a code is optimal if a_jᵀr = sign(s_j) t_j on its support and |a_jᵀr| ≤ t_j off it.
The method keeps the first condition throughout, and brings in one violator of the second at a time.
Derivation: derivations/11-feature-map.md.
"""

import numpy as np
from numpy.linalg import norm
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from sparseref.plumbing.arrays import Matrix, Vector
from sparseref.solvers.omp import first_of_largest, lengths

__all__ = ["weighted_lasso"]

NOISE = 16 * np.finfo(float).eps  # a violation below this share of the terms that make it up is rounding
TIE = 1e-10  # violations within this share of the largest are tied, and the lowest index enters
PASSES = 100  # for each atom. Every pass lowers the objective and a few are typical, so only a cycle meets this limit.


def weighted_lasso(A: Matrix, z: Vector, penalty: Vector) -> Vector:
    """An s that minimises ‖z − As‖² + Σ_j penalty_j |s_j| and uses independent atoms. A penalty may be zero."""
    length = lengths(A)
    A = A / length  # the same problem on atoms of unit length
    t = penalty / (2 * length)
    s = np.zeros(len(t))
    for _ in range(PASSES * len(t) + 1):
        correlation, rounding = correlations(A, z, s, t)  # Aᵀr
        violation = np.abs(correlation) - t
        violates = (s == 0) & (violation > rounding)
        if not violates.any():
            return s / length
        j = worst(np.where(violates, violation, 0))
        s = bring_in(A, s, j, np.sign(correlation[j]), violation[j])
    raise ArithmeticError("The weighted lasso did not finish: rounding makes it cycle on these atoms.")


def bring_in(A: Matrix, s: Vector, j: int, sign: float, violation: float) -> Vector:
    """Grow s_j from zero until its violation is gone. An atom whose coefficient reaches zero on the way leaves."""
    s = s.copy()
    while True:
        support = np.setdiff1d(np.flatnonzero(s), [j])
        u, h = split(sign * A[:, j], A[:, support])
        # A step of length τ adds τ to |s_j|, takes τu from the support, and takes τ‖h‖² from the violation.
        to_zero = steps_to_zero(s[support], u)
        to_finish = step_to_finish(violation, h)
        tau = to_zero.min(initial=to_finish)
        s[j] += sign * tau
        s[support] -= tau * u
        s[support[reached(to_zero, tau)]] = 0
        violation -= tau * float(h @ h)
        if tau == to_finish:
            return s


def split(A: Matrix, basis: Matrix) -> tuple[Matrix, Matrix]:
    """U and H with A = basis U + H and H orthogonal to the basis, whose columns must be independent."""
    if basis.size == 0:
        return A[:0], A
    Q, R = np.linalg.qr(basis)
    return solve_triangular(R, Q.T @ A), A - Q @ (Q.T @ A)


def steps_to_zero(s: Vector, u: Vector) -> Vector:
    """For each coefficient, the τ at which s − τu is zero; infinite if it moves away from zero."""
    shrinks = np.sign(s) * u > 0
    tau = np.full(len(s), np.inf)
    tau[shrinks] = s[shrinks] / u[shrinks]
    return tau


# The rest is not the method, but our tie rule and our guards against rounding.


def correlations(A: Matrix, z: Vector, s: Vector, t: Vector) -> tuple[Vector, Vector]:
    """Aᵀr for r = z − As, and a bound on its rounding.

    The part along the support is known exactly. Using that keeps the result accurate on data far from the origin.
    """
    support = np.flatnonzero(s)
    U, H = split(A, A[:, support])
    r = z - A @ s
    on_support = np.sign(s[support]) * t[support]
    error_from_H = (1 + np.abs(U).sum(axis=0)) * norm(r)
    error_from_r = norm(H, axis=0) * (norm(z) + np.abs(s).sum())
    return U.T @ on_support + H.T @ r, NOISE * (error_from_H + error_from_r)


def worst(violation: Vector) -> int:
    """The index of the largest violation; of tied ones the lowest."""
    return first_of_largest(violation, TIE * violation.max())


def step_to_finish(violation: float, h: Vector) -> float:
    """violation / ‖h‖²; infinite if h is mere rounding, for then the entering atom lies in the span of the support."""
    return violation / float(h @ h) if norm(h) > NOISE else np.inf


def reached(to_zero: Vector, tau: float) -> NDArray[np.bool_]:
    """Which coefficients a step of length τ brings to zero, but for rounding."""
    return to_zero <= (1 + NOISE) * tau
