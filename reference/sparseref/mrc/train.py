"""Figure 1 from Input to Output, and the prediction of Section 7."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparseref.mrc.interface.steps import LITERAL
from sparseref.plumbing.arrays import Codes, Gram, Labels, Matrix
from sparseref.plumbing.backend import Backend, resolve
from sparseref.solvers.omp import lengths

__all__ = ["Model", "State", "class_residuals", "train"]


class State(NamedTuple):
    """The variables of Figure 1. Z = AᵀK holds the samples in the latent space."""

    A: Matrix
    Z: Matrix
    D: Matrix
    X: Codes
    atom_labels: Labels


class Model(NamedTuple):
    """Figure 1's output, with D = AᵀKB. `predict` reads neither B nor X."""

    A: Matrix            # (N, d)
    B: Matrix | None     # (N, K)
    D: Matrix            # (d, K)
    X: Codes | None      # (K, N), the codes of the last iteration
    atom_labels: Labels  # (K,)
    T0: int


def train(
    steps: Backend, K: Gram, labels: Labels, d: int, atom_labels: Labels, T0: int, rng: np.random.Generator
) -> Iterator[State]:
    """Figure 1: yield the start, and then the state after each iteration, for ever.

    The steps marked * depart from the figure; those of `as_printed()` follow it.
    """
    steps = resolve(steps, LITERAL)  # the caller's steps, and the literal ones for the rest
    A = steps.mrc_init(K=K, d=d)                                                                 # Initialize *
    Z = A.T @ K
    D = steps.mrc_atoms(Z=Z, labels=labels, atom_labels=atom_labels, rng=rng)                    # *
    X = np.broadcast_to(0.0, (len(atom_labels), len(labels)))  # no codes yet: zeros that take no memory
    while True:
        yield State(A, Z, D, X, atom_labels)
        D = D / lengths(D)  # changes no OMP approximation, and keeps the codes on one scale
        X = steps.mrc_code(Z=Z, labels=labels, D=D, atom_labels=atom_labels, T0=T0)              # Stage 1
        D = steps.mrc_dictionary(Z=Z, labels=labels, D=D, atom_labels=atom_labels, X=X)          # Stage 2
        A, D = steps.mrc_transform(K=K, labels=labels, A=A, D=D, atom_labels=atom_labels, X=X)   # Stage 3 *
        Z = A.T @ K
        D = steps.mrc_unused(Z=Z, labels=labels, D=D, atom_labels=atom_labels, X=X, rng=rng)     # *


def class_residuals(steps: Backend, model: Model, K_new: Matrix) -> tuple[Matrix, Matrix]:
    """Section 7: the latent vectors Z (d, M) of new samples, and their squared residuals R (C, M)."""
    steps = resolve(steps, LITERAL)
    Z = model.A.T @ K_new                                                                        # (31)
    R = steps.mrc_residuals(Z=Z, D=model.D, atom_labels=model.atom_labels, T0=model.T0)          # (3), (5)
    return Z, R
