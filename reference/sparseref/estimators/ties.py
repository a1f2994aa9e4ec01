"""Our tie rules, on which neither paper speaks. The order of the labels plays no part in them.

Classes tie if their scores differ by rounding alone, or if none of them explains the sample. Of the tied classes, the
one with the nearest reference row wins. The reference rows are the training samples if the model has them anyway, as
non-linear MRC does, and otherwise the means of the classes.
"""

import sys

import numpy as np
from numpy.typing import NDArray

from sparseref.plumbing.arrays import Labels, Matrix

Tied = NDArray[np.bool_]

EQUAL_RESIDUALS = 1e-12  # of ‖z‖²: a squared residual is a difference of terms that large, so this much is rounding
EQUAL_SCORES = 1e-9      # LCC's scores are of order 1, and come through two linear systems, which lose some digits
EQUAL_DISTANCES = 1e-9   # of the least distance: the units of X must not decide between equally near rows
UNEXPLAINED = 1e-6       # a class that explains less than this share of κ(x, x) has no claim on x
UNDERFLOW = 1e-290       # a smaller square has lost its digits


def levelled_residuals(R: Matrix, Z: Matrix) -> Matrix:
    """MRC's residuals (C, n), of which those that differ from the best by rounding alone are made equal to it."""
    best = R.min(axis=0)
    rounding = EQUAL_RESIDUALS * np.sum(Z**2, axis=0)
    return np.where(R <= best + rounding, best, R)


def levelled_scores(scores: Matrix) -> Matrix:
    """LCC's scores (n, C), likewise."""
    best = scores.max(axis=1, keepdims=True)
    return np.where(scores >= best - EQUAL_SCORES, best, scores)


def unexplained(R: Matrix, Z: Matrix, diagonal: float) -> Tied:
    """The samples so far from the data that all classes tie. `diagonal` is κ(x, x) if that is constant, and else 0."""
    explained = np.sum(Z**2, axis=0) - R.min(axis=0)
    return np.asarray(np.abs(explained) < max(UNEXPLAINED * diagonal, UNDERFLOW))


def best_classes(scores: Matrix) -> Tied:
    """(n, C): the classes that have a sample's highest score."""
    return np.asarray(scores == scores.max(axis=1, keepdims=True))


def class_means(X: Matrix, labels: Labels) -> tuple[Matrix, Labels]:
    """The means of the classes and their labels: the commonest class first, and equally common ones as they appear."""
    _, first_row, counts = np.unique(labels, return_index=True, return_counts=True)
    order = np.lexsort([first_row, -counts])
    return np.array([X[labels == c].mean(axis=0) for c in order]), order


def distances_to(references: Matrix, X: Matrix) -> Matrix:
    """(n, L): the squared distances to the reference rows, less a sample's own square, which could drown them."""
    centre = np.median(references[:100], axis=0)  # any point among the data will do
    L = references - centre
    return np.asarray(np.einsum("lf,lf->l", L, L) - 2 * (X - centre) @ L.T)


def nearest_class(distances: Matrix, labels: Labels) -> int:
    """The label of the nearest reference row. Equally near ones vote, and then the earliest decides."""
    least = distances.min()
    voters = labels[distances <= least + EQUAL_DISTANCES * abs(least)]
    votes = np.bincount(voters)
    return int(voters[np.argmax(votes[voters])])


def just_above(score: float) -> float:
    """The winner's score, so that `decision_function` agrees with `predict`."""
    return float(score + max(np.spacing(abs(score)), sys.float_info.min))
