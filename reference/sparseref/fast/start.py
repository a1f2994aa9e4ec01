"""LCC's first dictionary: the k-means of lcc/start.py, with distances from inner products."""

import numpy as np

from sparseref.fast.kernels import rough_centre
from sparseref.lcc.start import EQUALLY_NEAR, LLOYD_ITERATIONS
from sparseref.plumbing.arrays import Matrix, Vector, in_float64

SAME = 1e-12  # all that rounding leaves of the squared distance between equal samples, as a share of their squares


@in_float64
def lcc_atoms(X: Matrix, m: int, rng: np.random.Generator) -> Matrix:
    """m centres for the columns of X, by Lloyd's iteration. Fewer if X has fewer distinct columns."""
    middle = rough_centre(X)
    X_0 = X - middle
    squares = np.einsum("di,di->i", X_0, X_0)
    B = X[:, spread_out(X_0, squares, m, rng)]
    for _ in range(LLOYD_ITERATIONS):
        B_0 = B - middle
        distances = squares + np.sum(B_0**2, axis=0)[:, None] - 2 * B_0.T @ X_0
        tied = distances <= distances.min(axis=0) + EQUALLY_NEAR * typical(squares)
        nearest = np.argmax(tied, axis=0)
        for j in np.unique(nearest):
            B[:, j] = X[:, nearest == j].mean(axis=1)
    return B


def spread_out(X: Matrix, squares: Vector, m: int, rng: np.random.Generator) -> list[int]:
    """k-means++: draw each sample with a chance proportional to its squared distance from those drawn before."""
    n = X.shape[1]
    chosen = [int(rng.integers(n))]
    distance = np.full(n, np.inf)
    while len(chosen) < m:
        last = chosen[-1]
        from_last = squares + squares[last] - 2 * (X[:, last] @ X)
        distance = np.minimum(distance, from_last)
        distance[distance <= SAME * (typical(squares) + squares)] = 0
        if not distance.any():
            break
        chosen.append(int(rng.choice(n, p=distance / distance.sum())))
    return chosen


def typical(squares: Vector) -> float:
    """The median, which an outlier cannot move. If most samples are equal it is zero, and the mean stands in."""
    median = float(np.median(squares))
    return median if median > 0 else float(squares.mean())
