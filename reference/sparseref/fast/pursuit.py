"""OMP for many samples at once, on the Gram matrix. Derivation: derivations/06-expanded-omp.md."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sparseref.plumbing.arrays import Labels, Matrix, in_float64
from sparseref.solvers import omp as literal
from sparseref.solvers.omp import OMP_STOP, lengths

CACHED_FLOATS = 2**21  # a block's rows of the Gram matrix are read T0 times, so they should stay in the CPU's cache
CHUNK_FLOATS = 2**21   # the correlations with the atoms that come from one matrix product
ILL_CONDITIONED = 1e8  # ‖G_SS⁻¹‖ beyond which the Gram matrix has lost half the digits, and the literal OMP takes over
EPS_32 = float(np.finfo(np.float32).eps)

Singles = NDArray[np.float32]


def pick(G: Matrix, DZ: Matrix, H: Singles, support: Labels, x: Matrix, active: NDArray[np.bool_]) -> Labels:
    """For each sample, the atom with the largest |Dᵀr| = |Dᵀz − Σ_t x_t G[support_t]|; of tied ones the first.

    H holds Dᵀz and those rows of G in float32, which halves the traffic that bounds the speed. Where its rounding
    could change the winner, the sample is done again in float64. So the picks are those of float64.
    """
    t, n = x.shape
    samples = np.arange(n)
    weights = np.ones((n, 1, t + 1), dtype=np.float32)
    weights[:, 0, 1:] = -x.T
    rough = (weights @ H.transpose(1, 0, 2))[:, 0] if t else H[0].copy()
    np.abs(rough, out=rough)
    k: Labels = rough.argmax(axis=1)
    top = rough[samples, k]
    rough[samples, k] = 0
    second = rough[samples, rough.argmax(axis=1)]  # numpy's `max` is slower than its `argmax`
    rounding = (t + 4) * EPS_32 * (1 + np.abs(x).sum(axis=0))  # of two sums of t + 1 products
    doubt = np.flatnonzero(active & (top - second <= rounding))
    if len(doubt):
        exact = np.abs(DZ[doubt] - np.einsum("tn,tnk->nk", x[:, doubt], G[support[:, doubt]]))
        k[doubt] = np.argmax(exact >= np.maximum(exact.max(axis=1, keepdims=True) - OMP_STOP, OMP_STOP), axis=1)
    return k


def pursue_block(G: Matrix, G_32: Singles, DZ: Matrix, H: Singles) -> tuple[Labels, Matrix]:
    """The picks and coefficients, both (T, n), of n unit samples on unit atoms. NaN where G cannot tell.

    DZ is (n, K), the correlations Dᵀz, and H is (T, n, K) work space.
    """
    T, n, _ = H.shape
    support, x, b = np.zeros((T, n), dtype=np.intp), np.zeros((T, n)), np.zeros((T, n))
    G_SS, L_inv = np.zeros((2, T, T, n))  # the picks' Gram matrix, and the inverse of its Cholesky factor
    active, ill = np.ones(n, dtype=bool), np.zeros(n, dtype=bool)
    for t in range(T):
        if t:
            G_32.take(support[t - 1], axis=0, out=H[t], mode="clip")  # "clip" writes without a buffer
        else:
            H[0] = DZ
        support[t] = k = pick(G, DZ, H[: t + 1], support[:t], x[:t], active)
        b[t], g = DZ[np.arange(n), k], G.take(k * len(G) + support[:t])
        G_SS[t, :t], G_SS[:t, t], G_SS[t, t] = g, g, 1
        correlation = b[t] - np.einsum("tn,tn->n", g, x[:t])
        active &= np.abs(correlation) > OMP_STOP

        # The new atom is Σ_s p_s (atom s) plus an orthogonal part, whose squared length is the pivot.
        v = np.einsum("stn,tn->sn", L_inv[:t, :t], g)
        p = np.einsum("stn,sn->tn", L_inv[:t, :t], v)
        pivot = 1 - np.einsum("tn,tn->n", v, v)
        ill |= active & (pivot * ILL_CONDITIONED <= 1 + np.einsum("tn,tn->n", p, p))
        active &= ~ill
        if not active.any():
            break
        scale = 1 / np.sqrt(np.where(active, pivot, np.inf))  # zero for a sample that has stopped
        L_inv[t, :t], L_inv[t, t] = -p * scale, scale
        x += correlation * scale * L_inv[t]

    # One round of refinement restores the digits of Dᵀr = 0 that the explicit inverse lost.
    miss = b - np.einsum("stn,tn->sn", G_SS, x)
    x += np.einsum("stn,sn->tn", L_inv, np.einsum("stn,tn->sn", L_inv, miss))
    x[:, ill] = np.nan
    return support, x


def pursue(
    G: Matrix, G_32: Singles, D: Matrix, Z: Matrix, T: int, exact: Callable[[Matrix], Matrix]
) -> tuple[Labels, Matrix]:
    """Picks and coefficients, both (T, N), from the Gram matrix G and the correlations DᵀZ of unit atoms.

    G_32 is G in float32. `exact` codes the few samples for which G is too ill-conditioned.
    """
    K, N = len(G), Z.shape[1]
    support, x = np.zeros((T, N), dtype=np.intp), np.zeros((T, N))
    if T == 0:
        return support, x
    length = lengths(Z)
    size = int(np.clip(CACHED_FLOATS // (T * (K + 4 * T)), 1, 1024))
    H = np.empty((T, min(size, N), K), dtype=np.float32)
    chunk = size * max(1, CHUNK_FLOATS // (size * K))
    for start in range(0, N, size):
        if start % chunk == 0:
            DZ = (Z.T[start : start + chunk] / length[start : start + chunk, None]) @ D
        block, rows = slice(start, start + size), DZ[start % chunk :][:size]
        support[:, block], x[:, block] = pursue_block(G, G_32, rows, H[:, : len(rows)])
    x *= length
    ill = np.isnan(x[0])
    if ill.any():
        X = exact(Z[:, ill])
        support[:, ill] = np.argsort(X == 0, axis=0, kind="stable")[:T]
        x[:, ill] = np.take_along_axis(X, support[:, ill], axis=0)
    return support, x


def sparse_codes(support: Labels, x: Matrix, K: int) -> csr_array:
    """The (K, N) matrix with x[t, j] in row support[t, j] of column j."""
    t, samples = np.nonzero(x)
    return csr_array((x[t, samples], (support[t, samples], samples)), shape=(K, x.shape[1]))


@in_float64
def omp(D: Matrix, Z: Matrix, T0: int) -> csr_array:
    """The codes of `sparseref.steps.omp`."""
    length = lengths(D)
    unit = D / length
    G = unit.T @ unit
    support, x = pursue(G, G.astype(np.float32), unit, Z, min(T0, *D.shape), partial(literal.omp, unit, T0=T0))
    return sparse_codes(support, x / length[support], D.shape[1])
