"""`fit` and `predict`: they check their arguments, and run the algorithm of train.py."""

from __future__ import annotations  # so that `help` shows the types by their short names

from collections.abc import Callable
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from sparseref.mrc.interface import arguments
from sparseref.mrc.interface.memory import fit_needs
from sparseref.mrc.interface.steps import LITERAL, with_alpha
from sparseref.mrc.residual import classify
from sparseref.mrc.train import Model, State, class_residuals, train
from sparseref.plumbing.arrays import Gram, Labels
from sparseref.plumbing.backend import Backend, resolve
from sparseref.plumbing.checks import as_generator, check_callback, check_iterations, says_stop
from sparseref.plumbing.memory import Need, require_room

__all__ = ["fit", "predict"]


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
    callback    sees each iteration's `State` (A, Z, D, X, atom_labels), and stops the loop by returning True
    """
    K, labels, d, atom_counts, T0 = arguments.for_fit(K, labels, d, n_atoms, T0)
    iterations = check_iterations(iterations, check_callback(callback))
    steps = with_alpha(resolve(steps, LITERAL), alpha)
    N = len(labels)
    n_all_atoms = sum(atom_counts)
    output = Need("the output B", 2 * N * n_all_atoms, "lower n_atoms")
    require_room(f"A fit of {n_all_atoms:,} atoms to {N:,} samples", [*fit_needs(steps, N, d, atom_counts, T0), output])
    atom_labels = np.repeat(np.arange(len(atom_counts)), atom_counts)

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
    Z, R = class_residuals(steps, Model(A, None, D, None, atom_labels, T0), K_new)
    arguments.warn_of_lost_samples(Z)
    return classify(R)                                                                           # (6)
