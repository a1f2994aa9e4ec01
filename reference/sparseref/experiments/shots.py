"""The protocol of the paper's Table 2, for any data: m training samples, or "shots", of each class.

Each class is cut once into test samples and a pool. A seed draws its m training samples from the pool. Settings are
chosen by holding out fifths: once, of the pool's first m, or else of each draw. Accuracy is the mean over the classes.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sparseref.experiments.comparison import Grids, Kernel, Rows, Split, choose_and_test, folds
from sparseref.experiments.record import Json, Recorder
from sparseref.plumbing.arrays import Labels, Matrix

TEST_SIZE = 20  # samples of a class that are kept from the pool, as far as m allows
POOL_SIZE = 40  # samples of a class. For m above 30 the pool has 4m / 3, so that the draws still differ


class Samples(NamedTuple):
    """First the samples of the pool, and then the test samples."""

    rows: Rows  # what the kernels take: features, or positions in a kernel matrix
    kernels: dict[str, Kernel]
    labels: Labels
    n_pool: int

    @classmethod
    def of_kernel(cls, name: str, K: Matrix, labels: Labels) -> "Samples":
        """K has a row for each sample, and a column for each sample of the pool."""
        return cls(np.arange(len(K)), {name: lambda rows, columns: K[np.ix_(rows, columns)]}, labels, K.shape[1])


def hold_out(labels: Labels, classes: Sequence[object], m: int, most_tested: int = TEST_SIZE) -> tuple[Labels, Labels]:
    """The samples of the pool, at least m of each class and in random order, and the test samples.

    What the pool of a class leaves over tests, up to `most_tested` samples.
    """
    rng = np.random.default_rng(0)
    largest_pool = max(POOL_SIZE, 4 * m // 3)
    pool = []
    test = []
    for c, name in enumerate(classes):
        members = rng.permutation(np.flatnonzero(labels == c))
        if len(members) <= m:
            raise ValueError(f"The class {name!r} has {len(members)} samples, and needs {m + 1}: "
                             f"{m} to train, and one to test.")
        n_pool = np.clip(len(members) - TEST_SIZE, m, largest_pool)
        pool.append(members[:n_pool])
        test.append(members[n_pool:][-most_tested:])
    return np.concatenate(pool), np.concatenate(test)


def mean_per_class(labels: Labels, predicted: Labels) -> Json:
    right = np.bincount(labels, weights=predicted == labels)
    return {"accuracy": 100 * np.mean(right / np.bincount(labels))}


def fill_row(
    recorder: Recorder, samples: Samples, m: int, grids: Grids, seeds: Sequence[int], n_folds: int,
    score: Callable[[Labels, Labels], Json], choose_once: bool = True,
) -> None:
    """Record each method of `grids` with m training samples a class. `score` takes true and predicted labels."""
    rows, kernels, labels, n_pool = samples
    pool = [np.flatnonzero(labels[:n_pool] == c) for c in np.unique(labels)]
    max_d = max(settings.get("d") or 0 for _, grid in grids.values() for settings in grid)

    def split(train: Labels, test: Labels) -> Split:
        scored = partial(score, labels[test])
        return Split(kernels, rows[train], labels[train], rows[test], scored, min(max_d, len(train)))

    def drawn(seed: int) -> Labels:
        """A column for each class. So the classes take turns, which dictlearn's D-KSVD needs for its start."""
        rng = np.random.default_rng(seed)
        return np.column_stack([rng.choice(members, m, replace=False) for members in pool])

    def folds_of(draw: Labels) -> list[Split]:
        return [split(draw[train].ravel(), draw[held].ravel()) for train, held in folds(m, n_folds)]

    shared = folds_of(np.column_stack([members[:m] for members in pool]))

    def validation(seed: int) -> list[Split]:
        return shared if choose_once else folds_of(drawn(seed))

    def final(seed: int) -> Split:
        return split(drawn(seed).ravel(), np.arange(n_pool, len(labels)))

    choose_and_test(recorder, row_name(m), grids, validation, final, seeds)


def row_name(m: int) -> str:
    return f"m = {m}"
