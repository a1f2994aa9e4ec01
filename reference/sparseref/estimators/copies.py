"""Which rows are as good as training rows, so that a certificate must not take them for new ones.

The rule: a row is a copy if it lies much nearer to a training row than the training rows lie to each other, either as
the tables are, or once both are rounded as one of them has been. derivations/12-generalization.md says what escapes it.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from sparseref.estimators.rows import blocks_of, lift, spaced_rows
from sparseref.plumbing.arrays import Matrix, Vector

Rounding = Callable[[Matrix], Matrix]

CROWDED = 0.01        # the share of training rows whose nearest neighbours set the radius. Fewer new rows lie within it
DIMENSIONS = 16       # a wider table is projected on this many random directions, so that a tree can search it
BLOCK_FLOATS = 2**16  # the entries of a table that are projected at a time
LAST_BITS = 1e-14     # the relative error of rounding to decimal digits in binary arithmetic
MOST_DIGITS = 10      # a finer rounding moves a row by far less than any radius


def copies(X: Matrix, training: Matrix, mean: Vector, scale: float) -> NDArray[np.bool_]:
    """Which rows of X are copies of training rows. `mean` and `scale` are the model's."""
    found = [near_rows(X, training, rounding, mean, scale) for rounding in [unrounded, *roundings_of_one(X, training)]]
    return np.asarray(np.any(found, axis=0))


def near_rows(X: Matrix, training: Matrix, rounding: Rounding, mean: Vector, scale: float) -> NDArray[np.bool_]:
    points = projected(X, rounding, mean, scale)
    training_points = projected(training, rounding, mean, scale)
    tree = KDTree(np.unique(training_points, axis=0))  # or repeated rows would shrink the radius to zero
    neighbours = tree.query_ball_point(points, copy_radius(tree), return_length=True)
    return np.asarray(neighbours > 0)


def copy_radius(tree: KDTree) -> float:
    """Half the distance within which the most crowded 1% of the distinct training rows have another."""
    if tree.n == 1:
        return 0.0
    distances, _ = tree.query(spaced_rows(tree.data), k=[2])  # the nearest row is the row itself
    radius = np.quantile(distances, CROWDED, method="lower") / 2
    closest_pair = 2 / tree.n  # the share of the rows that it makes up, which in a small table is more than 1%
    return float(radius * min(1, CROWDED / closest_pair))


def projected(X: Matrix, rounding: Rounding, mean: Vector, scale: float) -> Matrix:
    """The rounded rows in at most DIMENSIONS coordinates. A random projection roughly keeps the ratios of distances."""
    width = X.shape[1]
    directions = np.eye(width) if width <= DIMENSIONS else np.random.default_rng(0).normal(size=(width, DIMENSIONS))
    points = []
    for block in blocks_of(X, BLOCK_FLOATS // width):
        rows = lift(rounding(block), mean, scale, constant=0)[:-1].T
        # A matrix product could round two equal rows differently. This sum cannot.
        points.append(np.sum(rows[:, :, None] * directions, axis=1))
    return np.vstack(points)


def roundings_of_one(X: Matrix, training: Matrix) -> Iterator[Rounding]:
    """From each family, the coarsest rounding that leaves a table as it is, unless it leaves both so."""
    for family in ROUNDINGS:
        for rounding in family:
            kept = [keeps(rounding, X), keeps(rounding, training)]
            if not any(kept):
                continue
            if not all(kept):
                yield rounding
            break


def keeps(rounding: Rounding, X: Matrix) -> bool:
    blocks = blocks_of(spaced_rows(X), BLOCK_FLOATS // X.shape[1])
    return all(np.allclose(rounding(block), block, rtol=LAST_BITS, atol=0) for block in blocks)


def unrounded(X: Matrix) -> Matrix:
    return X


def to_type(dtype: type[np.floating], X: Matrix) -> Matrix:
    with np.errstate(over="ignore"):
        return X.astype(dtype).astype(float)


def to_decimals(count: int, X: Matrix) -> Matrix:
    return np.round(X, count)


def to_significant_digits(count: int, X: Matrix) -> Matrix:
    sizes = np.maximum(np.abs(X), 1e-290)  # zero has no first digit
    first_digit = np.floor(np.log10(sizes))
    shift = 10.0 ** (count - 1 - first_digit)
    return np.asarray(np.round(X * shift) / shift)


def printed(form: str, rounding: Rounding, X: Matrix) -> Matrix:
    """X as a text file has it. A quick `rounding` agrees with printing in that `form`, but for numbers halfway."""
    halfway = rounding(X * (1 - LAST_BITS)) != rounding(X * (1 + LAST_BITS))
    decided = X.copy()
    decided[halfway] = [float(form % number) for number in X[halfway]]
    return rounding(decided)


ROUNDINGS: list[list[Rounding]] = [  # what narrower types and text files do to numbers, each from coarse to fine
    [np.trunc],
    [partial(to_type, np.float16), partial(to_type, np.float32)],
    [partial(to_decimals, count) for count in range(MOST_DIGITS + 1)],
    [partial(printed, f"%.{count}f", partial(to_decimals, count)) for count in range(MOST_DIGITS + 1)],
    [partial(printed, f"%.{count}g", partial(to_significant_digits, count)) for count in range(1, MOST_DIGITS + 1)],
]
