"""The arguments of the listed cases, at any size. They are well-conditioned, so that float32 can decide them too."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import RandomState

from sparseref.oracle.contract import STEPS, Values
from sparseref.plumbing.arrays import Labels, Matrix

MANY_ATOMS = 64  # more than a port's fixed buffer for one code is likely to hold


def columns(rng: RandomState, d: int, n: int) -> Matrix:
    """Of uneven lengths near 1."""
    return rng.standard_normal((d, n)) * rng.uniform(0.7, 1.4, n) / math.sqrt(d)


def classes(rng: RandomState, C: int, n: int) -> Labels:
    """Unsorted, and the highest classes are sure to occur."""
    return rng.permutation(C - 1 - np.arange(n) % C)


def mixtures(rng: RandomState, atoms: Matrix, n: int) -> Matrix:
    """Noise plus an atom. The last atoms and the last coordinate have a large part, so that losing them shows."""
    d, K = atoms.shape
    j = np.arange(n)
    from_the_end = (-1 - j // 2) % K
    chosen = np.where(j % 2, rng.randint(K, size=n), from_the_end)
    samples = atoms[:, chosen] + 0.6 * columns(rng, d, n)
    samples[-1] += rng.choice([-0.3, 0.3], n)
    return samples


def sparse_codes(rng: RandomState, K: int, n: int) -> Matrix:
    """Three atoms a sample, so that all are used. The last sample's code is large, so that losing it shows."""
    X = np.zeros((K, n))
    j = np.arange(n)
    for _ in range(2):
        X[rng.randint(K, size=n), j] = 0.4 * rng.standard_normal(n)
    X[(j - n) % K, j] = rng.uniform(1, 2, n) * rng.choice([-1, 1], n)
    X[:, -1] *= 1 + np.sqrt(n / K) / 2
    return X


def pursuit(rng: RandomState, d: int, K: int, N: int, T0: int = 3, C: int = 2) -> Values:
    D = columns(rng, d, K)
    return {"D": D, "Z": mixtures(rng, D, N), "T0": T0, "lam": rng.uniform(0.2, 0.4),
            "labels": classes(rng, C, N), "atom_labels": classes(rng, C, K)}


def dictionary(rng: RandomState, **sizes: int) -> Values:
    return pursuit(rng, **sizes) | {"X": sparse_codes(rng, sizes["K"], sizes["N"])}


def eigen(rng: RandomState, N: int, d: int, K: int = 2, C: int = 2) -> Values:
    """A kernel of full rank with 2d + 3 leading directions, a feasible A, and codes that fit the samples in part."""
    Y = rng.standard_normal((2 * d + 3, N)) * np.linspace(1, 0.4, 2 * d + 3)[:, None]
    Y[:, -1] *= 1 + np.sqrt(N / d) / 8
    kernel = Y.T @ Y / N
    kernel[np.diag_indices(N)] += np.linspace(0.01, 0.03, N)  # thousands of equal eigenvalues can defeat LAPACK
    M = Y.T @ (np.eye(len(Y), d) + 0.3 * columns(rng, len(Y), d))
    A = np.linalg.solve(np.linalg.cholesky(M.T @ kernel @ M), M.T).T
    Z = A.T @ kernel
    D = columns(rng, d, K)
    X = (sparse_codes(rng, K, N) != 0) * (D.T @ Z) * min(np.sqrt(d) / 2, 3)
    return {"K": kernel, "d": d, "A": A, "D": D, "X": X,
            "labels": classes(rng, C, N), "atom_labels": classes(rng, C, K)}


def lcc(rng: RandomState, m: int, n: int, d: int = 1, q: int = 1) -> Values:
    """Where the atoms are many and independent, λc is small, so that most of them take part in a code."""
    B = columns(rng, d, m)
    w = columns(rng, q, m).T
    weights = {name: rng.uniform(0.1, 0.3) for name in ("lambda_c", "lambda_w", "lambda_r", "nu")}
    if m > MANY_ATOMS and m < d:
        weights["lambda_c"] /= 100
    return {"B": B, "w": w, "X": mixtures(rng, B, n), "Y": 0.5 + mixtures(rng, w.T, n), "S": sparse_codes(rng, m, n),
            **weights}


def drawer(step: str) -> Callable[..., Values]:
    arguments = STEPS[step][0]
    if "K" in arguments:
        return eigen
    if step == "mrc_dictionary":
        return dictionary
    return pursuit if "T0" in arguments else lcc
