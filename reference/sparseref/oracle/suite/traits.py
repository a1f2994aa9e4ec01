"""The traits that a generated case can have besides its sizes, and how each is made.

Each table maps the words that a report uses to the function that makes the trait. Users keep answers to drawn cases,
so no table may change, not even in its order: a test holds their digests.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from sparseref.oracle.suite import draws, exact, real, structures
from sparseref.oracle.suite.structures import Structure
from sparseref.plumbing.arrays import Labels, Matrix, Vector

FAR = 1024  # how much longer or shorter an outlier is than the rest
NEAR = 1e-4  # how much nearly equal things differ


def settling(structure: Structure) -> Structure:
    return lambda rng, d, n: exact.settled(structure(rng, d, n))


gaussian = settling(draws.columns)


def whole_numbers(low: int, high: int) -> Structure:
    return lambda rng, d, n: rng.randint(low, high + 1, (d, n)).astype(float)


def signs(rng: RandomState, d: int, n: int) -> Matrix:
    return 2.0 * rng.randint(2, size=(d, n)) - 1


def mask(rng: RandomState, d: int, n: int, share: float) -> Matrix:
    return np.asarray(rng.random_sample((d, n)) < share, dtype=float)


def digits(rng: RandomState, d: int, n: int) -> Matrix:
    """Some pixels of some images. Either repeat, if more are asked for than there are."""
    images = real.points("digits")
    pixels = np.resize(rng.permutation(len(images)), d)
    chosen = np.resize(rng.permutation(images.shape[1]), n)
    return images[np.ix_(pixels, chosen)]


def drifting(rng: RandomState, d: int, n: int) -> Matrix:
    """Both the mean and the spread grow along the columns."""
    time = np.arange(n) / n
    return np.asarray(gaussian(rng, d, n) * (0.3 + 2 * time) + 4 * gaussian(rng, d, 1) * time)


def clusters(rng: RandomState, d: int, n: int) -> Matrix:
    return 3 * gaussian(rng, d, 4)[:, 4 * np.arange(n) // n] + 0.5 * gaussian(rng, d, n)


def blocks(rng: RandomState, d: int, n: int) -> Matrix:
    """Each third of the columns has rows of its own."""
    count = min(3, d, n)
    row_block = count * np.arange(d) // d
    column_block = count * np.arange(n) // n
    return np.asarray(gaussian(rng, d, n) * (row_block[:, None] == column_block))


def low_rank(rng: RandomState, d: int, n: int) -> Matrix:
    rank = min(1 + d // 3, 8)
    return exact.rough_product(gaussian(rng, d, rank), gaussian(rng, rank, n))


def one_hot(rng: RandomState, d: int, n: int) -> Matrix:
    return np.asarray(np.arange(d)[:, None] == rng.randint(d, size=n), dtype=float)


def in_turn(rng: RandomState, d: int, n: int) -> Matrix:
    """Column j lies near axis j, and so the first d columns are nearly orthogonal."""
    axes = np.arange(d)[:, None] == np.arange(n) % d
    return np.asarray(axes + gaussian(rng, d, n) * np.where(np.arange(n) < d, 0.01, 0.5))


VALUES: dict[str, Structure] = {
    "pixels of digits": digits,
    "bytes": whole_numbers(0, 255),
    "small whole numbers": whole_numbers(-3, 3),
    "signs": signs,
    "zeros and ones": whole_numbers(0, 1),
    "mostly zero": lambda rng, d, n: gaussian(rng, d, n) * mask(rng, d, n, 0.1 + 0.5 / d),
    "non-negative": settling(structures.non_negative),
    "negative": lambda rng, d, n: -np.abs(gaussian(rng, d, n)),
    "far from the origin": settling(structures.far),
    "drifting along the samples": drifting,
    "in clusters, one after another": clusters,
    "in blocks, with zeros between them": blocks,
    "in tight bundles": settling(structures.coherent),
    "of a decaying spectrum": settling(structures.decaying),
    "of low rank": low_rank,
    "of uneven scales": settling(structures.scaled),
    "near the axes": in_turn,
    "drawn from a few columns": lambda rng, d, n: gaussian(rng, d, 2 + n // 3)[:, rng.randint(2 + n // 3, size=n)],
}
TARGETS: dict[str, Structure] = {
    "one-hot": one_hot,
    "one-hot in -1 and 1": lambda rng, q, n: 2 * one_hot(rng, q, n) - 1,
    "bytes": whole_numbers(0, 255),
    "far from the origin": lambda rng, q, n: gaussian(rng, q, n) + 30,
    "drifting along the samples": drifting,
    "of uneven scales": settling(structures.scaled),
    "mostly zero": VALUES["mostly zero"],
}

sparse_codes = settling(draws.sparse_codes)


def convex(rng: RandomState, m: int, n: int) -> Matrix:
    S = np.abs(sparse_codes(rng, m, n))
    sums = exact.column_sums(S)
    return S / np.where(sums > 0, sums, 1)


def cancelling(rng: RandomState, m: int, n: int) -> Matrix:
    """Every second code is minus the one before it, in whole numbers."""
    S = np.sign(sparse_codes(rng, m, n))
    S[:, 1::2] = -S[:, :n - 1:2]
    return S


def uneven_codes(rng: RandomState, m: int, n: int) -> Matrix:
    return sparse_codes(rng, m, n) * exact.settled(structures.spread(rng, m, 30))[:, None]


def banded(rng: RandomState, m: int, n: int) -> Matrix:
    """The first samples use the first atoms, and the last the last."""
    nearest = m * np.arange(n) // n
    return np.asarray(gaussian(rng, 1, m * n).reshape(m, n) * (np.abs(np.arange(m)[:, None] - nearest) <= 1))


CODES: dict[str, Structure] = {
    "dense": gaussian,
    "half full": lambda rng, m, n: gaussian(rng, m, n) * mask(rng, m, n, 0.5),
    "one-hot": one_hot,
    "non-negative": lambda rng, m, n: np.abs(sparse_codes(rng, m, n)),
    "negative": lambda rng, m, n: -np.abs(sparse_codes(rng, m, n)),
    "weights that sum to 1": convex,
    "signs that cancel": cancelling,
    "almost empty": settling(structures.rare),
    "in a band": banded,
    "far from the origin": settling(structures.far),
    "drifting along the samples": drifting,
    "of uneven scales": uneven_codes,
    "mixed with tiny entries": lambda rng, m, n: sparse_codes(rng, m, n) + NEAR * gaussian(rng, m, n),
    "all zero": lambda rng, m, n: np.zeros((m, n)),
}
# How much noise is added to data that the codes explain.
FITS = {"exactly": 0.0, "to three digits": 1e-3, "in large part": 0.1}


def some_atoms(rng: RandomState, atoms: Matrix, samples: Matrix) -> Matrix:
    """An atom for each sample, from the last one backwards."""
    return atoms[:, (-1 - np.arange(samples.shape[1])) % atoms.shape[1]]


def sums_of_atoms(rng: RandomState, atoms: Matrix, samples: Matrix) -> Matrix:
    """Of one to three atoms, so that a pursuit ends sooner for some samples than for others."""
    n = samples.shape[1]
    total = some_atoms(rng, atoms, samples)
    for weight in (0.5, -0.25):
        total = total + atoms[:, rng.randint(atoms.shape[1], size=n)] * weight * rng.randint(2, size=n)
    return total


def partly_atoms(rng: RandomState, atoms: Matrix, samples: Matrix) -> Matrix:
    return np.where(rng.randint(2, size=samples.shape[1]), some_atoms(rng, atoms, samples), samples)


SAMPLES: dict[str, Callable[[RandomState, Matrix, Matrix], Matrix]] = {
    "atoms": some_atoms,
    "partly atoms": partly_atoms,
    "sums of a few atoms": sums_of_atoms,
    "near atoms": lambda rng, atoms, samples: some_atoms(rng, atoms, samples) + 0.03 * samples,
    "opposite to atoms": lambda rng, atoms, samples: 0.25 * samples - some_atoms(rng, atoms, samples),
    "far longer than the atoms": lambda rng, atoms, samples: 16 * samples,
    "nearly alike": lambda rng, atoms, samples: samples[:, :1] + 0.03 * samples,
}

# The lengths of n atoms.
LENGTHS: dict[str, Callable[[RandomState, int], Vector]] = {
    "1": lambda rng, n: np.ones(n),
    "nearly 1": lambda rng, n: 1 + 3 * NEAR * gaussian(rng, 1, n)[0],
    "within a few percent of 1": lambda rng, n: 1 + 0.01 * gaussian(rng, 1, n)[0],
    "1, but for the last ones": lambda rng, n: np.where(np.arange(n) < 3 * n // 4, 1.0, 3.0),
    "all 2": lambda rng, n: np.full(n, 2.0),
    "growing": lambda rng, n: 0.25 + 3 * np.arange(n) / n,
}


def skewed(rng: RandomState, C: int, n: int) -> Labels:
    ranks = np.minimum(rng.geometric(0.5, n) - 1, C - 1)
    return np.asarray(rng.permutation(C)[ranks])


def dominated(rng: RandomState, C: int, n: int) -> Labels:
    """Each other class has one member, if there is room."""
    labels = np.full(n, rng.randint(C))
    others = min(C, n // 2)
    labels[:others] = rng.permutation(C)[:others]
    return labels


def with_gaps(rng: RandomState, C: int, n: int) -> Labels:
    return np.asarray(rng.permutation(C)[np.arange(n) % (1 + C // 3)])


# n labels of C classes.
SHARES: dict[str, Callable[[RandomState, int, int], Labels]] = {
    "classes of random sizes": lambda rng, C, n: rng.randint(C, size=n),
    "classes of skewed sizes": skewed,
    "one dominant class": dominated,
    "classes that are empty": with_gaps,
    "an empty first class": lambda rng, C, n: 1 + np.arange(n) % (C - 1),
    "an empty class at the end": lambda rng, C, n: np.arange(n) % (C - 1),
}


def interleaved(rng: RandomState, labels: Labels) -> Labels:
    """The first member of each class, then the second of each, and so on."""
    ordered = np.sort(labels)
    place_in_class = np.arange(len(labels)) - np.searchsorted(ordered, ordered)
    return ordered[np.argsort(place_in_class, kind="stable")]


def grouped(rng: RandomState, labels: Labels) -> Labels:
    turn = rng.permutation(labels.max() + 1)
    return labels[np.argsort(turn[labels], kind="stable")]


def nearly_sorted(rng: RandomState, labels: Labels) -> Labels:
    """One label from the first half is moved into the second."""
    ordered = np.sort(labels)
    moved = len(labels) // 4
    return np.insert(np.delete(ordered, moved), 3 * len(labels) // 4, ordered[moved])


ORDERS: dict[str, Callable[[RandomState, Labels], Labels]] = {
    "sorted": lambda rng, labels: np.sort(labels),
    "sorted downwards": lambda rng, labels: np.sort(labels)[::-1],
    "sorted but for one": nearly_sorted,
    "grouped by class": grouped,
    "interleaved": interleaved,
}


def all_but_one_entry(own: Matrix, other: Matrix) -> Matrix:
    return np.vstack([np.broadcast_to(other, own.shape)[:-1], own[-1:]])


# What becomes of some columns, given another column.
FLAWS: dict[str, Callable[[Matrix, Matrix], Matrix]] = {
    "zero": lambda own, other: np.zeros_like(own),
    "constant": lambda own, other: np.full_like(own, np.abs(other).max()),
    "a copy of another": lambda own, other: other,
    "a negative multiple of another": lambda own, other: -2 * other,
    "a copy of another but for the last entry": all_but_one_entry,
    "far longer than the rest": lambda own, other: FAR * own,
    "far shorter than the rest": lambda own, other: own / FAR,
    "nearly a copy of another": lambda own, other: other + NEAR * own,
}
# The columns that have a flaw, out of n. They are never more than half, rounded up.
PLACES: dict[str, Callable[[RandomState, int], Labels]] = {
    "the first": lambda rng, n: np.array([0]),
    "the last": lambda rng, n: np.array([n - 1]),
    "some": lambda rng, n: rng.randint(n, size=1),
    "each early": lambda rng, n: np.arange((n + 1) // 2),
    "each late": lambda rng, n: np.arange(n // 2, n),
    "every third": lambda rng, n: np.arange(0, n, 3),
}


class Defect(NamedTuple):
    place: str
    axis: str  # "row" or "column"
    flaw: str

    def __str__(self) -> str:
        return f"{self.place} {self.axis} is {self.flaw}"

    def applied(self, rng: RandomState, M: Matrix) -> Matrix:
        M = M.copy()
        view = M.T if self.axis == "row" else M
        n = view.shape[1]
        places = PLACES[self.place](rng, n)
        neighbour = (places[0] - 1) % n
        other = neighbour if len(places) > 1 or rng.randint(2) else rng.randint(n)
        view[:, places] = FLAWS[self.flaw](view[:, places], view[:, [other]])
        return M


def linear(Y: Matrix) -> Matrix:
    return exact.rough_product(Y.T, Y)


def radial(Y: Matrix, width: float) -> Matrix:
    """(1 + t / 16)^-16, which is near exp(-t) and positive definite too, but needs no exponential."""
    gram = linear(Y)
    squares = gram.diagonal()
    distances = squares[:, None] + squares - 2 * gram
    K = 1 / (1 + distances / (16 * width * typical_distance(distances)))
    for _ in range(4):
        K *= K
    return np.asarray(K)


def typical_distance(distances: Matrix) -> float:
    some = distances[::1 + len(distances) // 30]
    return float(np.median(some[some > 0])) if some.any() else 1.0


def polynomial(Y: Matrix) -> Matrix:
    gram = linear(Y)
    base = 1 + gram / (gram.diagonal().max() or 1.0)
    return np.asarray(base * base * base)


def centred(Y: Matrix) -> Matrix:
    return linear(Y - exact.column_sums(Y.T)[:, None] / Y.shape[1])


def twin_blocks(Y: Matrix) -> Matrix:
    """Two copies of one kernel, so that the eigenvalues come in pairs. An odd N cuts the second short."""
    N = Y.shape[1]
    block = radial(Y[:, ::2], 1)
    return np.asarray(np.kron(np.eye(2), block)[:N, :N], dtype=float)


def many_blocks(Y: Matrix) -> Matrix:
    """A radial kernel that is zero between groups of samples. The groups grow longer."""
    group = np.sqrt(np.arange(Y.shape[1]) / 2).astype(int)
    return np.asarray(radial(Y, 1) * (group[:, None] == group))


def lifted(K: Matrix, size: float) -> Matrix:
    """K plus a diagonal, which is uneven since thousands of equal eigenvalues can defeat LAPACK."""
    N = len(K)
    return K + np.diag(1 + 2 * np.arange(N) / N) * size


def with_diagonal(Y: Matrix) -> Matrix:
    K = linear(Y)
    return lifted(K, 0.1 * float(np.median(K.diagonal())))


KERNELS: dict[str, Callable[[Matrix], Matrix]] = {
    "radial": lambda Y: radial(Y, 1),
    "radial and narrow": lambda Y: radial(Y, 0.25),
    "radial and wide": lambda Y: radial(Y, 8),
    "polynomial": polynomial,
    "centred": centred,
    "two equal blocks": twin_blocks,
    "zero but for many blocks": many_blocks,
    "linear plus a diagonal": with_diagonal,
}
