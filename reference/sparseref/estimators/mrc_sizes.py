"""The sizes that MaxResidualClassifier chooses when it is given none, and those that it refuses."""

from typing import Any

import numpy as np

from sparseref.arrays import Gram, Labels, Matrix
from sparseref.estimators.arguments import check_integer
from sparseref.estimators.backends import is_literal
from sparseref.fast.eigen import ritz_pairs, sketch
from sparseref.kernels import RANK_CUTOFF
from sparseref.memory import require_memory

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
    squares = np.einsum("ij,ij->i", X, X)
    typical = np.minimum(squares, np.quantile(squares, 0.95, method="lower")).mean()
    return 1 / float(typical or squares.mean() or 1)


def atom_counts(n_atoms: Any, class_sizes: Labels) -> Labels:
    """K_c for each class."""
    C = len(class_sizes)
    if n_atoms is None:
        return np.full(C, default_atoms(class_sizes))
    counts = np.asarray(n_atoms, dtype=object)
    if counts.shape not in [(), (C,)]:
        raise ValueError(f"n_atoms must be one number, or one for each of the {C} classes, but is {n_atoms!r}")
    return np.resize([check_integer("n_atoms", count) for count in counts.flat], C)


def prototypes(X: Matrix, labels: Labels) -> Labels | None:
    """If rows repeat, with several labels: one sample of each distinct row, of its commonest class. Else None.

    A residual does not see how often a class has a row. With an atom for it in every class, they all tie.
    """
    _, row = np.unique([hash((x + 0.0).tobytes()) for x in X], return_inverse=True)  # + 0.0, or −0.0 would differ
    _, first, counts = np.unique(np.column_stack([row, labels]), axis=0, return_index=True, return_counts=True)
    by_count = first[np.lexsort([first, -counts])]
    winners = np.sort(by_count[np.unique(row[by_count], return_index=True)[1]])
    contested = np.bincount(row[first])[row] > 1
    return winners if contested.mean() > 0.2 else None


def dimension(K: Gram, asked: int | None, d: int, cutoff: float) -> int:
    """d, capped by the rank of K, which two products reveal. A d that was asked for is refused instead."""
    Q = sketch(K, d + 10)
    lam, _ = ritz_pairs(Q, K @ Q)
    if not asked:  # keep clear of the cutoff, because AᵀKA = I holds only to eps λ_1 / λ_d
        cutoff = max(cutoff, np.sqrt(RANK_CUTOFF))
    noise = max(cutoff * lam[0], -10 * lam[-1])  # a negative eigenvalue shows how large K's rounding is
    rank = int(np.count_nonzero(lam[:d] > noise))
    if rank < (asked or 1):
        raise ValueError(
            f"n_components = {asked or 1} exceeds the numerical rank of the kernel matrix, which is {rank}"
        )
    return rank


def refuse_hopeless(model: Any, N: int, d: int, dense_steps: bool) -> None:
    """Raise at once if a fit to N samples cannot fit in memory, or would spend hours in steps written for reading.

    `dense_steps` says that the backend has its own eigen-steps, which are given K as an array.
    """
    C, K = len(model.classes_), len(model.atom_labels_)
    literal = is_literal(model.backend)
    expanded = (C + 1) * d * K if literal or model.l1_penalty is not None else 0

    squares = {"linear": 0, "rbf": 1, "poly": 1}.get(model.kernel, 3)  # a user's kernel is copied while it is checked
    if dense_steps:
        squares = 8 if literal else max(squares, 3)
    changes = []
    if model.kernel != "linear":
        changes.append("kernel='linear'")
    if dense_steps:
        changes.append("backend='fast'")
    way_out = f"use {' and '.join(changes)}, with which no N x N matrix is needed" if changes else "lower n_components"
    require_memory(squares * N**2 + 30 * N * d, f"A fit to {N:,} samples", f"train on fewer samples, or {way_out}")
    require_memory(2 * K**2 + 2 * expanded, f"Coding on {K:,} atoms", "lower n_atoms")

    # An eigen-step takes about (30 + 4C) N³ operations, and each pick of OMP reads the expanded dictionary.
    picks = N * min(int(model.n_nonzero or default_nonzero(d)), K)
    operations = int(model.max_iter) * ((30 + 4 * C) * N**3 + 20 * picks * expanded)
    if literal and operations > DENSE_BUDGET:
        raise ValueError(
            f"backend='literal' would run for hours on {N:,} samples, {K:,} atoms and {model.max_iter} iterations: "
            "use backend='fast', or fewer samples or iterations"
        )
