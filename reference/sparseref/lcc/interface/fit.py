"""`fit` and `predict`: they check their arguments, and run the algorithm of train.py."""

from collections.abc import Callable
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from sparseref.lcc.interface import arguments
from sparseref.lcc.interface.steps import LITERAL
from sparseref.lcc.loss import SQUARED, Loss
from sparseref.lcc.risk import fit_head
from sparseref.lcc.train import Model, State, outputs, train
from sparseref.plumbing.arrays import Matrix
from sparseref.plumbing.backend import Backend, resolve
from sparseref.plumbing.checks import as_generator, check_callback, check_iterations, says_stop

__all__ = ["fit", "predict"]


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
    head        "ridge", or "loss" to minimise ℓ. None is "loss", unless the backend's `ridge` is another head.
    seed        a number or a numpy generator, for k-means
    steps       a backend, such as `fast`; the steps that it lacks are literal
    callback    sees the `State` after each iteration, and stops the loop by returning True
    """
    X, Y, m = arguments.for_fit(X, Y, m)
    lambda_w, lambda_c, nu, lambda_r = arguments.weights(lambda_w=lambda_w, lambda_c=lambda_c, nu=nu, lambda_r=lambda_r)
    loss, head = arguments.checked_loss(loss, Y), arguments.checked_head(head)
    iterations = check_iterations(iterations, check_callback(callback))
    steps = resolve(steps, LITERAL)

    B = steps.lcc_atoms(X=X, m=m, rng=as_generator(seed, "seed"))                    # the start
    for state in islice(train(steps, X, Y, B, lambda_w, lambda_c, nu, loss), iterations):
        B = state.B
        if callback and says_stop(callback(state)):
            break
    Phi = steps.lcc_code(X=X, B=B, lambda_c=lambda_c)                                # φ, which sees no labels
    w, b = fit_head(steps, Phi, Y, lambda_r, loss, head)                             # the head
    return Model(B, w, b, lambda_c)


def predict(model: Model, X_new: ArrayLike, *, steps: Backend = LITERAL) -> Matrix:
    """The predictions (q, M) for new samples.

    model  from `fit`, or a `Model` of the arrays that another program trained
    X_new  (d, M), a sample in each column; (d,) is one sample
    steps  a backend, for `lcc_code`
    """
    B, w, b, lambda_c, X_new = arguments.for_predict(model, X_new)
    _, F = outputs(resolve(steps, LITERAL), Model(B, w, b, lambda_c), X_new)
    return F
