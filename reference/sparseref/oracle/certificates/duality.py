"""Proves how far a code is from the best one of a weighted lasso, by the duality gap. Samples are rows here."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize

from sparseref.oracle.certificates.objective import Objective, if_on_atoms
from sparseref.oracle.certificates.tolerance import DOUBLE, GROWTH, LIMIT, Precision
from sparseref.plumbing.arrays import Labels, Matrix, Vector

OPTIMAL = 1e-12  # a code with so small a gap is the best one, as far as our own arithmetic can tell
LARGEST_SIZE = 1e6  # a code that is larger still earns no more room for rounding
LONGEST = 200  # the most atoms of a code whose signs are tried in a batch, which holds their Gram matrices


@dataclass(frozen=True)
class Lasso:
    """min |z - F s|^2 + sum_k p_k |s_k|, where z and the columns of F have length 1 or 0.

    z, p and the codes s have a row for each sample.
    """

    F: Matrix
    z: Matrix
    p: Matrix

    def of(self, rows: Labels) -> "Lasso":
        return Lasso(self.F, self.z[rows], self.p[rows])

    def residual(self, s: Matrix) -> Matrix:
        return self.z - s @ self.F.T

    def objective(self, s: Matrix) -> Vector:
        return np.asarray((self.residual(s) ** 2).sum(axis=1) + (self.p * np.abs(s)).sum(axis=1))

    def moves(self, s: Matrix) -> Matrix:
        """How far each coefficient would have to move to be the best one, if it alone were free."""
        unpenalised = s + self.residual(s) @ self.F
        best = unpenalised - np.clip(unpenalised, -self.p / 2, self.p / 2)
        return np.asarray(best - s)

    def next_penalty(self, eps: float) -> Vector:
        """The least penalty that is not zero, of an atom that differs from the sample by more than rounding."""
        nearest = self.F.T[self.p.argmin(axis=1)]
        is_copy = (np.abs(nearest - self.z) <= GROWTH * eps * np.abs(self.z)).all(axis=1)
        own = np.where(is_copy, self.p.min(axis=1), 0)
        return np.asarray(np.where(self.p > own[:, None], self.p, np.inf).min(axis=1))

    def gap(self, s: Matrix, guide: Matrix) -> Vector:
        """The duality gap of s at the residual of the code `guide`."""
        rounding = DOUBLE.noise(len(self.F)) * np.minimum(size(guide), LARGEST_SIZE)
        return self.gap_at(s, self.residual(guide), rounding)

    def gap_at(self, s: Matrix, rho: Matrix, rounding: Vector) -> Vector:
        """The gap at rho, shrunk until no slope exceeds its penalty by more than `rounding`."""
        slopes = 2 * rho @ self.F
        overshoot = (np.abs(slopes) / (self.p + rounding[:, None])).max(axis=1, keepdims=True)
        shrink = 1 / np.fmax(overshoot, 1)
        slack = np.maximum(self.p * np.abs(s) - shrink * slopes * s, 0)
        gap = ((self.residual(s) - shrink * rho) ** 2).sum(axis=1) + slack.sum(axis=1)
        return np.where(np.isnan(gap), np.inf, gap)

    def with_signs_of(self, s: Matrix) -> Matrix:
        """The best codes, if they have the zeros and the signs of s."""
        longest = min(np.count_nonzero(s, axis=1).max(), len(self.F), LONGEST)
        support = np.argsort(-np.abs(s), axis=1)[:, :longest]
        signs = np.sign(np.take_along_axis(s, support, axis=1))
        atoms = self.F.T[support] * np.abs(signs)[:, :, None]
        gram = atoms @ atoms.transpose(0, 2, 1)
        gram += DOUBLE.noise(longest) * np.eye(longest)  # so that dependent atoms raise no error
        pull = signs * np.take_along_axis(self.p, support, axis=1) / 2
        values = np.linalg.solve(gram, atoms @ self.z[:, :, None] - pull[:, :, None])
        codes = np.zeros_like(s)
        np.put_along_axis(codes, support, values[:, :, 0], axis=1)
        return codes

    def rivals(self) -> Iterator[Matrix]:
        """For one sample, tries at the best code. Non-negative least squares solves the dual problem."""
        s = np.zeros_like(self.p)
        live = self.p[0] < 2  # no other atom can repay its penalty
        if not live.any():
            yield s
            return
        G = np.hstack([self.F[:, live], -self.F[:, live]])
        h = G.T @ self.z[0] - np.tile(self.p[0, live], 2) / 2
        E = np.vstack([G, h])
        f = np.append(np.zeros(len(G)), 1)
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
            positive, negative = np.split(y, 2)
            s[0, live] = (positive - negative) / (1 - h @ y)
            yield s.copy()

    def fine_gap(self, s: Matrix, guide: Matrix) -> Vector:
        """For one sample, the gap at a residual that is corrected to have the slopes that the guide's signs ask for.

        Its rounding is relative to that residual and not to the sample, so it can prove a tiny objective.
        """
        used = guide[0] != 0
        rho = self.residual(guide)
        wanted = np.sign(guide[0, used]) * self.p[0, used] / 2
        if used.any():
            rho = rho + np.linalg.lstsq(self.F[:, used].T, wanted - rho[0] @ self.F[:, used], rcond=None)[0]
        rounding = DOUBLE.noise(len(self.F)) * np.linalg.norm(rho, axis=1)
        return np.asarray(self.gap_at(s, rho, rounding) + rounding * size(guide))


def size(s: Matrix) -> Any:
    """The terms that cancel in the residual."""
    return 1 + np.abs(s).sum(axis=-1)


class Proof(NamedTuple):
    """What is known about the codes of some samples."""

    rows: Labels  # of their batch
    gap: Vector
    best: Matrix  # the best codes that were found
    objective: Objective


def proofs(batch: Lasso, s: Matrix, energy: Vector, enough: Vector, precision: Precision) -> Iterator[Proof]:
    """Proofs for all codes s, by the cheapest means that settles each. A gap up to `enough` is not refined."""
    next_penalty = batch.next_penalty(precision.eps)

    def proof(rows: Labels, gap: Vector, best: Matrix, excess: Vector | None = None) -> Proof:
        problem = batch.of(rows)
        value = problem.objective(s[rows])
        lowest = np.fmin(problem.objective(best), value)
        if excess is None:
            excess = gap + DOUBLE.noise(len(batch.F)) * size(best) ** 2  # what the room for our own rounding may hide
        excess = np.clip(excess, value - lowest, value)
        least = np.where(np.isfinite(value), value - excess, lowest)
        # A sample that lies on an atom costs nothing, and must not be left to the atom next to it.
        spare = np.minimum(if_on_atoms(lowest, precision), LIMIT * next_penalty[rows]) + precision.granted
        return Proof(rows, gap, best, Objective(excess, least, energy[rows], spare))

    # 1. Most right codes are proved by their own residual.
    rows = np.arange(len(s))
    gap = batch.gap(s, s)
    found = proof(rows, gap, s)
    settled = (gap <= enough) & found.objective.is_near()
    if settled.all():
        yield found
        return
    if settled.any():
        yield proof(rows[settled], gap[settled], s[settled])

    # 2. Most others have the right zeros and signs.
    rows = rows[~settled]
    rest = batch.of(rows)
    best = rest.with_signs_of(s[rows])
    gap = rest.gap(s[rows], best)
    settled = (rest.gap(best, best) <= OPTIMAL) & proof(rows, gap, best).objective.is_near()
    if settled.any():
        yield proof(rows[settled], gap[settled], best[settled])

    # 3. The rest are solved, one by one.
    for row, guess in zip(rows[~settled, None], best[~settled, None], strict=True):
        problem = batch.of(row)
        gap, best = solved(problem, s[row], guess)
        found = proof(row, gap, best)
        if not found.objective.is_near().all():
            fine = [problem.fine_gap(s[row], guide) for guide in (best, s[row]) if np.isfinite(size(guide) ** 2).all()]
            found = proof(row, gap, best, np.min([found.objective.excess, *fine], axis=0))
        yield found


def solved(problem: Lasso, s: Matrix, guess: Matrix) -> tuple[Vector, Matrix]:
    """For one sample, the least gap of s that some code's residual proves, and the best of those codes."""
    gap = problem.gap(s, s)
    best = np.zeros_like(s)
    is_optimal = problem.gap(guess, guess)[0] <= OPTIMAL * problem.objective(guess)[0]
    for rival in [guess] if is_optimal else problem.rivals():
        gap = np.minimum(gap, problem.gap(s, rival))
        if problem.objective(rival)[0] < problem.objective(best)[0]:
            best = rival
        if problem.gap(rival, rival)[0] <= OPTIMAL:
            break
    return gap, best
