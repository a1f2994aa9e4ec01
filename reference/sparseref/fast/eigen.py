"""The dominant eigenvectors of a kernel matrix, from products K @ M alone.

scipy's `eigsh` multiplies one vector at a time, which is limited by the speed of memory, and it can miss copies of a
repeated eigenvalue. Blocks of vectors are faster, and show when copies may be missing.
"""

import numpy as np
from numpy.linalg import eigh, norm, qr

from sparseref.fast.kernels import noted
from sparseref.kernels import RANK_CUTOFF
from sparseref.plumbing.arrays import Gram, Matrix, Vector
from sparseref.solvers.omp import lengths

BLOCKS = 6  # the search space restarts at this many blocks, and a K no larger than that is solved whole
NARROW = 32  # the width of the first search: narrower blocks need fewer columns in all, but each column costs more
REPEATED = 1e-9  # eigenvalues that differ by less than this share of the largest may be copies of one


def orthonormal(M: Matrix, rounds: int = 2) -> Matrix:
    """Orthonormal columns, as many as M has, whose span holds M's.

    Two rounds through the Gram matrix are as exact as `qr`, and several times faster. One leaves errors up to 1e-4.
    """
    Q = M / lengths(M)
    for _ in range(rounds):
        lam, V = eigh(Q.T @ Q)
        if lam[0] <= RANK_CUTOFF * lam[-1]:
            return qr(M)[0]
        Q = Q @ (V / np.sqrt(lam))
    return Q


def extension(Q: Matrix, M: Matrix, known: int = 0) -> Matrix:
    """Orthonormal columns for what M adds to the span of Q. But for rounding, M is orthogonal to the first `known`."""
    M = M / lengths(M)
    for basis, least in (Q[:, known:], RANK_CUTOFF), (Q, 0.25):  # the second round removes rounding, now magnified
        M = M - ((M.T @ basis) @ basis.T).T  # for a narrow M, BLAS is quicker with the transposes
        lam, V = eigh(M.T @ M)
        M = M @ (V[:, lam > least] / np.sqrt(lam[lam > least]))
    return M


def ritz_pairs(Q: Matrix, KQ: Matrix) -> tuple[Vector, Matrix]:
    """The eigenvalues of K within the span of Q, largest first, and the eigenvectors in Q's coordinates."""
    lam, S = eigh(Q.T @ KQ)
    return lam[::-1], S[:, ::-1].copy()


def sketch(K: Gram, size: int) -> Matrix:
    """Orthonormal columns that lean toward K's dominant eigenvectors. The seed is fixed, so steps are repeatable."""
    return orthonormal(K @ np.random.default_rng(0).standard_normal((K.shape[0], min(size, K.shape[0]))))


def narrow_search(K: Gram, d: int, size: int, tolerance: float) -> tuple[Matrix, Matrix]:
    """`size` orthonormal columns Q that nearly hold K's first d eigenvectors, and KQ, by block Lanczos. A warm start.

    It finds at most NARROW copies of an eigenvalue, so it gives nothing if it finds that many, or if K's rank is low.
    """
    N, most = K.shape[0], BLOCKS * size // NARROW * NARROW
    Q, KQ, T = np.empty((N, most), order="F"), np.empty((N, most), order="F"), np.zeros((most, most))
    block, look = sketch(K, NARROW), 3 * size
    for end in range(NARROW, most + 1, NARROW):
        last, band = slice(end - NARROW, end), max(0, end - 2 * NARROW)  # K maps a block into itself and its neighbours
        Q[:, last], KQ[:, last] = block, K @ block
        T[last, band:end] = KQ[:, last].T @ Q[:, band:end]  # the lower triangle of QᵀKQ, which is all that `eigh` reads
        block = extension(Q[:, :end], KQ[:, last], band)
        if block.shape[1] < NARROW:
            break
        if end >= min(look, most):
            lam, S = eigh(T[:end, :end])
            lam, S = lam[-size:], S[:, -size:]
            residual = norm(block.T @ KQ[:, last] @ S[last, -d:], axis=0).max()  # K leaves Q only from its last block
            if np.min(lam[NARROW - 1 :] - lam[: 1 - NARROW]) < REPEATED * lam[-1]:
                break
            if end == most or residual <= tolerance * lam[-1]:
                return Q[:, :end] @ S, KQ[:, :end] @ S
            look = end + int(NARROW * np.log10(residual / (tolerance * lam[-1])))  # a block gains about one digit
    return Q[:, :0], KQ[:, :0]


def dominant_eigenpairs(K: Gram, d: int, scale: float = 0.0) -> tuple[Vector, Matrix]:
    """The first d of `sparseref.kernels.spectrum`, by a block Krylov method.

    If K is what remains of a larger matrix, `scale` is that one's largest eigenvalue, which sets the rounding level.
    """
    N, size = K.shape[0], d + 8
    tolerance = 8 * np.sqrt(N) * np.finfo(float).eps  # a little above the rounding of K @ v
    Q = KQ = np.zeros((N, 0))
    if N > BLOCKS * size and size > 2 * NARROW:
        Q, KQ = narrow_search(K, d, size, tolerance)
    if Q.size == 0:
        Q = sketch(K, size) if N > BLOCKS * size else np.eye(N)
        KQ = K @ Q
    spent = 0
    while True:
        lam, S = ritz_pairs(Q, KQ)
        scale = max(scale, lam[0])
        V, KV = Q @ S[:, :size], KQ @ S[:, :size]
        residual = KV - V * lam[:size]
        unsettled = norm(residual, axis=0) > tolerance * scale
        if Q.shape[1] == N or not unsettled[:d].any():
            keep = np.flatnonzero(lam[:d] > RANK_CUTOFF * scale)
            return lam[keep], noted(K, V[:, keep], KV[:, keep])
        if spent > 5 * N:  # by now the whole matrix would have been cheaper
            Q = np.eye(N)
            KQ = K @ Q
            continue
        new = residual[:, unsettled]
        if Q.shape[1] + new.shape[1] > BLOCKS * size:
            Q, KQ = Q @ S[:, : 2 * size], KQ @ S[:, : 2 * size]
        new = extension(Q, new)
        Q, KQ = np.hstack([Q, new]), np.hstack([KQ, K @ new])
        spent += max(1, new.shape[1])
