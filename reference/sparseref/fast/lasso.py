"""The weighted lasso on a Gram matrix, for many samples at once. Samples are rows here.

Short codes are grown atom by atom (fast/active_set.py), and long ones are guessed (fast/supports.py). A Gram matrix
holds half the digits of its atoms. So each code is checked at the end, and the few that cannot be vouched for are
reported, for the literal solver to redo. Derivation: derivations/11-feature-map.md.

In all three files the atoms A have unit length, G is AᵀA, and a sample z comes as its `products` zᵀA, its thresholds t,
which are half its penalties, and its norm ‖z‖.
"""

import numpy as np
from numpy.typing import NDArray

from sparseref.fast.active_set import grown_codes
from sparseref.fast.blocks import slices
from sparseref.fast.normal import eigenvalues_exceed
from sparseref.fast.supports import Guesser, corrected_codes, entries
from sparseref.lcc.interface.memory import BATCH, INVERSE_ENTRIES
from sparseref.plumbing.arrays import Labels, Matrix, Vector
from sparseref.solvers.omp import lengths

ACCURACY = 1e-10         # what a code must be shown to reach: a tenth of the 1e-9 that the steps promise
INDEPENDENT = 1e-4       # the least eigenvalue of the Gram matrix at which a guessed code can be vouched for
PASSES_PER_ATOM = 10     # growing a code takes fewer passes than this for each atom, unless rounding makes it cycle
TRIAL = 16               # so many samples show whether codes are long

# A guess costs as much as one pass of growing for every so many atoms, as measured. With no more samples than atoms,
# preparing to guess is most of that cost.
ATOMS_PER_PASS = 24
ATOMS_PER_PASS_WITH_FEW_SAMPLES = 6


class Lasso:
    """Minimises ‖z − As‖² + Σ_j penalty_j |s_j| for one A, and for n samples z that come in blocks."""

    def __init__(self, A: Matrix, n: int) -> None:
        d, m = A.shape
        self.lengths = lengths(A)
        unit = A / self.lengths
        self.G = unit.T @ unit
        largest_support = 1 + min(d, m)  # with an atom on its way in
        self.batch = int(np.clip(INVERSE_ENTRIES // largest_support**2, 1, BATCH))
        self.passes_per_guess = m // (ATOMS_PER_PASS if n > m else ATOMS_PER_PASS_WITH_FEW_SAMPLES)
        self.on_trial = m <= d  # only independent atoms can be guessed on, and the first block decides
        self.guesser: Guesser | None = None

    def try_out(self, products: Matrix, t: Matrix, norms: Vector) -> None:
        """Prepare to guess, if most of these codes take longer to grow than a guess would take."""
        _, growth = grown_codes(self.G, products, t, norms, self.passes_per_guess)
        unfinished = np.isnan(growth)
        if unfinished.mean() > 0.5 and eigenvalues_exceed(self.G, INDEPENDENT):
            self.guesser = Guesser(self.G, t, norms)
        self.on_trial = False

    def codes(self, products: Matrix, penalties: Matrix, norms: Vector) -> tuple[Matrix, Labels]:
        """From the rows zᵀA and each ‖z‖: the codes as rows, and the indices of those that are in doubt."""
        G = self.G
        products = products / self.lengths
        t = penalties / (2 * self.lengths)
        if self.on_trial:
            self.try_out(products[:TRIAL], t[:TRIAL], norms[:TRIAL])

        if self.guesser is None:
            S = np.zeros(t.shape)
            sure = np.zeros(len(t), dtype=bool)
        else:
            signs = self.guesser.signs(products, t, norms)
            S, correlation = corrected_codes(G, products, t, signs)
            growth = np.full(len(t), 1 / INDEPENDENT)  # no part of G has a smaller eigenvalue than G
            sure = vouched_for(S, G, correlation, t, norms, growth)

        left = np.flatnonzero(~sure)
        for batch in slices(len(left), self.batch):
            i = left[batch]
            S[i], growth = grown_codes(G, products[i], t[i], norms[i], PASSES_PER_ATOM * len(G) + 1)
            correlation = products[i] - S[i] @ G
            sure[i] = vouched_for(S[i], G, correlation, t[i], norms[i], growth)
        S /= self.lengths
        return S, np.flatnonzero(~sure)


def vouched_for(
    S: Matrix, G: Matrix, correlation: Matrix, t: Matrix, norms: Vector, growth: Vector
) -> NDArray[np.bool_]:
    """Which codes meet the optimality conditions, even allowing for what rounding may have done to them.

    `growth` is at least the norm of the inverse of the support's Gram matrix, as the trace of that inverse is.
    """
    i, j = entries(S)
    size = norms + np.bincount(i, np.abs(S[i, j]), len(S))  # ‖z‖ + ‖s‖₁, which bounds the terms of a correlation

    # On the support, each correlation must equal its threshold. A miss moves the code by up to `growth` times as much.
    miss = np.finfo(float).eps * size
    np.maximum.at(miss, i, np.abs(correlation[i, j] - np.sign(S[i, j]) * t[i, j]))
    accurate = growth * miss <= ACCURACY * size

    # Off it, none may exceed its threshold, even after what that miss may have moved. A zero atom cannot.
    violation = np.abs(correlation)
    violation -= (1 + ACCURACY) * t
    violation[i, j] = -np.inf
    violation[:, np.diag(G) == 0] = -np.inf
    complete = violation.max(axis=1) + (1 + np.sqrt(growth)) * miss <= 0
    return np.asarray(accurate & complete)
