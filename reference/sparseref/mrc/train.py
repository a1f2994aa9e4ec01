"""Figure 1 from Input to Output, and the prediction of Section 7."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from sparseref.arrays import Codes, Gram, Labels, Matrix, in_float64
from sparseref.backend import Backend
from sparseref.mrc.atoms import sample_atoms
from sparseref.mrc.backend import LITERAL, Steps
from sparseref.mrc.blocks import label_atoms
from sparseref.mrc.residual import classify
from sparseref.solvers.omp import lengths

__all__ = ["Model", "State", "fit", "predict", "sample_atoms"]


class Model(NamedTuple):
    """Figure 1's output, with D = AᵀKB. `predict` reads neither B nor X."""

    A: Matrix            # (N, d)
    B: Matrix            # (N, K)
    D: Matrix            # (d, K)
    X: Codes             # (K, N), the codes of the last iteration
    atom_labels: Labels  # (K,)
    T0: int


class State(NamedTuple):
    """What a callback sees after an iteration. Z = AᵀK holds the samples in the latent space."""

    A: Matrix
    Z: Matrix
    D: Matrix
    X: Codes
    atom_labels: Labels


@in_float64
def fit(
    K: Gram, labels: Labels, d: int, n_atoms: ArrayLike, T0: int, iterations: int,
    *, seed: int | np.random.Generator = 0, steps: Backend = LITERAL, callback: Callable[[State], object] | None = None,
) -> Model:
    """Figure 1, on the kernel matrix K (N, N) of samples whose labels are 0, ..., C − 1.

    n_atoms is K_c: one number, or one for each class. A callback that returns True stops the loop.
    The steps marked * depart from the figure; `steps=as_printed()` follows it.
    """
    steps, rng = Steps.of(steps), np.random.default_rng(seed)
    atom_labels = label_atoms(labels, n_atoms, N=K.shape[0])

    A = steps.mrc_init(K=K, d=d)                                                                 # Initialize *
    Z = A.T @ K
    D = steps.mrc_atoms(Z=Z, labels=labels, atom_labels=atom_labels, rng=rng)                    # *
    X: Codes = csr_array((len(atom_labels), len(labels)))  # no codes yet
    for _ in range(iterations):
        D = D / lengths(D)  # changes no OMP approximation, and keeps a short atom from dominating (23)
        X = steps.mrc_code(Z=Z, labels=labels, D=D, atom_labels=atom_labels, T0=T0)              # Stage 1
        D = steps.mrc_dictionary(Z=Z, labels=labels, D=D, atom_labels=atom_labels, X=X)          # Stage 2
        A, D = steps.mrc_transform(K=K, labels=labels, A=A, D=D, atom_labels=atom_labels, X=X)   # Stage 3 *
        Z = A.T @ K
        D = steps.mrc_unused(Z=Z, labels=labels, D=D, atom_labels=atom_labels, X=X, rng=rng)     # *
        if callback and callback(State(A, Z, D, X, atom_labels)):
            break
    B = steps.mrc_coefficients(K=K, A=A, D=D)
    return Model(A, B, D, X, atom_labels, T0)                                                    # Output


@in_float64
def predict(model: Model, K_new: Matrix, *, steps: Backend = LITERAL) -> Labels:
    """The classes of M new samples, from their kernel values K_new (N, M) with the training samples."""
    steps = Steps.of(steps)
    Z = model.A.T @ K_new                                                                        # (31)
    R = steps.mrc_residuals(Z=Z, D=model.D, atom_labels=model.atom_labels, T0=model.T0)          # (3), (5)
    return classify(R)                                                                           # (6)
