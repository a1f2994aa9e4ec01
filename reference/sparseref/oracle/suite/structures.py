"""Seeded data of a chosen structure, and each step's arguments from it. No BLAS is called, so none can change a bit."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import RandomState
from scipy.fft import dct

from sparseref.oracle.certificates.tolerance import lengths, nonzero
from sparseref.oracle.contract import Values
from sparseref.plumbing.arrays import Labels, Matrix, Vector

Structure = Callable[[RandomState, int, int], Matrix]


def product(A: Matrix, B: Matrix) -> Matrix:
    return np.asarray(np.einsum("ij,jk->ik", A, B))


def rotation(rng: RandomState, n: int) -> Callable[[Matrix], Matrix]:
    """A random orthogonal map of columns."""
    signs = rng.choice([-1, 1], (3, n, 1))

    def rotate(M: Matrix) -> Matrix:
        for flip in signs:
            M = dct(flip * M, axis=0, norm="ortho")
        return M
    return rotate


def spread(rng: RandomState, n: int, ratio: float) -> Vector:
    """Factors from 1 down to 1 / ratio, in no order."""
    return rng.permutation(np.geomspace(1, 1 / ratio, n))


def uneven_classes(rng: RandomState, C: int, n: int) -> Labels:
    """Each class is half the size of the one before it, and the last has one member."""
    shares = 0.5 ** np.arange(C - 1)
    return rng.permutation(np.concatenate([np.arange(C), rng.choice(C - 1, n - C, p=shares / shares.sum())]))


def gaussian(rng: RandomState, d: int, n: int) -> Matrix:
    return rng.standard_normal((d, n)) / math.sqrt(d)


def coherent(rng: RandomState, d: int, n: int, closest: float = 0.03) -> Matrix:
    """Bundles around six directions, the tightest at an angle of about `closest`."""
    bundle = rng.randint(6, size=n)
    return np.asarray(gaussian(rng, d, 6)[:, bundle] + gaussian(rng, d, n) * np.geomspace(0.5, closest, 6)[bundle])


def decaying(rng: RandomState, d: int, n: int, ratio: float = 30) -> Matrix:
    """Singular values that fall evenly, on a logarithmic scale, by `ratio`."""
    M = rotation(rng, d)(gaussian(rng, d, n) * np.geomspace(1, 1 / ratio, d)[:, None])
    return np.asarray(M / lengths(M).mean())


def non_negative(rng: RandomState, d: int, n: int) -> Matrix:
    """Half the entries are zero, and a few are large."""
    return np.maximum(gaussian(rng, d, n), 0) * rng.exponential(size=(d, n)) + 0.3 * np.eye(d, 1)


def far(rng: RandomState, d: int, n: int, distance: float = 10) -> Matrix:
    return gaussian(rng, d, n) + distance * np.abs(gaussian(rng, d, 1))


def scaled(rng: RandomState, d: int, n: int, rows: float = 30, columns: float = 30) -> Matrix:
    return gaussian(rng, d, n) * spread(rng, d, rows)[:, None] * spread(rng, n, columns) * math.sqrt(columns)


def repeating(rng: RandomState, d: int, n: int) -> Matrix:
    """Small whole numbers. Rows repeat, and so do columns: a few of them many times."""
    M = rng.randint(-3, 4, (d, n)) / math.sqrt(4 * d)
    M[-3:] = M[0]
    originals = rng.geometric(0.2, n // 3) % n
    copies = rng.permutation(n)[:n // 3]
    M[:, copies] = M[:, originals]
    return np.asarray(M)


def twins(M: Matrix) -> Labels:
    """A number for each column, which equal columns share."""
    return np.unique(M, axis=1, return_inverse=True)[1].ravel()


def pursuit(rng: RandomState, data: Structure, d: int, K: int, T0: int, N: int = 32, C: int = 4) -> Values:
    D, Z = np.hsplit(data(rng, d, K + N), [K])
    return {"D": D, "Z": Z, "T0": T0, "lam": 0.2 * np.median(lengths(Z)) * np.median(lengths(D)),
            "labels": uneven_classes(rng, C, N), "atom_labels": uneven_classes(rng, C, K)}


def nearly_exact(rng: RandomState, d: int, K: int, T0: int) -> Values:
    """Each sample is a few atoms of its class, whose parts fall from 1 to 1e-5, and a trace of noise."""
    values = pursuit(rng, gaussian, d, K, T0)
    for z, c in zip(values["Z"].T, values["labels"], strict=True):
        own = rng.permutation(np.flatnonzero(values["atom_labels"] == c))[:T0]
        z[:] = 1e-5 * z + (values["D"][:, own] * np.geomspace(1, 1e-5, T0)[:len(own)]).sum(axis=1)
    return values


def rare(rng: RandomState, m: int, n: int) -> Matrix:
    """Codes that are almost empty: a few atoms are busy, many serve one or two samples, and some none."""
    return rng.standard_normal((m, n)) * (rng.random_sample((m, n)) < 0.3 * spread(rng, m, n)[:, None])


def local(rng: RandomState, m: int, n: int) -> Matrix:
    """Codes that interpolate on a line, so that neighbours overlap and each sums to 1."""
    S = np.maximum(0, 1 - np.abs(np.arange(m)[:, None] - rng.uniform(0, m - 1, n)) / 2.5)
    return np.asarray(S / S.sum(axis=0))


def one_short_atom(rng: RandomState, m: int, n: int) -> Matrix:
    """The codes of a dictionary whose first atom is 200,000 times shorter than the rest."""
    return gaussian(rng, m, n) * np.where(np.arange(m) == 0, 2e5, 1)[:, None]


def fit(rng: RandomState, codes: Structure, m: int, n: int, offset: float = 0, **weights: float) -> Values:
    """Samples and targets of which every atom explains a part, however small its codes are."""
    S = codes(rng, m, n) * math.sqrt(m) / 2
    unit = nonzero(lengths(S.T)) / math.sqrt(n / m)
    B = gaussian(rng, 12, m) / unit
    w = gaussian(rng, 3, m) / unit
    X = product(B + 0.5 * gaussian(rng, 12, m) / unit, S) + gaussian(rng, 12, n)[:, twins(S)] + offset
    Y = product(w, S) + gaussian(rng, 3, n) + offset
    return {"X": X, "Y": Y * [[1], [1e-3], [1e3]], "S": S, "B": B, "lambda_c": 0.1, "nu": 0, "lambda_r": 0.1} | weights


def dictionary(rng: RandomState, codes: Structure, m: int, n: int, offset: float = 0, **weights: float) -> Values:
    values = fit(rng, codes, m, n, offset)
    return {"Z": values["X"], "D": values["B"], "X": values["S"],
            "labels": uneven_classes(rng, 4, n), "atom_labels": uneven_classes(rng, 4, m)}


def lasso(
    rng: RandomState, data: Structure, d: int, m: int, lambda_c: float, lambda_w: float = 1, n: int = 24
) -> Values:
    B, X = np.hsplit(data(rng, d, m + n), [m])
    return {"B": B, "X": X, "w": gaussian(rng, 3, m).T[twins(B)], "Y": gaussian(rng, 3, n),
            "lambda_c": lambda_c, "lambda_w": lambda_w}


def near_and_far(rng: RandomState, d: int, m: int, lambda_c: float) -> Values:
    """Samples from a thousandth of an atom's length away from it to thirty lengths."""
    values = lasso(rng, gaussian, d, m, lambda_c, n=32)
    return values | {"X": values["B"][:, :32] + values["X"] * np.geomspace(1e-3, 30, 32)}


