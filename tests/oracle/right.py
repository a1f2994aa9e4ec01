"""Right implementations that differ from the package's. The oracle may reject none of them."""

from functools import partial

import numpy as np
import scipy.linalg as la
import scipy.sparse.linalg

from oracle import ports
from sparseref.oracle.contract import STEPS


def last_of_ties(scores):
    return np.flatnonzero(scores >= scores.max() * (1 - 1e-13))[-1]


def rotation(d):
    return la.qr(np.random.default_rng(d).standard_normal((d, d)))[0]


def init_by_svd(K, d):
    U, sigma, _ = la.svd(K, lapack_driver="gesvd")  # the default driver does not always converge
    return U[:, :d] / np.sqrt(sigma[:d]) @ rotation(d)


def init_with_null_part(K, d):
    A = ports.mrc_init(K, d)
    values, V = la.eigh(K)
    null = V[:, np.abs(values) <= 1e-15 * values[-1]]
    return A + np.abs(A).max() * null.sum(axis=1, keepdims=True)


def init_by_lanczos(K, d):
    """K is scaled first: on tiny entries ARPACK stops too early, and the oracle rightly rejects its answer."""
    values, V = scipy.sparse.linalg.eigsh(K / K.max(), d, v0=np.cos(np.arange(len(K), dtype=K.dtype)))
    return V / np.sqrt(values * K.max())


def pivoted_cholesky(K):
    """A basis that is orthonormal under K, and uses only as many samples as K has rank."""
    factor, pivots, rank, _ = la.get_lapack_funcs("pstrf", (K,))(K, tol=100 * ports.eps(K) * K.max())
    W = np.zeros((len(K), rank), K.dtype)
    W[pivots[:rank] - 1] = la.inv(np.triu(factor[:rank, :rank]))
    return W


def by_normal_equations(K, A, D):
    return K @ A @ la.solve(A.T @ K @ K @ A, D)


def rotated_transform(**inputs):
    A, D = ports.mrc_transform(**inputs)
    return A @ rotation(len(D)), rotation(len(D)).T @ D


def by_lstsq(M, V):
    """V is scaled to a unit diagonal first. Otherwise the cutoff drops short rows, which the oracle rightly rejects."""
    root = ports.diagonal_roots(V)
    return la.lstsq(V / root / root[:, None], (M / root).T, cond=30 * ports.eps(V))[0].T / root


def off_least_norm(M, V):
    W = M @ la.pinvh(V)
    null = la.null_space(V, rcond=1e-15)
    return W + np.abs(W).max(axis=1, keepdims=True) * null.sum(axis=1)


def redrawing(function, codes):
    """Unused atoms come back as large numbers."""
    def step(**inputs):
        result = function(**inputs)
        (result[0] if isinstance(result, tuple) else result)[:, ~inputs[codes].any(axis=1)] = 1e30
        return result
    return step


def backwards(F, Z, P):
    return ports.exact(F[:, ::-1], Z, P[::-1])[::-1]


def halfway(F, Z, P):
    """Where codes tie, a point between two of them. In place of zeros it has dust, which costs next to nothing."""
    correlations = np.abs(F.T @ Z)
    dust = 1e-17 * correlations**2 / np.where(correlations > 0, correlations + P, 1)
    return (ports.exact(F, Z, P) + backwards(F, Z, P)) / 2 + dust


def ridge_by_svd(S, Y, lambda_r):
    U, sigma, Vt = la.svd(S - S.mean(axis=1, keepdims=True), full_matrices=False)
    keep = sigma > 100 * ports.eps(S) * la.norm(S)
    w = U[:, keep] * (sigma[keep] / (sigma[keep] ** 2 + lambda_r)) @ Vt[keep] @ (Y.T - Y.mean(axis=1))
    return w, (Y - w.T @ S).mean(axis=1)


def variant(steps, **options):
    return {step: partial(getattr(ports, step), **options) for step in steps}


PURSUITS = ("omp", "mrc_code", "mrc_residuals")
CODERS = ("lcc_code", "lcc_supervised_code")
FITS = ("mrc_dictionary", "lcc_basis", "ridge")

DOUBLE = {
    "plain": variant(STEPS),
    "Gram-form OMP": variant(PURSUITS, gram=True, solve=ports.by_cholesky),
    "OMP with the last tied atom": variant(PURSUITS, pick=last_of_ties, solve=ports.by_pinv),
    "OMP with a coarse threshold": variant(PURSUITS, stop=lambda z: 1e-6 * la.norm(z)),
    "OMP with a fine threshold": variant(PURSUITS, stop=lambda z: 1e-13 * la.norm(z)),
    "sparse codes": {"omp": lambda **inputs: scipy.sparse.csc_array(ports.omp(**inputs))},
    "residuals by subtraction": variant(["mrc_residuals"], subtract=True, gram=True, solve=ports.by_cholesky),
    "rotated A": {"mrc_init": init_by_svd, "mrc_transform": rotated_transform},
    "A with a part in the null space of K": {"mrc_init": init_with_null_part},
    "a coarse rank cutoff": variant(["mrc_transform"], basis=partial(ports.whitening, cutoff=1e-8)),
    "Lanczos": {"mrc_init": init_by_lanczos},
    "pivoted Cholesky": variant(["mrc_transform"], basis=pivoted_cholesky, coefficients=by_normal_equations),
    "FISTA": variant(CODERS, solver=ports.careful_fista),
    "codes between tied ones": variant(CODERS, solver=halfway),
    "lstsq": variant(FITS, divide=by_lstsq),
    "minimisers of larger norm": variant(FITS, divide=off_least_norm),
    "unused atoms kept": variant(["mrc_dictionary"], keep=True),
    "unused atoms redrawn": {"mrc_dictionary": redrawing(ports.mrc_dictionary, "X"),
                             "lcc_basis": redrawing(ports.lcc_basis, "S")},
    "ridge by SVD": {"ridge": ridge_by_svd},
}
SINGLE = {
    name: {step: ports.rounded(function) for step, function in DOUBLE[name].items()}
    for name in ("plain", "Gram-form OMP", "residuals by subtraction", "Lanczos", "pivoted Cholesky", "FISTA", "lstsq",
                 "ridge by SVD")
}
SINGLE["expanded distances"] = {
    step: ports.rounded(function) for step, function in variant(CODERS, distances=ports.expanded_distances).items()
}
RIGHT = {(name, "float64"): steps for name, steps in DOUBLE.items()} | {
    (name, "float32"): steps for name, steps in SINGLE.items()
}
