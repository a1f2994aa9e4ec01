"""The abstract's algorithm, from data to a prediction. Derivation: derivations/10-supervised-lcc.md."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from sparseref.arrays import Matrix, Vector, in_float64
from sparseref.backend import Backend
from sparseref.lcc.backend import LITERAL, Steps
from sparseref.lcc.loss import SQUARED, Loss

__all__ = ["Model", "State", "fit", "predict", "train"]


class Model(NamedTuple):
    """The dictionary and the λc of the feature map φ, and the head wᵀφ(x) + b."""

    B: Matrix  # (d, m)
    w: Matrix  # (m, q)
    b: Vector  # (q,)
    lambda_c: float


class State(NamedTuple):
    """The variables of the objective after an iteration. This w shapes the atoms, and is not the head."""

    B: Matrix
    S: Matrix
    w: Matrix


@in_float64
def fit(
    X: Matrix, Y: Matrix, m: int, lambda_w: float, lambda_c: float, iterations: int,
    *, nu: float = 0, lambda_r: float = 0.1, loss: Loss = SQUARED,
    seed: int | np.random.Generator = 0, steps: Backend = LITERAL, callback: Callable[[State], object] | None = None,
) -> Model:
    """Learn m atoms from the samples X (d, n) and their targets Y (q, n), and then a head on their codes.

    `loss` shapes the atoms; `risk.loss_head` makes the head minimise it too.
    A callback that returns True stops the loop.
    """
    steps, Y = Steps.of(steps), np.atleast_2d(Y)
    B = steps.lcc_atoms(X=X, m=m, rng=np.random.default_rng(seed))                   # the start
    for state in islice(train(steps, X, Y, B, lambda_w, lambda_c, nu, loss), iterations):
        B = state.B
        if callback and callback(state):
            break
    Phi = steps.lcc_code(X=X, B=B, lambda_c=lambda_c)                                # φ, which sees no labels
    w, b = steps.ridge(S=Phi, Y=Y, lambda_r=lambda_r)                                # the head
    return Model(B, w, b, lambda_c)


def train(
    steps: Backend, X: Matrix, Y: Matrix, B: Matrix, lambda_w: float, lambda_c: float,
    nu: float = 0, loss: Loss = SQUARED,
) -> Iterator[State]:
    """Start from the dictionary B and yield the state after each iteration, for ever. No step raises the objective.

    Each step sees a squared loss: the parabola above `loss` at the current predictions wᵀS.
    """
    steps = Steps.of(steps)
    S = np.zeros((B.shape[1], X.shape[1]))
    w = np.zeros((B.shape[1], len(Y)))  # so the first codes are those of plain LCC
    while True:
        targets = loss.targets(w.T @ S, Y)
        S = steps.lcc_supervised_code(X=X, Y=targets, B=B, w=w, lambda_w=lambda_w * loss.curvature, lambda_c=lambda_c)
        targets = loss.targets(w.T @ S, Y)
        B, w = steps.lcc_basis(X=X, Y=targets, S=S, B=B, lambda_c=lambda_c, nu=nu / loss.curvature)
        yield State(B, S, w)


@in_float64
def predict(model: Model, X_new: Matrix, *, steps: Backend = LITERAL) -> Matrix:
    """wᵀφ(x) + b for each of the M columns x of X_new: (q, M)."""
    Phi = Steps.of(steps).lcc_code(X=X_new, B=model.B, lambda_c=model.lambda_c)
    return model.w.T @ Phi + model.b[:, None]
