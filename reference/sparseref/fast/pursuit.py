"""OMP for many samples at once, on the Gram matrix. Derivation: derivations/06-expanded-omp.md."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sparseref.fast.blocks import slices
from sparseref.plumbing.arrays import Labels, Matrix, in_float64
from sparseref.solvers import omp as literal
from sparseref.solvers.omp import OMP_STOP, lengths

CACHED_FLOATS = 2**21  # a block's rows of the Gram matrix are read T0 times, so they should stay in the CPU's cache
LARGEST_BLOCK = 1024   # so many samples already spread Python's overhead thin
CHUNK_FLOATS = 2**21   # the correlations with the atoms that come from one matrix product
ILL_CONDITIONED = 1e8  # ‖G_SS⁻¹‖ beyond which the Gram matrix has lost half the digits, and the literal OMP takes over
EPS_32 = float(np.finfo(np.float32).eps)

Singles = NDArray[np.float32]


class Atoms:
    """All that the pursuit asks about the unit atoms D, whose Gram matrix is G.

    Each question names the samples that it is about, since in fast/expanded.py each class sees other atoms.
    """

    def __init__(self, D: Matrix, G: Matrix) -> None:
        self.D = D
        self.G = G
        self.G_32 = G.astype(np.float32)

    def correlations(self, samples: Labels, Z: Matrix) -> Matrix:
        """Dᵀz for each column of Z, as rows."""
        return Z.T @ self.D

    def entries(self, samples: Labels, k: Labels, others: Labels) -> Matrix:
        """G[k[j], others[t, j]] for each t and each sample j."""
        return self.G.take(k * len(self.G) + others)

    def rows(self, samples: Labels, k: Labels) -> Matrix:
        """G[k[t, j]] for each t and each sample j."""
        return self.G[k]

    def write_rough_rows(self, samples: Labels, k: Labels, out: Singles) -> None:
        """Put G[k[j]] into out[j], in float32."""
        self.G_32.take(k, axis=0, out=out, mode="clip")  # "clip" writes without a buffer

    def literal_codes(self, samples: Labels, Z: Matrix, T: int) -> Matrix:
        """Codes that do not pass through G, for the few samples on which it is too ill-conditioned."""
        return literal.omp(self.D, Z, T)


def rough_pick(H: Singles, x: Matrix) -> tuple[Labels, NDArray[np.bool_]]:
    """For each sample, the atom with the largest |Dᵀr| = |Dᵀz − Σ_t x_t G[support_t]|, and whether that is in doubt.

    H holds Dᵀz and those rows of G in float32, which halves the traffic that bounds the speed. A pick is in doubt if
    that rounding could have changed the winner.
    """
    t, n = x.shape
    if t == 0:
        scores = H[0].copy()
    else:
        weights = np.ones((n, 1, t + 1), dtype=np.float32)
        weights[:, 0, 1:] = -x.T
        scores = (weights @ H.transpose(1, 0, 2))[:, 0]
    np.abs(scores, out=scores)

    each = np.arange(n)
    k = scores.argmax(axis=1)
    best = scores[each, k]
    scores[each, k] = 0
    second = scores[each, scores.argmax(axis=1)]  # numpy's `max` is slower than its `argmax`
    rounding = (t + 6) * EPS_32 * (1 + np.abs(x).sum(axis=0))  # of two such scores, as the derivation proves
    return k, best - second <= rounding


def exact_pick(DZ: Matrix, rows: Matrix, x: Matrix) -> Labels:
    """The same in float64, from the support's rows of G. Of tied atoms the first wins, as in the literal OMP."""
    scores = np.abs(DZ - np.einsum("tn,tnk->nk", x, rows))
    least = np.maximum(scores.max(axis=1, keepdims=True) - OMP_STOP, OMP_STOP)
    return np.asarray(np.argmax(scores >= least, axis=1))