def slow(N: int) -> Vector:
    return np.asarray(np.arange(1, N + 1) ** -0.3)


def fast(N: int, ratio: float = 1e7) -> Vector:
    """The 24th eigenvalue is `ratio` times smaller than the first. The rest stay clear of a sensible rank cutoff."""
    return np.concatenate([np.geomspace(1, 1 / ratio, 24), np.geomspace(0.7, 0.2, N - 24) / ratio])


def clustered(N: int) -> Vector:
    """Groups of five that agree to three digits."""
    return np.asarray(0.7 ** (np.arange(N) // 5) * (1 - 2e-4 * (np.arange(N) % 5)) + 0.01 * slow(N))


def spiked(N: int) -> Vector:
    """As of data far from the origin."""
    return np.asarray(slow(N) + 300 * (np.arange(N) == 0))


def feasible(K: Matrix, A: Matrix) -> Matrix:
    """The columns of A made orthonormal under K, by Gram-Schmidt."""
    KA = product(K, A)
    A = A.copy()
    for k in range(A.shape[1]):
        overlap = product(KA[:, :k].T, A[:, [k]])
        for M in (A, KA):
            M[:, [k]] -= product(M[:, :k], overlap)
        size = math.sqrt(np.sum(A[:, k] * KA[:, k]))
        A[:, k] /= size
        KA[:, k] /= size
    return A


def a_step(rng: RandomState, K: Matrix, A: Matrix) -> Values:
    """The arguments of both eigen-steps, with codes that fit the samples in part."""
    N, d = A.shape
    D = gaussian(rng, d, 40)
    X = product(D.T, product(A.T, K)) * (rng.random_sample((40, N)) < 0.15) * math.sqrt(d) / 4
    return {"K": K, "d": d, "A": A, "D": D, "X": X,
            "labels": uneven_classes(rng, 4, N), "atom_labels": uneven_classes(rng, 4, 40)}


def linear(rng: RandomState, data: Structure, features: int, d: int) -> Values:
    """The linear kernel of 150 samples."""
    Y = data(rng, features, 150)
    K = product(Y.T, Y)
    return a_step(rng, K, feasible(K, product(Y.T, gaussian(rng, features, d))))


def spectral(rng: RandomState, spectrum: Callable[[int], Vector], N: int, d: int) -> Values:
    """A kernel with these eigenvalues, and a feasible A among its leading 2d directions."""
    values = spectrum(N)
    rotate = rotation(rng, N)
    K = rotate(rotate(np.diag(values)).T)
    U = np.pad(rotation(rng, 2 * d)(np.eye(2 * d, d)), ((0, N - 2 * d), (0, 0)))
    return a_step(rng, (K + K.T) / 2, rotate(U / np.sqrt(values)[:, None]))
