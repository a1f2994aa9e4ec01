"""`fit` and `predict`: they check their arguments, and run the algorithm of train.py."""

from __future__ import annotations  # so that `help` shows the types by their short names

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparseref.lcc.interface import arguments
from sparseref.lcc.interface.memory import fit_needs
from sparseref.lcc.interface.steps import LITERAL, Steps, steps_for
from sparseref.lcc.loss import SQUARED, Loss
from sparseref.lcc.train import Model, State, outputs, predictor, train
from sparseref.plumbing.arrays import Matrix
from sparseref.plumbing.backend import Backend, resolve
from sparseref.plumbing.checks import as_generator, check_callback, check_iterations, says_stop
from sparseref.plumbing.memory import require_room

__all__ = ["fit", "predict"]


class Settings(NamedTuple):
    """The weights and the loss of a fit, as `fit` describes them."""

    lambda_w: float
    lambda_c: float
    nu: float
    lambda_r: float
    loss: Loss


def fit(
    X: ArrayLike, Y: ArrayLike, m: int, lambda_w: float, lambda_c: float, iterations: int | None,
    *, nu: float = 0, lambda_r: float = 0.1, loss: Loss = SQUARED, head: str | None = None,
    seed: int | np.random.Generator = 0, steps: Backend = LITERAL, callback: Callable[[State], object] | None = None,
) -> Model:
    """Learn a dictionary from samples and their targets, and then a head on the samples' codes.

    X           (d, n), a sample in each column. It is neither centred nor scaled here.
    Y           (q, n), or (n,) for one target; ±1 for the hinge and the logistic loss
    m           the number of atoms; there are fewer if X has fewer distinct columns
    lambda_w    λw, the weight of the labels; 0 is plain LCC
    lambda_c    λc, the weight of locality
    iterations  0 keeps the atoms of k-means, and None leaves it to the callback to stop
    nu          ν, a penalty that keeps the loop's w bounded; the abstract has 0
    lambda_r    λr, the penalty of the head
    loss        ℓ: SQUARED, ABSOLUTE, LOGISTIC or HINGE from `sparseref.lcc.loss`, or your own `Loss`
    head        "ridge" calls the step `ridge` whatever the loss is. "loss" and None minimise ℓ.
    seed        a number or a numpy generator, for k-means
    steps       a backend, such as `fast`; the steps that it lacks are literal
    callback    sees each iteration's `State` (B, S, w), and stops the loop by returning True
    """
    X, Y, m = arguments.for_fit(X, Y, m)
    settings = Settings(
        lambda_w=arguments.weight("lambda_w", lambda_w),
        lambda_c=arguments.weight("lambda_c", lambda_c),
        nu=arguments.weight("nu", nu),
        lambda_r=arguments.weight("lambda_r", lambda_r),
        loss=loss,
    )
    iterations = check_iterations(iterations, check_callback(callback))
    d, n = X.shape
    needs = fit_needs(resolve(steps, LITERAL), n, d, m, len(Y), squared=loss == SQUARED)
    require_room(f"A fit of {m:,} atoms to {n:,} samples of {d:,} features", needs)
    settings = settings._replace(loss=arguments.checked_loss(loss, Y))
    steps = steps_for(steps, LITERAL, settings.loss, head)
    model, _ = run(steps, X, Y, m, settings, iterations, as_generator(seed, "seed"), callback)
    return model


def run(
    steps: Steps, X: Matrix, Y: Matrix, m: int, settings: Settings, iterations: int | None, rng: np.random.Generator,
    callback: Callable[[State], object] | None,
) -> tuple[Model, Matrix]:
    """The start, the loop and the head, on checked arguments. Also returns the features φ(X)."""
    B = steps.lcc_atoms(X=X, m=m, rng=rng)
    states = train(steps, X, Y, B, settings.lambda_w, settings.lambda_c, settings.nu, settings.loss)
    for state in islice(states, iterations):
        B = state.B
        if callback and says_stop(callback(state)):
            break
    return predictor(steps, X, Y, B, settings.lambda_c, settings.lambda_r)


def predict(model: Model, X_new: ArrayLike, *, steps: Backend = LITERAL) -> Matrix:
    """The predictions (q, M) for new samples.

    model  from `fit`, or a `Model` of the arrays that another program trained
    X_new  (d, M), a sample in each column; (d,) is one sample
    steps  a backend, for `lcc_code`
    """
    B, w, b, lambda_c, X_new = arguments.for_predict(model, X_new)
    _, F = outputs(steps, Model(B, w, b, lambda_c), X_new)
    return F
