"""What `fit` and `predict` refuse. None of this is in the paper, and the equations rely on it."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.linalg import eigvalsh
from scipy.sparse.linalg import LinearOperator

from sparseref.plumbing.arrays import Gram, Labels, Matrix
from sparseref.plumbing.checks import as_classes, as_columns, as_matrix, check_integer, number, refuse_tiny, warn

__all__: list[str] = []

LARGEST = 1e290     # the entries of K are squares already
ASYMMETRY = 1e-3    # of K's largest entry: far more than float32 leaves
CANCELLED = 0.1     # the same for a centred K, since centring cancels the leading digits and keeps the rounding
INDEFINITE = 0.1    # negative eigenvalues that add up to this share of the positive ones are not rounding
SAMPLED = 300       # the side of the blocks of K that are examined at a time
VANISHING = 1e-100  # kernel values this small may leave residuals too small to square

TO_SEMIDEFINITE = (
    "If it is an indefinite kernel, drop the directions of its negative eigenvalues, from the values K_new of new "
    "samples too: lam, V = np.linalg.eigh(K); V = V[:, lam > 0]; K = V @ V.T @ K; K_new = V @ V.T @ K_new"
)


def for_fit(K: Any, labels: Any, d: Any, n_atoms: Any, T0: Any) -> tuple[Gram, Labels, int, list[int], int]:
    """The same arguments, checked, with n_atoms as one count for each class."""
    K = as_kernel("K", K)
    N = K.shape[0]
    labels = as_classes("labels", labels, N, "samples in K")
    C = len(np.unique(labels))
    if C < 2 or labels.max() != C - 1:
        raise ValueError("labels must be 0, 1, ..., as np.unique(y, return_inverse=True) gives, of 2 classes or more, "
                         f"but are {np.array2string(np.unique(labels), threshold=8)}")
    d = check_integer("d", number(d))
    if d > N:
        raise ValueError(f"d = {d} exceeds the rank of K, which has only {N} samples")
    sizes = atom_counts(n_atoms, C)
    T0 = code_limit("T0", T0, sum(sizes))
    if min(T0, max(sizes)) >= d:
        warn(f"T0 = {T0} of n_atoms = {max(sizes)} atoms span all d = {d} dimensions, so the residuals of OMP are zero "
             "and rounding picks the class: lower T0, or raise d")
    return K, labels, d, sizes, T0


def for_predict(model: Any, K_new: Any) -> tuple[Matrix, Matrix, Labels, int, Matrix]:
    """A model's A, D, atom_labels and T0, as `loadmat` may have given them too, and K_new."""
    if not all(hasattr(model, name) for name in ("A", "D", "atom_labels", "T0")):
        raise TypeError(f"model must be an mrc.Model, but is a {type(model).__module__}.{type(model).__name__}")
    A = as_matrix("model.A", model.A, "(N, d)", LARGEST)
    D = as_matrix("model.D", model.D, "(d, K)")
    if A.shape[1] != len(D):
        raise ValueError(f"model.A must be (N, d) and model.D (d, K), but they are {A.shape} and {D.shape}")
    atom_labels = as_classes("model.atom_labels", model.atom_labels, D.shape[1], "atoms in model.D")
    K_new = as_columns("K_new", K_new, len(A), "one for each training sample", LARGEST)
    return A, D, atom_labels, code_limit("model.T0", model.T0, D.shape[1]), without_underflow(K_new)


def without_underflow(K_new: Matrix) -> Matrix:
    """Scale up the columns whose squares would vanish, as far from the data under an RBF kernel. (6) sees no scale."""
    size = np.maximum(K_new.max(axis=0), -K_new.min(axis=0))
    tiny = (size > 0) & (size < VANISHING)
    return K_new / np.where(tiny, size, 1) if tiny.any() else K_new


def atom_counts(n_atoms: Any, C: int) -> list[int]:
    counts = np.asarray(n_atoms, dtype=object)
    if counts.size not in (1, C):
        raise ValueError(f"n_atoms must be one number, or one for each of the {C} classes, but is {n_atoms!r:.80}")
    return [check_integer("n_atoms", number(count)) for count in np.resize(counts, C)]


def code_limit(name: str, T0: Any, K: int) -> int:
    """Infinity is no limit, and so is the number of atoms."""
    T0 = number(T0)
    return K if isinstance(T0, float) and T0 == np.inf else check_integer(name, T0)


def as_kernel(name: str, values: Any) -> Gram:
    """A matrix that is square, symmetric and, as far as a sample of it shows, positive semidefinite."""
    K = values if isinstance(values, LinearOperator) else as_matrix(name, values, "(N, N) of kernel values", LARGEST)
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"{name} must be square, N x N for N training samples, but has shape {K.shape}")
    if isinstance(K, LinearOperator):  # it has no entries to look at
        return K
    refuse_tiny(name, K, 1 / LARGEST)
    require_symmetric(name, K)
    every = 1 + len(K) // SAMPLED
    lam = eigvalsh(K[::every, ::every])
    if -lam[lam < 0].sum() > INDEFINITE * lam[lam > 0].sum():
        raise ValueError(f"{name} is not positive semidefinite: it has an eigenvalue of {lam[0]:.2g} or less. "
                         f"It must hold inner products or kernel values, not distances. {TO_SEMIDEFINITE}")
    return K


def require_symmetric(name: str, K: Matrix) -> None:
    i, j = most_asymmetric_entry(K)
    asymmetry = abs(K[i, j] - K[j, i])
    is_centred = abs(K.mean()) <= asymmetry
    share = CANCELLED if is_centred else ASYMMETRY
    if asymmetry > share * max(K.max(), -K.min()):
        raise ValueError(f"{name} is not symmetric: entry ({i}, {j}) is {K[i, j]:g}, and ({j}, {i}) is {K[j, i]:g}. "
                         "If that is only rounding, pass (K + K.T) / 2")


def most_asymmetric_entry(K: Matrix) -> tuple[int, int]:
    """Where K differs most from its transpose. It goes block by block, so as to make no second K."""
    candidates = []
    for top, left in combinations_with_replacement(range(0, len(K), SAMPLED), 2):
        rows = slice(top, top + SAMPLED)
        columns = slice(left, left + SAMPLED)
        difference = np.abs(K[rows, columns] - K[columns, rows].T)
        i, j = np.unravel_index(difference.argmax(), difference.shape)
        candidates.append((difference[i, j], top + int(i), left + int(j)))
    _, row, column = max(candidates)
    return row, column


def warn_of_lost_samples(Z: Matrix) -> None:
    lost = np.count_nonzero(~Z.any(axis=0))
    if lost:
        warn(f"{lost} of the {Z.shape[1]} columns of K_new say nothing of their samples: the latent vector is zero, "
             "so all residuals tie and (6) gives class 0. MaxResidualClassifier asks the nearest training sample then")
