"""The weighted lasso on a Gram matrix, for a batch of samples in lockstep. Samples are rows here.

Short codes are grown by the method of solvers/lasso.py, and long ones are guessed. A Gram matrix holds half the digits
of its atoms. So each code is checked at the end, and the few that cannot be vouched for are reported, for the literal
solver to redo. Derivation: derivations/11-feature-map.md.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sparseref.fast.normal import eigenvalues_exceed
from sparseref.fast.supports import Guesser, corrected_codes, entries
from sparseref.plumbing.arrays import Labels, Matrix, Vector
from sparseref.solvers.lasso import NOISE, TIE
from sparseref.solvers.omp import lengths

ACCURACY = 1e-10  # what a code must be shown to reach: a tenth of the 1e-9 that the steps promise
DEPENDENT = 1e-10  # a unit atom whose squared distance from the support's span is below this counts as inside it
SLOTS = 4  # how many slots are added when a support runs out of them
INDEPENDENT = 1e-4  # the least eigenvalue of the Gram matrix at which a guessed code can be vouched for
BATCH = 512  # samples grown together: enough to spread Python's overhead, few enough to stay in the cache
INVERSE_ENTRIES = 2**25  # a batch is smaller if the inverses of its supports could hold more numbers than this
TRIAL = 16  # so many samples show whether codes are long
ONE_MORE = ((0, 0), (0, 1))


class Lasso:
    """Minimises ‖z − As‖² + Σ_j penalty_j |s_j| for one A, and for n samples z that come in blocks."""

    def __init__(self, A: Matrix, n: int) -> None:
        d, m = A.shape
        self.lengths = lengths(A)
        unit = A / self.lengths
        self.G = unit.T @ unit
        self.batch = int(np.clip(INVERSE_ENTRIES // (1 + min(d, m)) ** 2, 1, BATCH))
        self.on_trial = m <= d  # only independent atoms can be guessed on, and the first block decides
        self.affordable = m // (24 if n > m else 6)  # the passes that cost as much as a guess and its preparation
        self.guesser: Guesser | None = None

    def try_out(self, products: Matrix, t: Matrix, norms: Vector) -> None:
        """Prepare to guess, if most of these codes take longer than that to grow."""
        _, growth = grown_codes(self.G, products, t, norms, self.affordable)
        if np.isnan(growth).mean() > 0.5 and eigenvalues_exceed(self.G, INDEPENDENT):
            self.guesser = Guesser(self.G, t, norms)
        self.on_trial = False

    def codes(self, products: Matrix, penalties: Matrix, norms: Vector) -> tuple[Matrix, Labels]:
        """From the rows zᵀA and each ‖z‖: the codes as rows, and the indices of those that are in doubt."""
        G, products, t = self.G, products / self.lengths, penalties / (2 * self.lengths)
        if self.on_trial:
            self.try_out(products[:TRIAL], t[:TRIAL], norms[:TRIAL])

        S, sure = np.zeros(t.shape), np.zeros(len(t), dtype=bool)
        if self.guesser:
            S, correlation = corrected_codes(G, products, t, self.guesser.signs(products, t, norms))
            growth = np.full(len(t), 1 / INDEPENDENT)  # no part of G has a smaller eigenvalue than G
            sure = vouched_for(S, G, correlation, t, norms, growth)
        left = np.flatnonzero(~sure)
        for start in range(0, len(left), self.batch):
            i = left[start : start + self.batch]
            S[i], growth = grown_codes(G, products[i], t[i], norms[i], 10 * len(G) + 1)  # more passes mean a cycle
            sure[i] = vouched_for(S[i], G, products[i] - S[i] @ G, t[i], norms[i], growth)
        S /= self.lengths
        return S, np.flatnonzero(~sure)


def grown_codes(G: Matrix, products: Matrix, t: Matrix, norms: Vector, passes: int) -> tuple[Matrix, Vector]:
    """Codes by the active-set method, and the trace of each support's inverse Gram matrix: NaN if `passes` ran out."""
    batch = Batch(G, products, t, norms)
    S, growth = np.zeros(batch.t.shape), np.full(len(t), np.nan)
    for left in reversed(range(passes)):
        finished = batch.choose()
        if 4 * finished.sum() >= len(finished) or not left:  # until then they idle, which is cheaper than a copy
            rows = batch.rows[finished]
            S[rows[:, None], batch.atoms[finished]] = batch.s[finished]
            growth[rows] = np.abs(np.einsum("ikk->ik", batch.inverse)[finished]).sum(axis=1)
            batch.keep(~finished)
        if len(batch.rows) == 0:
            break
        batch.step()
    return S[:, :-1], growth


