"""Lasso codes from a guess at their signs.

The symbols are those of fast/lasso.py. Derivation: derivations/11-feature-map.md.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array

from sparseref.fast.blocks import slices
from sparseref.plumbing.arrays import Labels, Matrix, Vector
from sparseref.solvers.lasso import correlations
from sparseref.solvers.omp import lengths

# These tune a guess, and not a solver: a code that fails its check is grown from zero.
ADMM_STEPS = 15
CORRECTIONS = 8
RHO_PER_THRESHOLD = 18  # ADMM's ρ should be near a threshold over a coefficient; this factor was found by trial
RHO_RANGE = (0.01, 3)   # and it should stay among the eigenvalues of G, whose mean is 1

SOLVED_ENTRIES = 2**18  # the most numbers in the systems that are solved together
DISTINCT = 1e-6         # a support is polished only if each unit atom is this far from the span of those before it
CLEAR_SIGN = 1e-9       # a coefficient below this share of the largest may have its sign from rounding


class Guesser:
    """Guesses the signs of codes on independent unit atoms, by a few steps of ADMM in float32.

    Unlike FISTA, ADMM stays quick on nearly parallel atoms, as each step solves with G + ρI.
    """

    def __init__(self, G: Matrix, t: Matrix, norms: Vector) -> None:
        """The thresholds t and the norms of some samples set the step size ρ."""
        rho = float(np.clip(RHO_PER_THRESHOLD * np.median(relative(t, norms)), *RHO_RANGE))
        identity = np.eye(len(G))
        self.reflection = (2 * rho * np.linalg.inv(G + rho * identity) - identity).astype(np.float32)

    def signs(self, products: Matrix, t: Matrix, norms: Vector) -> NDArray[np.int8]:
        """ADMM's variable v is scaled by ρ here, so that ρ occurs in the reflection alone."""
        upper = relative(t, norms)
        lower = -upper
        shift = relative(products, norms)
        shift += shift @ self.reflection
        v = shift / 2  # ρ(G + ρI)⁻¹Aᵀz, the code of ridge regression
        w = np.empty_like(v)
        for _ in range(ADMM_STEPS):  # v = shift + (v − 2 clip(v)) reflection, in place
            np.maximum(v, lower, out=w)
            np.minimum(w, upper, out=w)
            w *= -2
            w += v
            np.matmul(w, self.reflection, out=v)
            v += shift
        return beyond(v, upper)


def relative(M: Matrix, norms: Vector) -> NDArray[np.float32]:
    """Rows of products or thresholds, as if the samples had unit length. A threshold of 1 already keeps an atom out."""
    shares = M / np.where(norms > 0, norms, 1)[:, None]
    return np.minimum(shares, 1, out=shares).astype(np.float32)


def beyond(M: NDArray[Any], t: NDArray[Any]) -> NDArray[np.int8]:
    """The sign of each entry of M that is larger in size than its threshold, and else zero."""
    above = (M > t).view(np.int8)
    below = (M < -t).view(np.int8)
    return np.asarray(above - below)


def corrected_codes(G: Matrix, products: Matrix, t: Matrix, signs: NDArray[np.int8]) -> tuple[Matrix, Matrix]:
    """Codes from a guess at their signs, and their correlations Aᵀr. Most are exact; the caller must check.

    A support of k atoms costs a solve or two here, and k passes in the active-set method.
    """
    S = np.zeros(t.shape)
    correlation = np.zeros(t.shape)
    rows = np.arange(len(t))  # the samples whose signs still change
    for _ in range(CORRECTIONS):
        i, j = entries(signs)
        sign = signs[i, j]
        starts = np.searchsorted(i, np.arange(len(rows) + 1))  # where each sample's entries begin
        s = solved(G, j, starts, products[i, j] - sign * t[i, j])
        S[rows] = 0
        S[rows[i], j] = s
        latest = products - csr_array((s, j, starts), shape=t.shape) @ G
        correlation[rows] = latest

        corrected = beyond(latest, t)  # a violator enters
        corrected[i, j] = np.where(sign * s > 0, sign, 0)  # and an atom with the wrong sign leaves
        again = (corrected != signs).any(axis=1)
        if not again.any():
            break
        rows = rows[again]
        signs = corrected[again]
        products = products[again]
        t = t[again]
    return S, correlation


def entries(S: NDArray[Any]) -> tuple[Labels, Labels]:
    """The same as `np.nonzero(S)`, and several times faster."""
    return np.divmod(np.flatnonzero(S != 0), S.shape[1])


def solved(G: Matrix, atoms: Labels, starts: Labels, right: Vector) -> Vector:
    """The s with G_II s[part] = right[part] for each part between two starts, where I is atoms[part].

    Parts of one size k are solved together.
    """
    s = np.empty(len(atoms))
    sizes = np.diff(starts)
    for k in np.unique(sizes[sizes > 0]):
        first = starts[:-1][sizes == k]
        for some in slices(len(first), 1 + SOLVED_ENTRIES // k**2):
            parts = first[some, None] + np.arange(k)
            I = atoms[parts]
            G_II = G.take(I[:, :, None] * len(G) + I[:, None, :])
            s[parts] = np.linalg.solve(G_II, right[parts, None])[:, :, 0]
    return s


def polished(A: Matrix, z: Vector, penalty: Vector, guess: Vector) -> Vector | None:
    """The code with the guess's signs, from the atoms and not their Gram matrix, if it is the only optimal one."""
    I = np.flatnonzero(guess)
    if len(I) == 0 or len(I) > len(A):
        return None
    length = lengths(A)
    A = A / length
    t = penalty / (2 * length)
    signs = np.sign(guess[I])
    Q, R = np.linalg.qr(A[:, I])
    if np.abs(R.diagonal()).min() < DISTINCT:
        return None

    s = np.zeros(len(t))
    shrinkage = solve_triangular(R, signs * t[I], trans="T")
    s[I] = solve_triangular(R, Q.T @ z - shrinkage)

    correlation, rounding = correlations(A, z, s, t)
    slack = np.delete(t - np.abs(correlation) - rounding, I)
    keeps_signs = np.all(signs * s[I] > CLEAR_SIGN * np.abs(s).max())
    if keeps_signs and np.all(slack > 0):
        return s / length
    return None
