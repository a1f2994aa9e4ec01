"""Lasso codes from a guess at their signs. Derivation: derivations/11-feature-map.md."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array

from sparseref.plumbing.arrays import Labels, Matrix, Vector
from sparseref.solvers.lasso import correlations
from sparseref.solvers.omp import lengths

ADMM_STEPS, CORRECTIONS = 15, 8  # both end a guess, not a solver: a code that fails its check is grown from zero
SOLVED_ENTRIES = 2**18  # the most numbers in the systems that are solved together


class Guesser:
    """Guesses the signs of codes on independent unit atoms, by a few steps of ADMM in float32.

    Unlike FISTA, ADMM stays quick on nearly parallel atoms, as each step solves with G + ρI.
    """

    def __init__(self, G: Matrix, t: Matrix, norms: Vector) -> None:
        """The thresholds t and the norms of some samples set the step size ρ."""
        rho = float(np.clip(18 * np.median(relative(t, norms)), 0.01, 3))  # near a threshold over a coefficient
        identity = np.eye(len(G))
        self.reflection = (2 * rho * np.linalg.inv(G + rho * identity) - identity).astype(np.float32)

    def signs(self, products: Matrix, t: Matrix, norms: Vector) -> NDArray[np.int8]:
        upper, ridge = relative(t, norms), relative(products, norms)  # with v scaled by ρ, only the matrix holds ρ
        lower, w = -upper, np.empty_like(upper)
        ridge += ridge @ self.reflection
        v = ridge / 2  # ρ(G + ρI)⁻¹Aᵀz, the code of ridge regression
        for _ in range(ADMM_STEPS):  # v = ridge + (v − 2 clip(v)) reflection, in place
            np.minimum(np.maximum(v, lower, out=w), upper, out=w)
            w *= -2
            w += v
            np.matmul(w, self.reflection, out=v)
            v += ridge
        return beyond(v, upper)


def relative(M: Matrix, norms: Vector) -> NDArray[np.float32]:
    """Rows of products or thresholds, as if the samples had unit length. A threshold of 1 already keeps an atom out."""
    shares = M / np.where(norms > 0, norms, 1)[:, None]
    return np.minimum(shares, 1, out=shares).astype(np.float32)


def beyond(M: NDArray[Any], t: NDArray[Any]) -> NDArray[np.int8]:
    """The sign of each entry of M that is larger in size than its threshold, and else zero."""
    return np.asarray((M > t).view(np.int8) - (M < -t).view(np.int8))


def corrected_codes(G: Matrix, products: Matrix, t: Matrix, signs: NDArray[np.int8]) -> tuple[Matrix, Matrix]:
    """Codes from a guess at their signs, and their correlations Aᵀr. Most are exact; the caller must check.

    A support of k atoms costs a solve or two here, and k passes in the active-set method.
    """
    S, correlation, rows = np.zeros(t.shape), np.zeros(t.shape), np.arange(len(t))
    for _ in range(CORRECTIONS):
        i, j = entries(signs)
        sign, starts = signs[i, j], np.searchsorted(i, np.arange(len(rows) + 1))
        s = solved(G, j, starts, products[i, j] - sign * t[i, j])
        correlation[rows] = c = products - csr_array((s, j, starts), t.shape) @ G
        S[rows], S[rows[i], j] = 0, s

        corrected = beyond(c, t)  # a violator enters
        corrected[i, j] = np.where(sign * s > 0, sign, 0)  # and an atom with the wrong sign leaves
        again = (corrected != signs).any(axis=1)
        if not again.any():
            break
        rows, signs, products, t = rows[again], corrected[again], products[again], t[again]
    return S, correlation


def entries(S: NDArray[Any]) -> tuple[Labels, Labels]:
    """`np.nonzero(S)`, which is several times slower."""
    return np.divmod(np.flatnonzero(S != 0), S.shape[1])


def solved(G: Matrix, atoms: Labels, starts: Labels, right: Vector) -> Vector:
    """The s with G_II s[part] = right[part] for each part between two starts, where I is atoms[part]."""
    s, sizes = np.empty(len(atoms)), np.diff(starts)
    for k in np.unique(sizes[sizes > 0]):
        first, most = starts[:-1][sizes == k, None], 1 + SOLVED_ENTRIES // k**2
        for i in range(0, len(first), most):
            parts = first[i : i + most] + np.arange(k)
            I = atoms[parts]
            s[parts] = np.linalg.solve(G.take(I[:, :, None] * len(G) + I[:, None, :]), right[parts, None])[:, :, 0]
    return s


def polished(A: Matrix, z: Vector, penalty: Vector, guess: Vector) -> Vector | None:
    """The code with the guess's signs, from the atoms and not their Gram matrix, if it is the only optimal one."""
    I, length = np.flatnonzero(guess), lengths(A)
    if not 0 < len(I) <= len(A):
        return None
    A, t, signs = A / length, penalty / (2 * length), np.sign(guess[I])
    Q, R = np.linalg.qr(A[:, I])
    if np.abs(R.diagonal()).min() < 1e-6:
        return None
    s = np.zeros(len(t))
    s[I] = solve_triangular(R, Q.T @ z - solve_triangular(R, signs * t[I], trans="T"))
    correlation, rounding = correlations(A, z, s, t)
    slack = np.delete(t - np.abs(correlation) - rounding, I)
    return s / length if np.all(signs * s[I] > 1e-9 * np.abs(s).max()) and np.all(slack > 0) else None
