"""What the estimators read off the rows of a table: their units, their outliers, and which of them are equal."""

from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparseref.lcc.head import centred
from sparseref.plumbing.arrays import Labels, Matrix, Vector, largest_entry
from sparseref.plumbing.checks import LARGEST, warn

FAR_OUT = 40        # times the median distance from the median row: a normal sample never lies that far
DROWNING = 0.95     # a column with this share of the variance decides nearly every distance alone
ENOUGH_ROWS = 1000  # to estimate a median or a quantile of a table


def blocks_of(X: Matrix, size: int) -> list[Matrix]:
    """Views of X, of `size` rows each but at least one."""
    size = max(1, size)
    return [X[start : start + size] for start in range(0, len(X), size)]


def spaced_rows(X: Matrix) -> Matrix:
    """At most ENOUGH_ROWS evenly spaced rows of X."""
    return X[:: 1 + len(X) // ENOUGH_ROWS]


def mean_and_scale(X: Matrix) -> tuple[Vector, float]:
    """The mean row, and the root mean square distance of the rows from it; 1 if they are all equal."""
    deviations = centred(X.T).T
    mean = X[0] - deviations[0]
    largest = largest_entry(deviations)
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


def from_the_median(X: Matrix) -> Matrix:
    """X less its median row, scaled to a largest entry of 1 so that the squares of tiny numbers do not vanish."""
    deviations = X - np.median(spaced_rows(X), axis=0)
    deviations /= largest_entry(deviations) or 1
    return np.asarray(deviations)


def outliers(deviations: Matrix) -> NDArray[np.bool_]:
    """Which rows of `from_the_median(X)` lie so far out that they would set the mean and the scale."""
    squares = np.einsum("ij,ij->i", deviations, deviations)
    typical = np.median(squares[squares > 0]) if squares.any() else 0
    far = squares > FAR_OUT**2 * typical
    outweigh_the_rest = squares[far].sum() > squares[~far].sum()
    return np.asarray(far & outweigh_the_rest)


def ordinary_rows(X: Matrix, names: Any = None) -> Matrix:
    """X without its outliers. Warns of them, and of a column that drowns the rest."""

    def column(j: Any) -> str:
        return f"column {int(j) if names is None else repr(names[j])}"

    deviations = from_the_median(X)
    far = outliers(deviations)
    if far.any():
        i, j = np.unravel_index(np.argmax(np.abs(deviations)), X.shape)
        warn(f"{far.sum()} of {len(X)} rows of X lie far from the rest, most of all row {i}, with {X[i, j]:g} in "
             f"{column(j)}. If that stands for a missing value, fill it in or drop the row")
        X = X[~far]
        deviations = deviations[~far]

    deviations -= deviations.mean(axis=0)
    variance = np.einsum("ij,ij->j", deviations, deviations)
    j = np.argmax(variance)
    if variance[j] > DROWNING * variance.sum() and np.count_nonzero(np.ptp(X, axis=0)) > 1:
        warn(f"{column(j)} of X holds {variance[j] / variance.sum():.1%} of the variance, so the others hardly count: "
             "consider standardising the columns")
    return X


def row_numbers(X: Matrix) -> Labels:
    """A number from 0 up for each row, which equal rows share. Hashing wide rows is far quicker than sorting them."""
    hashes = [sha256((row + 0.0).tobytes()).digest() for row in X]  # adding 0.0 turns −0.0 into 0.0
    _, numbers = np.unique(hashes, return_inverse=True)
    return numbers
