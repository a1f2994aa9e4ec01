"""What the abstract leaves open before its loop can run: the units of the data."""

import numpy as np

from sparseref.arrays import Matrix, Vector
from sparseref.lcc.head import centred


def mean_and_scale(X: Matrix) -> tuple[Vector, float]:
    """The mean row, and the root mean square distance of the rows from it; 1 if they are all equal."""
    deviations = centred(X.T).T
    mean, largest = X[0] - deviations[0], max(deviations.max(), -deviations.min())
    if largest == 0:
        return mean, 1.0
    deviations /= largest  # or the squares of tiny numbers would vanish
    return mean, float(largest * np.linalg.norm(deviations) / np.sqrt(len(X)))
