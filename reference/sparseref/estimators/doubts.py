"""Warnings about data and fits that are valid, but probably not what the user wants."""

import sys
import warnings
from typing import Any

import numpy as np

from sparseref.arrays import Labels, Matrix

FAR_OUT = 40      # times the median distance from the median row
VANISHING = 1e-2  # a squared residual below this share of ‖z‖² leaves little to tell classes by


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, and point at the user's line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("sparseref."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def ordinary_rows(X: Matrix, names: Any = None) -> Matrix:
    """X without the outliers that would set its mean and scale. Warns of them, and of a column that drowns the rest."""

    def column(j: Any) -> str:
        return f"column {int(j) if names is None else repr(names[j])}"

    deviations = X - np.median(X[:: 1 + len(X) // 1000], axis=0)
    deviations /= np.abs(deviations).max() or 1  # or the squares of tiny numbers would vanish
    squares = np.einsum("ij,ij->i", deviations, deviations)
    far = squares > FAR_OUT**2 * np.median(squares[squares > 0] if squares.any() else 0)
    if squares[far].sum() > squares[~far].sum():
        i = np.argmax(squares)
        j = np.argmax(np.abs(deviations[i]))
        warn(f"{far.sum()} of {len(X)} rows of X lie far from the rest, most of all row {i}, with {X[i, j]:g} in "
             f"{column(j)}. If that stands for a missing value, fill it in or drop the row")
        X, deviations = X[~far], deviations[~far]
    variance = deviations.var(axis=0)
    j = np.argmax(variance)
    if variance[j] > 0.95 * variance.sum() and np.count_nonzero(np.ptp(X, axis=0)) > 1:
        warn(f"{column(j)} of X holds {variance[j] / variance.sum():.1%} of the variance, so the others hardly count: "
             "consider standardising the columns")
    return X


def warn_of_useless_rbf(K: Matrix, gamma: float) -> None:
    others = K.sum(axis=1) - 1  # each sample's total similarity to the other samples
    if np.median(others) < 1e-3:
        warn(f"gamma = {gamma:g} is too large: the RBF kernel is nearly the identity, so no sample resembles another")
    elif others.mean() > (1 - 1e-3) * (len(K) - 1):
        warn(f"gamma = {gamma:g} is too small, or the samples are all alike: the RBF kernel is nearly constant")


def warn_of_tied_residuals(R: Matrix, Z: Matrix, labels: Labels, sizes: str) -> None:
    """R holds the residuals of the training samples Z. Small ones do no harm as long as they name the right class."""
    best, second = np.sort(R, axis=0)[:2]
    vanishing = second <= VANISHING * np.sum(Z**2, axis=0)
    undecided = (best == second) | vanishing
    if np.mean(best == second) > 0.25 or np.mean(undecided & (R.argmin(axis=0) != labels)) > 0.25:
        warn(f"the classes' residuals tie or nearly vanish on {undecided.mean():.0%} of the training samples, so they "
             f"cannot be told apart. With {sizes} dimensions, every class explains them: use fewer atoms or nonzeros, "
             "a larger l1_penalty if any, or more dimensions, for which the kernel must have the rank")
