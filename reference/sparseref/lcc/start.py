"""The first dictionary, which the abstract leaves open. Ours is k-means: near atoms are what locality asks for."""

import numpy as np

from sparseref.kernels import squared_distances
from sparseref.plumbing.arrays import Labels, Matrix, in_float64

__all__ = ["k_means"]

LLOYD_ITERATIONS = 10  # part of what the start is: nothing relies on its having settled
EQUALLY_NEAR = 1e-7    # squared distances this close, as a share of a typical one, are tied: units must not decide


@in_float64
def k_means(X: Matrix, m: int, rng: np.random.Generator) -> Matrix:
    """m centres for the columns of X, by Lloyd's iteration. Fewer if X has fewer distinct columns."""
    B = X[:, spread_out(X, m, rng)]
    for _ in range(LLOYD_ITERATIONS):
        nearest = nearest_centres(X, B)
        for j in np.unique(nearest):
            B[:, j] = X[:, nearest == j].mean(axis=1)
    return B


def spread_out(X: Matrix, m: int, rng: np.random.Generator) -> list[int]:
    """k-means++: draw each sample with a chance proportional to its squared distance from those drawn before."""
    n = X.shape[1]
    chosen = [int(rng.integers(n))]
    distance = np.full(n, np.inf)
    while len(chosen) < m:
        distance = np.minimum(distance, squared_distances(X[:, chosen[-1:]], X)[0])
        if not distance.any():
            break
        chosen.append(int(rng.choice(n, p=distance / distance.sum())))
    return chosen


def nearest_centres(X: Matrix, B: Matrix) -> Labels:
    """The centre nearest to each sample. Our tie rule: of those equally near but for rounding, the first."""
    distances = squared_distances(B, X)
    tied = distances <= distances.min(axis=0) + EQUALLY_NEAR * np.median(distances)
    return np.asarray(np.argmax(tied, axis=0))
