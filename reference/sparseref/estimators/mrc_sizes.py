"""The sizes that MaxResidualClassifier chooses when it is given none, and the memory that a fit takes."""

import numpy as np

from sparseref.estimators.rows import row_numbers
from sparseref.plumbing.arrays import Labels, Matrix
from sparseref.plumbing.checks import refuse_tiny
from sparseref.plumbing.memory import Need

UNCAPPED = 0.95    # the share of the rows whose lengths count in full toward the default gamma
SMALLEST = 1e-150  # the squares of smaller numbers vanish


def default_components(C: int) -> int:
    return min(60 + 4 * C, 300)


def default_atoms(class_sizes: Labels) -> int:
    """One modest count for all classes, because residuals favour the class with more atoms.

    It stays below the smallest class's size, unless that class is so small that the others would starve.
    """
    typical = np.exp(np.log(class_sizes).mean())
    count = int(np.clip(0.75 * typical ** (2 / 3), 2, 100))
    below_smallest = int(class_sizes.min()) - 1
    if below_smallest < count / 2:
        return count
    return min(count, below_smallest)


def default_nonzero(d: int) -> int:
    """Well below d, where every class would explain every sample."""
    return int(np.clip(d // 4, 1, 15))


def default_gamma(X: Matrix) -> float:
    """One over the mean squared length of the rows. The longest 5% are capped, so that an outlier does not set it."""
    refuse_tiny("X, as the kernel sees it,", X, SMALLEST)
    squares = np.einsum("ij,ij->i", X, X)
    typical = np.minimum(squares, np.quantile(squares, UNCAPPED, method="lower")).mean()
    return 1 / float(typical or squares.mean() or 1)


def prototypes(X: Matrix, labels: Labels) -> Labels | None:
    """If some row occurs with several labels: one sample of each distinct row, with its commonest label. Else None.

    A residual does not see how often a class has a row. With an atom for it in every class, they would all tie.
    """
    row = row_numbers(X)
    pairs = np.column_stack([row, labels])
    _, first_of_pair, counts = np.unique(pairs, axis=0, return_index=True, return_counts=True)
    if len(counts) == row.max() + 1:  # as many pairs of a row and a label as rows
        return None
    commonest_first = first_of_pair[np.lexsort([first_of_pair, -counts])]
    _, first_of_row = np.unique(row[commonest_first], return_index=True)
    return np.sort(commonest_first[first_of_row])


def kernel_needs(kernel: object, N: int, n_features: int, d: int) -> list[Need]:
    """The memory that the estimator takes beside the loop's own. The factors are measured, and rounded up."""
    copies = 1 if kernel == "precomputed" else 4
    rows = copies * (N + 2) + 2 * d  # W and its copy have d rows each
    samples = Need("the copies of the samples", rows * n_features, "use fewer samples or features")
    if kernel == "linear":
        return [samples]
    matrices = 1 if kernel in ("rbf", "poly") else 3  # a user's own matrix is copied to be checked
    return [samples, Need("the N x N kernel matrix", matrices * N**2, "use fewer samples, or kernel='linear'")]
