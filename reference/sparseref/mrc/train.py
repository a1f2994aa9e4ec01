"""Figure 1 from Input to Output, and the prediction of Section 7.

`train` and `class_residuals` are the algorithm. `fit` and `predict` check their arguments, and call them.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparseref.arrays import Codes, Gram, Labels, Matrix
from sparseref.backend import Backend, resolve
from sparseref.checks import as_generator, check_callback, check_iterations, says_stop
from sparseref.mrc import arguments
from sparseref.mrc.backend import LITERAL, Steps, with_alpha
from sparseref.mrc.residual import classify
from sparseref.solvers.omp import lengths

__all__ = ["Model", "State", "class_residuals", "fit", "predict", "train"]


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
    steps: Steps, K: Gram, labels: Labels, d: int, atom_labels: Labels, T0: int, rng: np.random.Generator
) -> Iterator[State]:
    """Figure 1: yield the start, and then the state after each iteration, for ever.

    The steps marked * depart from the figure; those of `as_printed()` follow it.
    """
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


def class_residuals(steps: Steps, model: Model, K_new: Matrix) -> tuple[Matrix, Matrix]:
    """Section 7: the latent vectors Z (d, M) of new samples, and their squared residuals R (C, M)."""
    Z = model.A.T @ K_new                                                                        # (31)
    R = steps.mrc_residuals(Z=Z, D=model.D, atom_labels=model.atom_labels, T0=model.T0)          # (3), (5)
    return Z, R


def fit(
    K: Gram, labels: ArrayLike, d: int, n_atoms: ArrayLike, T0: int, iterations: int | None,
    *, alpha: float | None = None, seed: int | np.random.Generator = 0, steps: Backend = LITERAL,
    callback: Callable[[State], object] | None = None,
) -> Model:
    """Figure 1, from Input to Output.

    K           (N, N), the kernel matrix of the training samples: YᵀY for samples in the columns of Y
    labels      (N,), their classes 0, ..., C − 1
    d           the dimension of the latent space, at most the rank of K
    n_atoms     K_c, the size of a class's dictionary: one number, or (C,)
    T0          the most atoms in a code; keep it well below d
    iterations  0 returns the start, and None leaves it to the callback to stop
    alpha       α of (19) to (28), the price of using another class's atoms. None is C / (C − 1), and 0 is plain OMP.
    seed        a number or a numpy generator, for drawing the atoms
    steps       a backend, such as `fast` or `as_printed()`; the steps that it lacks are literal
    callback    sees the `State` after each iteration, and stops the loop by returning True
    """
    K, labels, d, atom_labels, T0 = arguments.for_fit(K, labels, d, n_atoms, T0)
    iterations = check_iterations(iterations, check_callback(callback))
    steps = with_alpha(resolve(steps, LITERAL), alpha)

    states = train(steps, K, labels, d, atom_labels, T0, as_generator(seed, "seed"))
    state = next(states)
    for state in islice(states, iterations):
        if callback and says_stop(callback(state)):
            break
    B = steps.mrc_coefficients(K=K, A=state.A, D=state.D)
    return Model(state.A, B, state.D, state.X, atom_labels, T0)                                  # Output


def predict(model: Model, K_new: ArrayLike, *, steps: Backend = LITERAL) -> Labels:
    """The classes (M,) of new samples.

    model  from `fit`, or a `Model` of the arrays that another program trained
    K_new  (N, M), the kernel values of the N training samples with M new ones; (N,) is one sample
    steps  a backend, for `mrc_residuals`
    """
    A, D, atom_labels, T0, K_new = arguments.for_predict(model, K_new)
    Z, R = class_residuals(resolve(steps, LITERAL), Model(A, None, D, None, atom_labels, T0), K_new)
    arguments.warn_of_lost_samples(Z)
    return classify(R)                                                                           # (6)
