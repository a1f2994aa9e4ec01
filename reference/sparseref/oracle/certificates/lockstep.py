"""The common case of a pursuit, for many samples at once: one greedy path, on well-conditioned picks.

It can only accept. Whatever it does not accept goes to the search of greedy.py. Samples are rows, of unit length.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseref.oracle.certificates.greedy import Atoms, is_close
from sparseref.oracle.certificates.tolerance import DOUBLE, LIMIT, Precision, lengths, nonzero
from sparseref.plumbing.arrays import Labels, Matrix, Vector

Mask = NDArray[np.bool_]

BLOCK_FLOATS = 2**20  # about the numbers that the paths of one block hold
WHOLE_GRAM = 2**25  # the most entries of a Gram matrix that is worth keeping
CONDITIONED = 1e3  # beyond this, a Gram matrix has too few digits to judge by
MOST_PICKS = 256  # longer codes go to the search


class Block(NamedTuple):
    """Some samples, whose paths are followed together."""

    samples: Labels
    scale: Vector  # their lengths
    z: Matrix
    T: int  # the most picks to follow
    G: Matrix | None  # the atoms' Gram matrix, if it repays its cost


class Paths(NamedTuple):
    """Where one pursuit of each sample ends. Unused slots of `picks` hold 0, and are False in `used`."""

    picks: Labels
    used: Mask
    gram: Matrix  # (n, T, T), of the picks
    products: Matrix  # of the picks with the sample
    code: Matrix
    energy: Vector  # the squared residual, or zero if it is within our rounding of zero
    conditioning: Vector
    margin: Vector  # at the end of the path
    left: Vector  # the largest correlation that remains, or 0 after T0 picks
    shortfall: Vector  # of the least greedy pick
    shortfall_margin: Vector
    sound: Mask  # the picks are well-conditioned
    is_plain: Mask  # no pick and no stop leans on an allowance, so the path ends at what OMP owes


def blocks(atoms: Atoms, Z: Matrix, samples: Labels, T0: int) -> Iterator[Block]:
    K = len(atoms.lengths)
    T = min(T0, K, MOST_PICKS)
    G = atoms.gram(np.arange(K)) if K * K <= WHOLE_GRAM and len(samples) * T > K else None
    size = max(16, BLOCK_FLOATS // (max(1, T) * (K + T + atoms.d)))
    for start in range(0, len(samples), size):
        some = samples[start:start + size]
        scale = lengths(Z[:, some])
        yield Block(some, scale, (Z[:, some] / nonzero(scale)).T, T, G)


def supports(x: Matrix, T: int) -> tuple[Labels, Labels]:
    """The first T atoms of each code, padded with −1, and how many each has in all."""
    sample, atom = np.nonzero(x)
    count = np.bincount(sample, minlength=len(x))
    first = np.cumsum(count) - count
    slot = np.arange(len(sample)) - first[sample]
    fits = slot < T
    support = np.full((len(x), min(T, count.max())), -1)
    support[sample[fits], slot[fits]] = atom[fits]
    return support, count


def follow(atoms: Atoms, block: Block, T0: int, precision: Precision, support: Labels | None = None) -> Paths:
    """Runs OMP by a Cholesky factor R of the picks' Gram matrix.

    Given `support` (n, T), padded with −1, it picks those atoms and no others.
    """
    products = block.z @ atoms.top.T
    n, K = products.shape
    T = block.T if support is None else support.shape[1]
    each = np.arange(n)
    waiting = np.zeros((n, T), bool) if support is None else support >= 0
    picks = np.zeros((n, T), np.intp)
    used = np.zeros((n, T), bool)
    rows = np.empty((n, T, K))  # every atom's correlation with each pick's new direction
    R = np.zeros((n, T, T))
    R_inverse = np.zeros((n, T, T))
    inverse_squares = np.zeros(n)
    code = np.zeros((n, T))
    correlations = products.copy()
    energy = np.sum(block.z**2, axis=1)
    shortfall = np.zeros(n)
    shortfall_margin = np.ones(n)
    sound = np.ones(n, bool)
    is_plain = np.ones(n, bool)

    for t in range(T + 1):
        conditioning = np.sqrt(np.maximum(1, inverse_squares))
        size = 1 + np.abs(code).sum(axis=1)
        rounding = precision.noise(atoms.d) * size * conditioning
        margin = np.maximum(rounding + precision.floor, precision.granted)
        scores = np.abs(correlations)
        k = scores.argmax(axis=1)
        best = scores[each, k]
        is_spent = best <= DOUBLE.noise(atoms.d) * size * conditioning
        if t == T:
            break

        # The pick, and how far it is from the best.
        if support is None:
            active = ~is_spent
        else:
            active = waiting.any(axis=1)
            slot = np.where(waiting, scores[each[:, None], support], -1).argmax(axis=1)
            waiting[each, slot] = False
            k = np.maximum(support[each, slot], 0)
            score = np.where(active, scores[each, k], best)
            is_worse = (best - score) * shortfall_margin > shortfall * margin
            shortfall = np.where(is_worse, best - score, shortfall)
            shortfall_margin = np.where(is_worse, margin, shortfall_margin)
            is_plain &= is_close(score, best, energy, precision)

        # Its new direction, at `distance` from the span of the earlier picks.
        above = rows[each, :t, k]
        distance = np.sqrt(np.maximum(1 - np.einsum("nt,nt->n", above, above), 0))
        sound &= ~active | (distance * CONDITIONED > 1)
        active &= sound
        inverse = np.where(active, 1 / distance, 0)
        row = atoms.gram(k) if block.G is None else block.G[k]
        row -= (above[:, None] @ rows[:, :t])[:, 0]
        np.multiply(row, inverse[:, None], out=rows[:, t])
        R[:, :t, t] = above * active[:, None]
        R[:, t, t] = distance * active
        R_inverse[:, :t, t] = -(R_inverse[:, :t, :t] @ above[:, :, None])[:, :, 0] * inverse[:, None]
        R_inverse[:, t, t] = inverse
        column = R_inverse[:, :, t]
        inverse_squares += np.einsum("nt,nt->n", column, column)

        # The fit moves along it.
        step = correlations[each, k] * inverse
        correlations -= step[:, None] * rows[:, t]
        energy -= step**2
        code += step[:, None] * column
        picks[:, t] = k * active
        used[:, t] = active

    is_full = used.sum(axis=1) == min(T0, K)
    return Paths(
        picks=picks,
        used=used,
        gram=R.transpose(0, 2, 1) @ R,
        products=products[each[:, None], picks] * used,
        code=code,
        energy=np.where(energy > DOUBLE.noise(atoms.d) * size**2, energy, 0),
        conditioning=conditioning,
        margin=margin,
        left=np.where(is_full, 0, best),
        shortfall=shortfall,
        shortfall_margin=shortfall_margin,
        sound=sound & (conditioning <= CONDITIONED) & (rounding <= LIMIT / 2),
        is_plain=is_plain & (is_full | is_spent | (best <= precision.granted)),
    )
