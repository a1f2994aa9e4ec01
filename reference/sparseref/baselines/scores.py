"""What the baselines share in judging a sample: only its direction counts, and the data breaks ties."""

import numpy as np

from sparseref.arrays import Labels, Matrix
from sparseref.mrc.blocks import classes
from sparseref.solvers.omp import lengths

TIE = 1e-10  # costs of a unit sample that are closer than this differ by rounding


def unit_columns(Y: Matrix) -> Matrix:
    """Y's columns at unit length. Dividing by the largest entry first keeps the squares of tiny numbers."""
    largest = np.abs(Y).max(axis=0)
    Y = Y / np.where(largest > 0, largest, 1)
    return Y / lengths(Y)


def class_scores(costs: Matrix, Z: Matrix, D: Matrix, atom_labels: Labels) -> Matrix:
    """(n, C) scores from (C, n) costs. Of classes that tie, the one with the atom nearest the sample's line wins.

    They tie where every code is zero, or where every class explains the sample.
    """
    scores, best = -costs, costs <= costs.min(axis=0) + TIE
    tied = np.flatnonzero(best.sum(axis=0) > 1)
    for c in classes(atom_labels):
        cosines = np.abs(unit_columns(D[:, atom_labels == c]).T @ Z[:, tied]).max(axis=0)
        scores[c, tied] = np.where(best[c, tied], TIE * cosines - costs[:, tied].min(axis=0), scores[c, tied])
    return scores.T
