"""The method of solvers/lasso.py on a Gram matrix, for a batch of samples in lockstep. Samples are rows here.

A Gram matrix holds half the digits of its atoms. So each code is checked at the end, and the few that cannot be
vouched for are reported, for the literal solver to redo. Derivation: derivations/11-feature-map.md.
"""

from functools import cached_property

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.linalg.blas import dger

from sparseref.arrays import Labels, Matrix, Vector
from sparseref.fast.supports import guessed_codes
from sparseref.solvers.lasso import NOISE, TIE
from sparseref.solvers.omp import lengths

ACCURACY = 1e-10  # what a code must be shown to reach: a tenth of the 1e-9 that the steps promise
DEPENDENT = 1e-10  # a unit atom whose squared distance from the support's span is below this counts as inside it
SLOTS = 4  # how many slots are added when a support runs out of them
LARGE = 32  # beyond so many atoms in a support, it is cheaper to guess the support than to grow it
INDEPENDENT = 1e-4  # the least eigenvalue of the Gram matrix at which a guessed code can be vouched for
ONE_MORE = ((0, 0), (0, 1))


class UnitAtoms:
    """The Gram matrix of the atoms at unit length. One more atom, which is zero, fills a support's unused slots."""

    def __init__(self, A: Matrix) -> None:
        padded = np.pad(A, ONE_MORE)
        self.lengths = lengths(padded)
        self.G = (padded / self.lengths).T @ (padded / self.lengths)

    @cached_property
    def spectrum(self) -> tuple[Vector, Matrix]:
        return np.linalg.eigh(self.G[:-1, :-1])


def batched_lasso(atoms: UnitAtoms, products: Matrix, penalties: Matrix, norms: Vector) -> tuple[Matrix, Labels]:
    """Minimise ‖z − As‖² + Σ_j penalty_j |s_j| for each row, given the rows zᵀA, and each ‖z‖.

    Returns the codes as rows, and the indices of those that are in doubt.
    """
    (n, m), G = products.shape, atoms.G
    products = np.pad(products, ONE_MORE) / atoms.lengths
    t = np.pad(penalties, ONE_MORE) / (2 * atoms.lengths)

    batch, may_guess = Batch(G, products, t, norms), True
    S, growth = np.zeros((n, m + 1)), np.zeros(n)
    for _ in range(10 * m + 1):  # a sample that is still running after this is cycling, and keeps a code of zero
        finished = batch.choose()
        if 4 * finished.sum() >= len(finished):  # until then they idle, which is cheaper than copying the others
            rows = batch.rows[finished]
            S[rows[:, None], batch.atoms[finished]] = batch.s[finished]
            growth[rows] = np.abs(np.einsum("ikk->ik", batch.inverse)[finished]).sum(axis=1)
            batch.keep(~finished)
        if may_guess and batch.s.shape[1] > LARGE and atoms.spectrum[0][0] > INDEPENDENT:
            rows, may_guess = batch.rows, False
            S[rows, :m] = guessed_codes(G[:m, :m], *atoms.spectrum, products[rows, :m], t[rows, :m])
            growth[rows] = 1 / atoms.spectrum[0][0]  # no part of G has a smaller eigenvalue than G
            batch.keep(~vouched_for(S[rows], G, products[rows], t[rows], norms[rows], growth[rows]))
            S[batch.rows] = 0
        if len(batch.rows) == 0:
            break
        batch.step()
    return (S / atoms.lengths)[:, :m], np.flatnonzero(~vouched_for(S, G, products, t, norms, growth))


def vouched_for(S: Matrix, G: Matrix, products: Matrix, t: Matrix, norms: Vector, growth: Vector) -> NDArray[np.bool_]:
    """Which codes meet the optimality conditions, even allowing for what rounding may have done to them.

    `growth` is at least the norm of the inverse of the support's Gram matrix, as the trace of that inverse is.
    """
    correlation = products - S @ G
    size = norms + np.abs(S).sum(axis=1)
    i, j = np.nonzero(S != 0)
    miss = np.finfo(float).eps * size
    np.maximum.at(miss, i, np.abs(correlation[i, j] - np.sign(S[i, j]) * t[i, j]))
    violation = np.abs(correlation) - (1 + ACCURACY) * t
    violation[i, j] = violation[:, np.diag(G) == 0] = -np.inf
    return np.asarray((growth * miss <= ACCURACY * size) & (violation.max(axis=1) + (1 + np.sqrt(growth)) * miss <= 0))


class Batch:
    """The samples still running. Each keeps its support in k slots, with the inverse of the support's Gram matrix."""

    def __init__(self, G: Matrix, products: Matrix, t: Matrix, norms: Vector) -> None:
        n = len(products)
        self.G, self.empty = G, len(G) - 1
        self.rows, self.products, self.t, self.norms = np.arange(n), products, t, norms.copy()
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
        codes = scipy.sparse.csr_array((self.s.ravel(), self.atoms.ravel(), k * np.arange(n + 1)), self.t.shape)
        correlation = codes @ self.G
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
        add_outer_products(self.inverse, weight, u)
        self.inverse[leaves, gone] = self.inverse[leaves, :, gone] = self.s[leaves, gone] = 0
        self.atoms[leaves, gone] = self.empty


def add_outer_products(M: Matrix, weight: Vector, u: Matrix) -> None:
    """M[i] += weight[i] u[i] u[i]ᵀ in place, for a C-contiguous M."""
    if u.shape[1] <= 32:
        M += np.einsum("ik,il->ikl", weight[:, None] * u, u)
    else:  # now a call to BLAS for each sample costs less than the temporary array
        for i in np.flatnonzero(weight):
            dger(weight[i], u[i], u[i], a=M[i].T, overwrite_a=True)
