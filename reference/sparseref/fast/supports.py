"""Lasso codes from a guess at their signs. Derivation: derivations/11-feature-map.md."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dposv

from sparseref.arrays import Matrix, Vector
from sparseref.fast.admm import rough_lasso
from sparseref.solvers.lasso import correlations
from sparseref.solvers.omp import lengths

ADMM_STEPS, CORRECTIONS = 30, 5


def guessed_codes(G: Matrix, lam: Vector, V: Matrix, products: Matrix, t: Matrix) -> Matrix:
    """Codes, as rows, on independent unit atoms with G = V diag(lam) Vᵀ. Most are exact; the caller must check.

    A support of k atoms costs one solve here, and k passes in the active-set method.
    """
    signs = np.sign(rough_lasso(lam, V, products, t, rho=2 * float(np.median(lam)), n_iter=ADMM_STEPS))
    S, rows = np.zeros(t.shape), np.arange(len(t))
    for _ in range(CORRECTIONS):
        S[rows] = 0
        for i in rows:
            I = np.flatnonzero(signs[i])
            if len(I):
                S[i, I] = dposv(G[I].take(I, axis=1).T, products[i, I] - signs[i, I] * t[i, I], overwrite_a=True)[1]
        correlation, old = products[rows] - S[rows] @ G, signs[rows]
        stays = np.where(old * S[rows] > 0, old, 0)
        enters = np.where(np.abs(correlation) > t[rows], np.sign(correlation), 0)
        signs[rows] = np.where(old == 0, enters, stays)
        rows = rows[(signs[rows] != old).any(axis=1)]
    return S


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