def pursue_block(atoms: Atoms, samples: Labels, DZ: Matrix, H: Singles) -> tuple[Labels, Matrix]:
    """The picks and coefficients, both (T, n), of n unit samples. The coefficients are NaN where G cannot tell.

    DZ is (n, K), the correlations Dᵀz, and H is (T, n, K) work space.
    """
    T, n, _ = H.shape
    support = np.zeros((T, n), dtype=np.intp)
    x = np.zeros((T, n))
    h_S = np.zeros((T, n))       # the picks' correlations with the sample
    G_SS = np.zeros((T, T, n))   # their Gram matrix
    L_inv = np.zeros((T, T, n))  # the inverse of its Cholesky factor
    active = np.ones(n, dtype=bool)
    ill_conditioned = np.zeros(n, dtype=bool)

    H[0] = DZ
    for t in range(T):
        if t > 0:
            atoms.write_rough_rows(samples, support[t - 1], out=H[t])
        k, in_doubt = rough_pick(H[: t + 1], x[:t])
        again = np.flatnonzero(active & in_doubt)
        if len(again):
            k[again] = exact_pick(DZ[again], atoms.rows(samples[again], support[:t, again]), x[:t, again])

        support[t] = k
        h_S[t] = DZ[np.arange(n), k]
        g = atoms.entries(samples, k, support[:t])
        G_SS[t, :t] = g
        G_SS[:t, t] = g
        G_SS[t, t] = 1
        correlation = h_S[t] - np.einsum("tn,tn->n", g, x[:t])
        active &= np.abs(correlation) > OMP_STOP

        # The new atom is Σ_s p_s (atom s) plus an orthogonal part, whose squared length is the pivot.
        v = np.einsum("stn,tn->sn", L_inv[:t, :t], g)
        p = np.einsum("stn,sn->tn", L_inv[:t, :t], v)
        pivot = 1 - np.einsum("tn,tn->n", v, v)
        ill_conditioned |= active & (pivot * ILL_CONDITIONED <= 1 + np.einsum("tn,tn->n", p, p))
        active &= ~ill_conditioned
        if not active.any():
            break
        scale = 1 / np.sqrt(np.where(active, pivot, np.inf))  # zero for a sample that has stopped
        L_inv[t, :t] = -p * scale
        L_inv[t, t] = scale
        x += correlation * scale * L_inv[t]

    # One round of refinement restores the digits of Dᵀr = 0 that the explicit inverse lost.
    miss = h_S - np.einsum("stn,tn->sn", G_SS, x)
    x += np.einsum("stn,sn->tn", L_inv, np.einsum("stn,tn->sn", L_inv, miss))
    x[:, ill_conditioned] = np.nan
    return support, x


def pursue(atoms: Atoms, Z: Matrix, T: int) -> tuple[Labels, Matrix]:
    """The T picks and their coefficients, both (T, N), for the samples Z. A pick that was not made has a zero."""
    K = len(atoms.G)
    N = Z.shape[1]
    support = np.zeros((T, N), dtype=np.intp)
    x = np.zeros((T, N))
    if T == 0:
        return support, x

    # One product gives the correlations of a chunk of samples, and each block of the chunk is then pursued.
    floats_per_sample = T * (K + 4 * T)  # in H, and in two T x T matrices of twice the width
    block_size = int(np.clip(CACHED_FLOATS // floats_per_sample, 1, LARGEST_BLOCK))
    chunk_size = block_size * max(1, CHUNK_FLOATS // (block_size * K))
    H = np.empty((T, min(block_size, N), K), dtype=np.float32)
    length = lengths(Z)
    for chunk in slices(N, chunk_size):
        samples = np.arange(chunk.start, chunk.stop)
        DZ = atoms.correlations(samples, Z[:, chunk] / length[chunk])
        for block in slices(len(samples), block_size):
            j = samples[block]
            support[:, j], x[:, j] = pursue_block(atoms, j, DZ[block], H[:, : len(j)])
    x *= length

    failed = np.flatnonzero(np.isnan(x[0]))
    if len(failed):
        X = atoms.literal_codes(failed, Z[:, failed], T)
        support[:, failed] = np.argsort(X == 0, axis=0, kind="stable")[:T]  # the atoms in use come first
        x[:, failed] = np.take_along_axis(X, support[:, failed], axis=0)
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
    support, x = pursue(Atoms(unit, unit.T @ unit), Z, min(T0, *D.shape))
    return sparse_codes(support, x / length[support], D.shape[1])