def vouched_for(
    S: Matrix, G: Matrix, correlation: Matrix, t: Matrix, norms: Vector, growth: Vector
) -> NDArray[np.bool_]:
    """Which codes meet the optimality conditions, even allowing for what rounding may have done to them.

    `growth` is at least the norm of the inverse of the support's Gram matrix, as the trace of that inverse is.
    """
    i, j = entries(S)
    size = norms + np.bincount(i, np.abs(S[i, j]), len(S))
    miss = np.finfo(float).eps * size
    np.maximum.at(miss, i, np.abs(correlation[i, j] - np.sign(S[i, j]) * t[i, j]))
    violation = np.abs(correlation)
    violation -= (1 + ACCURACY) * t
    violation[i, j] = violation[:, np.diag(G) == 0] = -np.inf
    return np.asarray((growth * miss <= ACCURACY * size) & (violation.max(axis=1) + (1 + np.sqrt(growth)) * miss <= 0))


class Batch:
    """The samples still running. Each keeps its support in k slots, with the inverse of the support's Gram matrix."""

    def __init__(self, G: Matrix, products: Matrix, t: Matrix, norms: Vector) -> None:
        n = len(products)
        self.G, self.empty = np.pad(G, (0, 1)), len(G)  # one more atom, which is zero, fills the unused slots
        self.products, self.t = np.pad(products, ONE_MORE), np.pad(t, ONE_MORE)
        self.rows, self.norms = np.arange(n), norms.copy()
        self.atoms = np.full((n, 1), self.empty)
        self.s = np.zeros((n, 1))
        self.inverse = np.zeros((n, 1, 1))  # zero in the row and column of an empty slot, and of an entering atom
        # The atom on its way in, if `violation` is positive: its slot, its sign, and what is left of its violation.
        self.slot, self.sign, self.violation = np.zeros(n, dtype=np.intp), np.zeros(n), np.zeros(n)

    def keep(self, rows: NDArray[np.bool_]) -> None:
        for name in ("rows", "products", "t", "norms", "atoms", "s", "inverse", "slot", "sign", "violation"):
            setattr(self, name, getattr(self, name)[rows])

    def choose(self) -> NDArray[np.bool_]:
        """Let the worst violator enter, for each sample that has no atom on its way in. Says which have none left."""
        n, k = self.s.shape
        each = np.arange(n)
        correlation = csr_array((self.s.ravel(), self.atoms.ravel(), k * np.arange(n + 1)), self.t.shape) @ self.G
        np.subtract(self.products, correlation, out=correlation)
        violation = np.abs(correlation)
        violation -= self.t
        violation[each[:, None], self.atoms] = 0
        worst = violation.max(axis=1)
        j = np.argmax(violation >= (1 - TIE) * worst[:, None], axis=1)

        noise = NOISE * (self.norms + np.abs(self.s).sum(axis=1))
        i = np.flatnonzero((self.violation == 0) & (worst > noise))
        if (self.atoms[i] != self.empty).all(axis=1).any():
            self.atoms = np.hstack([self.atoms, np.full((n, SLOTS), self.empty)])
            self.s = np.hstack([self.s, np.zeros((n, SLOTS))])
            smaller, self.inverse = self.inverse, np.zeros((n, k + SLOTS, k + SLOTS))
            self.inverse[:, :k, :k] = smaller
        self.slot[i] = np.argmax(self.atoms[i] == self.empty, axis=1)
        self.atoms[i, self.slot[i]] = j[i]
        self.sign[i], self.violation[i] = np.sign(correlation[i, j[i]]), violation[i, j[i]]
        return np.asarray(self.violation == 0)

    def step(self) -> None:
        """One pass of the loop in `bring_in`: the entering atom joins the support, or another atom leaves it."""
        each = np.arange(len(self.s))
        g = self.G[self.atoms[each, self.slot, None], self.atoms] * self.sign[:, None]
        u = (self.inverse @ g[:, :, None])[:, :, 0]
        h2 = 1 - np.einsum("ik,ik->i", g, u)  # ‖h‖²

        to_zero = np.divide(self.s, u, out=np.full(u.shape, np.inf), where=np.sign(self.s) * u > 0)
        first = to_zero.argmin(axis=1)
        to_first = to_zero[each, first]
        to_finish = np.divide(self.violation, h2, out=np.full(h2.shape, np.inf), where=h2 > DEPENDENT)
        step = np.minimum(to_finish, to_first)
        moves = (self.violation > 0) & np.isfinite(step)
        step[~moves] = 0
        joins, leaves = moves & (to_finish <= to_first), np.flatnonzero(moves & (to_finish > to_first))

        u[each, self.slot] = -self.sign
        self.s -= step[:, None] * u
        self.violation[leaves] = np.maximum(self.violation - step * h2, np.finfo(float).tiny)[leaves]
        self.violation[joins] = 0
        stuck = (self.violation > 0) & ~moves  # the Gram matrix is too coarse for these: take all else for noise
        self.violation[stuck], self.norms[stuck] = 0, np.inf

        # Joining and leaving both change the inverse by a matrix of rank one.
        weight = np.divide(1, h2, out=np.zeros(h2.shape), where=joins)
        gone = first[leaves]
        u[leaves] = self.inverse[leaves, gone]
        weight[leaves] = -1 / u[leaves, gone]
        self.inverse += np.einsum("ik,il->ikl", weight[:, None] * u, u)
        self.inverse[leaves, gone] = self.inverse[leaves, :, gone] = self.s[leaves, gone] = 0
        self.atoms[leaves, gone] = self.empty
