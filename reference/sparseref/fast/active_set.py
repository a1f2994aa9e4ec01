"""The method of solvers/lasso.py on a Gram matrix, for a batch of samples that take their passes together.

The symbols are those of fast/lasso.py. Derivation: derivations/11-feature-map.md.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sparseref.plumbing.arrays import Labels, Matrix, Vector
from sparseref.solvers.lasso import NOISE, TIE

DEPENDENT = 1e-10  # a unit atom whose squared distance from the support's span is below this counts as inside it
SLOTS = 4          # how many slots are added when a support runs out of them
IDLE_SHARE = 0.25  # finished samples idle in the batch until they are this share of it, which is cheaper than a copy


def grown_codes(G: Matrix, products: Matrix, t: Matrix, norms: Vector, passes: int) -> tuple[Matrix, Vector]:
    """Codes by the active-set method, and the trace of each support's inverse Gram matrix: NaN if `passes` ran out."""
    batch = Batch(G, products, t, norms)
    S = np.zeros(batch.t.shape)
    growth = np.full(len(t), np.nan)
    for passes_left in reversed(range(passes)):
        finished = batch.choose()
        if finished.sum() >= IDLE_SHARE * len(finished) or passes_left == 0:
            rows = batch.rows[finished]
            S[rows[:, None], batch.atoms[finished]] = batch.s[finished]
            diagonals = np.einsum("ikk->ik", batch.inverse)
            growth[rows] = np.abs(diagonals[finished]).sum(axis=1)
            batch.keep(~finished)
        if len(batch.rows) == 0:
            break
        batch.step()
    return S[:, : batch.empty], growth


class Batch:
    """The samples still running. Each keeps its support in k slots, with the inverse of the support's Gram matrix."""

    def __init__(self, G: Matrix, products: Matrix, t: Matrix, norms: Vector) -> None:
        n = len(products)
        one_more_column = ((0, 0), (0, 1))
        self.empty = len(G)  # one more atom, which is zero, fills the unused slots
        self.G = np.pad(G, (0, 1))
        self.products = np.pad(products, one_more_column)
        self.t = np.pad(t, one_more_column)
        self.norms = norms.copy()
        self.rows = np.arange(n)  # where each sample stood at the start

        self.atoms = np.full((n, 1), self.empty)  # the atom in each slot
        self.s = np.zeros((n, 1))                 # and its coefficient
        self.inverse = np.zeros((n, 1, 1))        # zero in the row and column of an empty slot, and of an entering atom

        # The atom on its way in, if `violation` is positive: its slot, its sign, and what is left of its violation.
        self.slot = np.zeros(n, dtype=np.intp)
        self.sign = np.zeros(n)
        self.violation = np.zeros(n)

    def keep(self, rows: NDArray[np.bool_]) -> None:
        """Drop all other samples."""
        for name in ("rows", "products", "t", "norms", "atoms", "s", "inverse", "slot", "sign", "violation"):
            setattr(self, name, getattr(self, name)[rows])

    def correlations(self) -> Matrix:
        """Aᵀr = Aᵀz − Gs, as a row for each sample."""
        n, k = self.s.shape
        codes = csr_array((self.s.ravel(), self.atoms.ravel(), k * np.arange(n + 1)), shape=self.t.shape)
        explained = codes @ self.G
        return np.asarray(np.subtract(self.products, explained, out=explained))

    def add_slots(self) -> None:
        n, k = self.s.shape
        self.atoms = np.hstack([self.atoms, np.full((n, SLOTS), self.empty)])
        self.s = np.hstack([self.s, np.zeros((n, SLOTS))])
        larger = np.zeros((n, k + SLOTS, k + SLOTS))
        larger[:, :k, :k] = self.inverse
        self.inverse = larger

    def choose(self) -> NDArray[np.bool_]:
        """Let the worst violator enter, for each sample that has no atom on its way in. Says which have none left."""
        each = np.arange(len(self.s))
        correlation = self.correlations()
        violation = np.abs(correlation)
        violation -= self.t
        violation[each[:, None], self.atoms] = 0
        worst = violation.max(axis=1)
        first_of_worst = np.argmax(violation >= (1 - TIE) * worst[:, None], axis=1)

        noise = NOISE * (self.norms + np.abs(self.s).sum(axis=1))
        i = np.flatnonzero((self.violation == 0) & (worst > noise))
        j = first_of_worst[i]
        is_full = (self.atoms[i] != self.empty).all(axis=1)
        if is_full.any():
            self.add_slots()
        self.slot[i] = np.argmax(self.atoms[i] == self.empty, axis=1)
        self.atoms[i, self.slot[i]] = j
        self.sign[i] = np.sign(correlation[i, j])
        self.violation[i] = violation[i, j]
        return np.asarray(self.violation == 0)

    def step(self) -> None:
        """One pass of the loop in `bring_in`: the entering atom joins the support, or another atom leaves it."""
        each = np.arange(len(self.s))
        entering = self.atoms[each, self.slot]
        g = self.G[entering[:, None], self.atoms] * self.sign[:, None]
        u = (self.inverse @ g[:, :, None])[:, :, 0]
        h2 = 1 - np.einsum("ik,ik->i", g, u)  # ‖h‖²

        # The step τ ends where the violation is gone, or where the first coefficient reaches zero.
        to_zero = quotients(self.s, u, where=np.sign(self.s) * u > 0)
        first = to_zero.argmin(axis=1)
        to_first = to_zero[each, first]
        to_finish = quotients(self.violation, h2, where=h2 > DEPENDENT)
        tau = np.minimum(to_finish, to_first)
        moves = (self.violation > 0) & np.isfinite(tau)
        tau[~moves] = 0
        joins = moves & (to_finish <= to_first)
        leaves = np.flatnonzero(moves & (to_finish > to_first))

        u[each, self.slot] = -self.sign
        self.s -= tau[:, None] * u
        remaining = np.maximum(self.violation - tau * h2, np.finfo(float).tiny)  # positive, as the atom is not yet in
        self.violation[leaves] = remaining[leaves]
        self.violation[joins] = 0

        # Where no step is finite, the Gram matrix is too coarse. Such a sample ends: all its violations count as noise.
        stuck = (self.violation > 0) & ~moves
        self.violation[stuck] = 0
        self.norms[stuck] = np.inf
        self.change_supports(u, h2, joins, leaves, first[leaves])

    def change_supports(self, u: Matrix, h2: Vector, joins: NDArray[np.bool_], leaves: Labels, gone: Labels) -> None:
        """Joining and leaving both change the inverse by a matrix of rank one. `gone` are the slots that are left."""
        weight = np.divide(1, h2, out=np.zeros(h2.shape), where=joins)
        u[leaves] = self.inverse[leaves, gone]
        weight[leaves] = -1 / u[leaves, gone]
        self.inverse += np.einsum("ik,il->ikl", weight[:, None] * u, u)
        self.inverse[leaves, gone, :] = 0
        self.inverse[leaves, :, gone] = 0
        self.s[leaves, gone] = 0
        self.atoms[leaves, gone] = self.empty


def quotients(top: Matrix, bottom: Matrix, where: NDArray[np.bool_]) -> Matrix:
    """top / bottom where that is asked for, and infinity elsewhere."""
    return np.asarray(np.divide(top, bottom, out=np.full(bottom.shape, np.inf), where=where))
