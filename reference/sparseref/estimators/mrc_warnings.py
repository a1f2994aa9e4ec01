"""What MaxResidualClassifier checks after a fit: that its residuals can tell the classes apart."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from sparseref import mrc
from sparseref.estimators import ties
from sparseref.mrc.train import State
from sparseref.plumbing.arrays import Codes, Labels
from sparseref.plumbing.checks import warn
from sparseref.solvers.omp import lengths

CHECKED = 200     # so many training samples are classified, which tells a share to within a few percent
VANISHING = 1e-2  # a squared residual below this share of ‖z‖² leaves little to tell classes by
TOO_MANY = 0.25   # the share of doubtful samples that earns a warning


def warn_of_ties(steps: mrc.Steps, state: State, labels: Labels, T0: int, rng: np.random.Generator) -> None:
    """Residuals that nearly vanish do no harm if they name the right class of samples that are not themselves atoms."""
    checked = rng.permutation(len(labels))[:CHECKED]
    Z = state.Z[:, checked]
    R = steps.mrc_residuals(Z=Z, D=state.D / lengths(state.D), atom_labels=state.atom_labels, T0=T0)
    R = ties.levelled_residuals(R, Z)
    best, second = np.sort(R, axis=0)[:2]
    tied = best == second
    undecided = tied | (second <= VANISHING * np.sum(Z**2, axis=0))
    wrong = R.argmin(axis=0) != labels[checked]
    unproven = wrong | has_own_atom(state.X)[checked]
    if np.mean(tied) > TOO_MANY or np.mean(undecided & unproven) > TOO_MANY:
        most_atoms = np.bincount(state.atom_labels).max()
        warn(f"the classes' residuals tie or nearly vanish on {undecided.mean():.0%} of the training samples, so "
             f"they cannot be told apart. With n_nonzero = {T0} of {most_atoms} atoms in "
             f"n_components = {len(Z)} dimensions, every class explains them: use fewer atoms or nonzeros, a "
             "larger l1_penalty if any, or more dimensions, for which the kernel must have the rank")


def has_own_atom(X: Codes) -> NDArray[np.bool_]:
    """Which samples use some atom more than all other samples do together. That atom is little else than the sample."""
    codes = coo_array(X)
    squares = codes.data**2
    total_of_atom = np.bincount(codes.row, weights=squares, minlength=X.shape[0])
    owners = codes.col[squares > total_of_atom[codes.row] / 2]
    return np.isin(np.arange(X.shape[1]), owners)
