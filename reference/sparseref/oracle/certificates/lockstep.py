"""The common case of a pursuit, for many samples at once: one greedy path, on well-conditioned picks.

It can only accept. Whatever it does not accept goes to the search of greedy.py. Samples are rows, of unit length.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseref.oracle.certificates.greedy import Atoms
from sparseref.oracle.certificates.tolerance import DOUBLE, LIMIT, Precision
from sparseref.plumbing.arrays import Labels, Matrix, Vector

BLOCK_FLOATS = 2**20
WHOLE_GRAM = 2**25  # the most entries of a Gram matrix that is worth keeping
CONDITIONED = 1e3   # beyond this, a Gram matrix has too few digits to judge by


class Paths(NamedTuple):
    """Where one pursuit of each sample ends. Unused slots of `picks` hold 0, and are False in `used`."""

    picks: Labels
    used: NDArray[np.bool_]
    gram: Matrix          # (n, T, T), of the picks
    products: Matrix      # of the picks with the sample
    code: Matrix
    conditioning: Vector
    margin: Vector        # at the end of the path
    left: Vector          # the largest correlation that remains, or 0 after T0 picks
    shortfall: Matrix     # (2, n): the least greedy pick, and its tolerance
    sound: NDArray[np.bool_]


def blocks(atoms: Atoms, Z: Matrix, T: int) -> Iterator[tuple[slice, Matrix, Matrix | None]]:
    """A few samples at a time, their correlations with the atoms, and the Gram matrix if it repays its cost."""
    K = len(atoms.lengths)
    G = atoms.gram(np.arange(K)) if K * K <= WHOLE_GRAM and len(Z) * T > K else None
    size = max(16, BLOCK_FLOATS // max(1, T * (K + T)))
    for start in range(0, len(Z), size):
        rows = slice(start, start + size)
        yield rows, Z[rows] @ atoms.top.T, G


def supports(x: Matrix, T: int) -> tuple[Labels, Labels]:
    """The first T atoms of each code, padded with −1, and how many each has in all."""
    sample, atom = np.nonzero(x)
    count = np.bincount(sample, minlength=len(x))
    slot = np.arange(len(sample)) - (np.cumsum(count) - count)[sample]
    support = np.full((len(x), min(T, count.max())), -1)
    support[sample[slot < T], slot[slot < T]] = atom[slot < T]
    return support, count


def follow(
    atoms: Atoms, H: Matrix, G: Matrix | None, T0: int, precision: Precision, support: Labels | None = None
) -> Paths:
    """Run OMP on the correlations H (n, K). Given `support` (n, T), padded with −1, pick those atoms and no others."""
    n, K = H.shape
    T = min(T0, K) if support is None else support.shape[1]
    each, waiting = np.arange(n), None if support is None else support >= 0
    picks, used, sound = np.zeros((n, T), np.intp), np.zeros((n, T), bool), np.ones(n, bool)
    rows = np.empty((n, T, K))  # every atom's correlation with each pick's new direction
    R, R_inverse, code = np.zeros((n, T, T)), np.zeros((n, T, T)), np.zeros((n, T))
    correlations, shortfall = H.copy(), np.array([np.zeros(n), np.ones(n)])

    for t in range(T + 1):
        conditioning = np.maximum(1, np.sqrt(np.einsum("nst,nst->n", R_inverse, R_inverse)))
        rounding = precision.noise(atoms.d) * (1 + np.abs(code).sum(axis=1)) * conditioning
        margin = np.maximum(rounding + precision.floor, precision.tol or 0)
        scores = np.abs(correlations)
        k = scores.argmax(axis=1)
        best = scores[each, k]
        if t == T:
            break
        if support is None or waiting is None:
            active = best > DOUBLE.floor
        else:
            active = waiting.any(axis=1)
            slot = np.where(waiting, scores[each[:, None], support], -1).argmax(axis=1)
            k, waiting[each, slot] = np.maximum(support[each, slot], 0), False
        lost = np.where(active, best - scores[each, k], 0)
        worse = lost * shortfall[1] > shortfall[0] * margin
        shortfall[:, worse] = lost[worse], margin[worse]

        above = rows[each, :t, k]
        distance = np.sqrt(np.maximum(1 - np.einsum("nt,nt->n", above, above), 0))
        sound &= ~active | (distance * CONDITIONED > 1)
        active &= sound
        scale = np.where(active, 1 / distance, 0)
        row = atoms.gram(k) if G is None else G[k]
        row -= (above[:, None] @ rows[:, :t])[:, 0]
        np.multiply(row, scale[:, None], out=rows[:, t])
        step = correlations[each, k] * scale
        correlations -= step[:, None] * rows[:, t]
        R[:, :t, t], R[:, t, t] = above * active[:, None], distance * active
        R_inverse[:, :t, t] = -(R_inverse[:, :t, :t] @ above[:, :, None])[:, :, 0] * scale[:, None]
        R_inverse[:, t, t] = scale
        code += step[:, None] * R_inverse[:, :, t]
        picks[:, t], used[:, t] = k * active, active

    sound &= (conditioning <= CONDITIONED) & (rounding <= LIMIT / 2)
    left = np.where(used.sum(axis=1) == min(T0, K), 0, best)
    products = H[each[:, None], picks] * used
    return Paths(picks, used, R.transpose(0, 2, 1) @ R, products, code, conditioning, margin, left, shortfall, sound)
