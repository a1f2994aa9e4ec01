"""The dominant eigenvectors of a kernel matrix, from products K @ M alone.

scipy's `eigsh` multiplies one vector at a time, which is limited by the speed of memory, and it can miss copies of a
repeated eigenvalue. Blocks of vectors are faster, and show when copies may be missing.
"""

import numpy as np
from numpy.linalg import eigh, norm

from sparseref.fast.bases import extension, orthonormal
from sparseref.fast.kernels import noted
from sparseref.kernels import RANK_CUTOFF
from sparseref.plumbing.arrays import Gram, Matrix, Vector

SPARE = 8        # eigenvectors sought beyond the d that are wanted, which speeds up the last of those
BLOCKS = 6       # the search space restarts at this many blocks, and a K no larger than that is solved whole
FIRST_LOOK = 3   # the narrow search hardly settles with fewer columns than this many blocks, so it does not look before
NARROW = 32      # the width of the first search: narrower blocks need fewer columns in all, but each column costs more
REPEATED = 1e-9  # eigenvalues that differ by less than this share of the largest may be copies of one
WHOLE_COST = 5   # decomposing all of K costs about as much as a search with so many times N columns


def dominant_eigenpairs(K: Gram, d: int, scale: float = 0.0) -> tuple[Vector, Matrix]:
    """The first d of `sparseref.kernels.spectrum`, by a block Krylov method.

    If K is what remains of a larger matrix, `scale` is that one's largest eigenvalue, which sets the rounding level.
    """
    N = K.shape[0]
    size = d + SPARE
    tolerance = 8 * np.sqrt(N) * np.finfo(float).eps  # a little above the rounding of K @ v
    Q, KQ = first_space(K, d, size, tolerance)
    columns_spent = 0
    while True:
        lam, S = ritz_pairs(Q, KQ)
        scale = max(scale, lam[0])
        V = Q @ S[:, :size]
        KV = KQ @ S[:, :size]
        residual = KV - V * lam[:size]
        unsettled = norm(residual, axis=0) > tolerance * scale
        if Q.shape[1] == N or not unsettled[:d].any():
            kept = np.flatnonzero(lam[:d] > RANK_CUTOFF * scale)
            return lam[kept], noted(K, V[:, kept], KV[:, kept])
        if columns_spent > WHOLE_COST * N:
            Q = np.eye(N)
            KQ = K @ Q
            continue
        if Q.shape[1] + unsettled.sum() > BLOCKS * size:  # restart from the best two blocks
            Q = Q @ S[:, : 2 * size]
            KQ = KQ @ S[:, : 2 * size]
        new = extension(Q, residual[:, unsettled])
        Q = np.hstack([Q, new])
        KQ = np.hstack([KQ, K @ new])
        columns_spent += max(1, new.shape[1])


def ritz_pairs(Q: Matrix, KQ: Matrix) -> tuple[Vector, Matrix]:
    """The eigenvalues of K within the span of Q, largest first, and the eigenvectors in Q's coordinates."""
    lam, S = eigh(Q.T @ KQ)
    return lam[::-1], S[:, ::-1].copy()


def first_space(K: Gram, d: int, size: int, tolerance: float) -> tuple[Matrix, Matrix]:
    """The orthonormal columns Q with which the search begins, and KQ."""
    N = K.shape[0]
    if N <= BLOCKS * size:
        Q = np.eye(N)
        return Q, K @ Q
    if size > 2 * NARROW:
        found = narrow_search(K, d, size, tolerance)
        if found is not None:
            return found
    Q = sketch(K, size)
    return Q, K @ Q


def sketch(K: Gram, size: int) -> Matrix:
    """Orthonormal columns that lean toward K's dominant eigenvectors. The seed is fixed, so steps are repeatable."""
    N = K.shape[0]
    return orthonormal(K @ np.random.default_rng(0).standard_normal((N, min(size, N))))


def narrow_search(K: Gram, d: int, size: int, tolerance: float) -> tuple[Matrix, Matrix] | None:
    """`size` orthonormal columns Q that nearly hold K's first d eigenvectors, and KQ, by block Lanczos.

    It can find at most NARROW copies of an eigenvalue. So it gives None if it finds that many, or if K's rank is low.
    """
    N = K.shape[0]
    most = BLOCKS * size // NARROW * NARROW
    Q = np.empty((N, most), order="F")
    KQ = np.empty((N, most), order="F")
    T = np.zeros((most, most))  # the lower triangle of QᵀKQ, which is all that `eigh` reads
    block = sketch(K, NARROW)
    next_look = FIRST_LOOK * size
    looks = []  # how many columns there were at each look, and how many digits were still missing
    for end in range(NARROW, most + 1, NARROW):
        last = slice(end - NARROW, end)
        Q[:, last] = block
        KQ[:, last] = K @ block
        band = max(0, end - 2 * NARROW)  # K maps a block into itself and its neighbours
        T[last, band:end] = KQ[:, last].T @ Q[:, band:end]
        block = extension(Q[:, :end], KQ[:, last], known=band)
        if block.shape[1] < NARROW:
            return None
        if end < min(next_look, most):
            continue

        lam, S = eigh(T[:end, :end])
        lam = lam[-size:]
        S = S[:, -size:]
        spreads = lam[NARROW - 1 :] - lam[: 1 - NARROW]  # of each NARROW eigenvalues in a row
        if spreads.min() < REPEATED * lam[-1]:
            return None
        residual = norm(block.T @ KQ[:, last] @ S[last, -d:], axis=0).max()  # K leaves Q only from its last block
        if end == most or residual <= tolerance * lam[-1]:
            return Q[:, :end] @ S, KQ[:, :end] @ S
        looks.append((end, np.log10(residual / (tolerance * lam[-1]))))
        next_look = expected_columns(looks)
    return None


def expected_columns(looks: list[tuple[int, float]]) -> int:
    """When no digit will be missing, at the pace between the last two looks. A look can cost as much as ten blocks."""
    columns, missing = looks[-1]
    columns_per_digit: float = NARROW  # without a pace to go by, a block gains about one digit
    if len(looks) > 1:
        columns_before, missing_before = looks[-2]
        if missing < missing_before:
            columns_per_digit = (columns - columns_before) / (missing_before - missing)
    return columns + int(columns_per_digit * missing)
