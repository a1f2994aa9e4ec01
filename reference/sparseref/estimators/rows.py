"""What the estimators read off the rows of a table: their units, their outliers, and which of them are equal."""

from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparseref.lcc.head import centred
from sparseref.plumbing.arrays import Matrix, Vector
from sparseref.plumbing.checks import LARGEST, warn

FAR_OUT = 40  # times the median distance from the median row


def mean_and_scale(X: Matrix) -> tuple[Vector, float]:
    """The mean row, and the root mean square distance of the rows from it; 1 if they are all equal."""
    deviations = centred(X.T).T
    mean, largest = X[0] - deviations[0], max(deviations.max(), -deviations.min())
    if largest == 0:
        return mean, 1.0
    deviations /= largest  # or the squares of tiny numbers would vanish
    return mean, float(largest * np.linalg.norm(deviations) / np.sqrt(len(X)))


def lift(X: Matrix, mean: Vector | float, scale: float, constant: float) -> Matrix:
    """The rows of X as LCC's steps see them: centred, scaled, with the constant coordinate, and as columns."""
    lifted = np.full((len(X), X.shape[1] + 1), float(constant))
    coordinates = np.subtract(X, mean, out=lifted[:, :-1])
    np.clip(coordinates, -LARGEST * scale, LARGEST * scale, out=coordinates)  # or squares overflow
    coordinates /= scale
    return lifted.T


def outliers(X: Matrix) -> tuple[NDArray[np.bool_], Matrix]:
    """Which rows lie so far out that they would set the mean and the scale; and X less its median, in some unit."""
    deviations = X - np.median(X[:: 1 + len(X) // 1000], axis=0)
    deviations /= max(deviations.max(), -deviations.min()) or 1  # or the squares of tiny numbers would vanish
    squares = np.einsum("ij,ij->i", deviations, deviations)
    far = squares > FAR_OUT**2 * np.median(squares[squares > 0] if squares.any() else 0)
    return far & (squares[far].sum() > squares[~far].sum()), deviations


def ordinary_rows(X: Matrix, names: Any = None) -> Matrix:
    """X without its outliers. Warns of them, and of a column that drowns the rest."""

    def column(j: Any) -> str:
        return f"column {int(j) if names is None else repr(names[j])}"

    far, deviations = outliers(X)
    if far.any():
        i, j = np.unravel_index(np.argmax(np.abs(deviations)), X.shape)
        warn(f"{far.sum()} of {len(X)} rows of X lie far from the rest, most of all row {i}, with {X[i, j]:g} in "
             f"{column(j)}. If that stands for a missing value, fill it in or drop the row")
        X, deviations = X[~far], deviations[~far]
    deviations -= deviations.mean(axis=0)
    variance = np.einsum("ij,ij->j", deviations, deviations)
    j = np.argmax(variance)
    if variance[j] > 0.95 * variance.sum() and np.count_nonzero(np.ptp(X, axis=0)) > 1:
        warn(f"{column(j)} of X holds {variance[j] / variance.sum():.1%} of the variance, so the others hardly count: "
             "consider standardising the columns")
    return X


def digests(X: Matrix) -> NDArray[np.uint64]:
    """64 bits for each row, equal for equal rows on every machine. Adding 0.0 turns −0.0 into 0.0."""
    return np.frombuffer(b"".join(sha256((x + 0.0).astype("<f8").tobytes()).digest()[:8] for x in X), "<u8")
