"""The sizes that MaxResidualClassifier chooses when it is given none, and those that it refuses."""

import numpy as np

from sparseref import mrc
from sparseref.estimators.rows import digests
from sparseref.plumbing.arrays import Labels, Matrix
from sparseref.plumbing.backend import Adapted, function_of
from sparseref.plumbing.checks import refuse_tiny
from sparseref.plumbing.memory import WORKSPACE, require_memory

DENSE_BUDGET = 1e14  # operations, about an hour of one core, beyond which the literal steps are refused


def default_components(C: int) -> int:
    return min(60 + 4 * C, 300)


def default_atoms(class_sizes: Labels) -> int:
    """One modest count for all classes, because residuals favour the class with more atoms.

    It stays below the smallest class's size, unless that class is so small that the others would starve.
    """
    typical = np.exp(np.log(class_sizes).mean())
    count = int(np.clip(0.75 * typical ** (2 / 3), 2, 100))
    below = int(class_sizes.min()) - 1
    return below if count / 2 <= below < count else count


def default_nonzero(d: int) -> int:
    """Well below d, where every class would explain every sample."""
    return int(np.clip(d // 4, 1, 15))


def default_gamma(X: Matrix) -> float:
    """One over the mean squared length of the rows. The longest 5% are capped, so that an outlier does not set it."""
    refuse_tiny("X, as the kernel sees it,", X, 1e-150)
    squares = np.einsum("ij,ij->i", X, X)
    typical = np.minimum(squares, np.quantile(squares, 0.95, method="lower")).mean()
    return 1 / float(typical or squares.mean() or 1)


def prototypes(X: Matrix, labels: Labels) -> Labels | None:
    """If rows repeat, with several labels: one sample of each distinct row, of its commonest class. Else None.

    A residual does not see how often a class has a row. With an atom for it in every class, they all tie.
    """
    _, row = np.unique(digests(X), return_inverse=True)
    _, first, counts = np.unique(np.column_stack([row, labels]), axis=0, return_index=True, return_counts=True)
    by_count = first[np.lexsort([first, -counts])]
    winners = np.sort(by_count[np.unique(row[by_count], return_index=True)[1]])
    contested = np.bincount(row[first])[row] > 1
    return winners if contested.mean() > 0.2 else None


def refuse_hopeless(
    steps: mrc.Steps, kernel: object, shape: tuple[int, ...], d: int, counts: list[int], T0: int, iterations: int
) -> None:
    """Raise at once if a fit cannot fit in memory, or would spend hours in those of its steps that are literal.

    `shape` is that of X, and `counts` holds K_c. The factors are measured peaks, rounded up.
    """
    (N, f), C, K = shape, len(counts), sum(counts)
    called = {name: function_of(getattr(steps, name)) for name in ("mrc_init", "mrc_transform", "mrc_code",
                                                                   "mrc_dictionary")}
    literal = {name for name, step in called.items() if step in mrc.Steps.literal.values()}
    users = {name for name, step in called.items() if isinstance(step, Adapted)}
    eigen_steps = {"mrc_init", "mrc_transform"}

    squares = 0 if kernel == "linear" else 1 if kernel in ("rbf", "poly") else 3  # a user's is copied to be checked
    changes = [] if kernel == "linear" else ["kernel='linear'"]
    if eigen_steps & (literal | users):  # they are given K as an array
        squares = 12 if eigen_steps & literal else max(squares, 3)
        changes.append("backend='fast'")
    way_out = f"use {' and '.join(changes)}, with which no N x N matrix is needed" if changes else "lower n_components"
    samples = squares * N**2 + 30 * N * (d + 10) + (1 if kernel == "precomputed" else 4) * (N + 2) * f + 2 * d * f
    require_memory(samples + WORKSPACE, f"A fit to {N:,} samples of {f:,} features",
                   f"train on fewer samples or features, or {way_out}")

    expanded = (C + 1) * d if "mrc_code" in literal else 0  # the height of (26) and (27)
    atoms = 3 * K**2 + 8 * K * d + 4 * expanded * (K + N) + 8 * N * min(T0, K) + (5 * K * N if literal | users else 0)
    require_memory(samples + atoms + WORKSPACE, f"Coding on {K:,} atoms", "lower n_atoms")

    # The literal start takes about 10 N³ operations and an A step (30 + 4C) N³. Each pick of OMP reads all of (27).
    operations = 10 * N**3 * ("mrc_init" in literal) + int(iterations) * (
        (30 + 4 * C) * N**3 * ("mrc_transform" in literal)
        + 20 * N * min(T0, K) * expanded * K * (called["mrc_code"] is mrc.Steps.literal["mrc_code"])
    )
    if operations > DENSE_BUDGET:
        raise ValueError(
            f"the literal {' and '.join(sorted(literal))} would run for hours on {N:,} samples, {K:,} atoms and "
            f"{iterations} iterations: use backend='fast', or fewer samples or iterations"
        )
