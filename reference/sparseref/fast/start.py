"""LCC's first dictionary: the k-means of lcc/start.py, with distances from inner products."""

import numpy as np

from sparseref.lcc.start import LLOYD_ITERATIONS, TIE
from sparseref.plumbing.arrays import Matrix, Vector, in_float64

ROUNDING = 1e-12  # all that rounding leaves of the squared distance between equal samples, as a share of their squares


@in_float64
def lcc_atoms(X: Matrix, m: int, rng: np.random.Generator) -> Matrix:
    """m centres for the columns of X, by Lloyd's iteration. Fewer if X has fewer distinct columns."""
    middle = np.median(X[:, :: 1 + X.shape[1] // 100], axis=1, keepdims=True)
    X_0 = X - middle  # distances from inner products lose their digits far from the origin
    squares = np.einsum("di,di->i", X_0, X_0)
    B = X[:, spread_out(X_0, squares, m, rng)]
    for _ in range(LLOYD_ITERATIONS):
        B_0 = B - middle
        distances = squares + np.sum(B_0**2, axis=0)[:, None] - 2 * B_0.T @ X_0
        tied = distances <= distances.min(axis=0) + TIE * typical(squares)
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
        distance = np.minimum(distance, squares + squares[last] - 2 * (X[:, last] @ X))
        distance[distance <= ROUNDING * (typical(squares) + squares)] = 0
        if not distance.any():
            break
        chosen.append(int(rng.choice(n, p=distance / distance.sum())))
    return chosen


def typical(squares: Vector) -> float:
    """The median, which an outlier cannot move, unless most samples are equal."""
    return float(np.median(squares) or squares.mean())
