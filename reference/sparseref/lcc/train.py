"""The abstract's algorithm, from data to a prediction. Derivation: derivations/10-supervised-lcc.md.

`steps` holds the functions of alternation.py and head.py, or what the caller has put in their place.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparseref.lcc.interface.steps import LITERAL
from sparseref.lcc.loss import SQUARED, Loss
from sparseref.lcc.parabolas import Parabolas
from sparseref.plumbing.arrays import Matrix, Vector
from sparseref.plumbing.backend import Backend, resolve

__all__ = ["Model", "State", "outputs", "predictor", "train"]


class State(NamedTuple):
    """The variables of (1): the atoms B, the codes S, and the weights w, which only serve to shape the atoms."""

    B: Matrix
    S: Matrix
    w: Matrix


class Model(NamedTuple):
    """The atoms and the λc of the feature map φ, and the final linear function wᵀφ(x) + b, which we call the head."""

    B: Matrix  # (d, m)
    w: Matrix  # (m, q)
    b: Vector  # (q,)
    lambda_c: float


def train(
    steps: Backend, X: Matrix, Y: Matrix, B: Matrix, lambda_w: float, lambda_c: float,
    nu: float = 0, loss: Loss = SQUARED,
) -> Iterator[State]:
    """The "simple alternating scheme" for (1). It yields the state after each iteration, until its caller stops.

    The abstract does not say which B to start from. `fit` takes the centres of k-means.
    """
    steps = resolve(steps, LITERAL)        # the caller's steps, and the literal ones for the rest
    if loss != SQUARED:
        steps = Parabolas(steps, loss, Y)  # the same two steps, on a parabola that lies above this loss
    w = np.zeros((B.shape[1], len(Y)))     # so the first codes are those of plain LCC
    while True:
        S = steps.lcc_supervised_code(X=X, Y=Y, B=B, w=w, lambda_w=lambda_w, lambda_c=lambda_c)  # the coding step
        B, w = steps.lcc_basis(X=X, Y=Y, S=S, B=B, lambda_c=lambda_c, nu=nu)                     # the basis step
        yield State(B, S, w)


def predictor(
    steps: Backend, X: Matrix, Y: Matrix, B: Matrix, lambda_c: float, lambda_r: float
) -> tuple[Model, Matrix]:
    """The model "once we have optimized B", and the features φ(X) on which its head was fitted.

    For another loss than the squared one, `fit` puts the `loss_head` of risk.py in the place of `ridge`.
    """
    steps = resolve(steps, LITERAL)
    Phi = steps.lcc_code(X=X, B=B, lambda_c=lambda_c)  # the feature map, which sees no labels
    w, b = steps.ridge(S=Phi, Y=Y, lambda_r=lambda_r)  # "regularized empirical risk minimization"
    return Model(B, w, b, lambda_c), Phi


def outputs(steps: Backend, model: Model, X_new: Matrix) -> tuple[Matrix, Matrix]:
    """The features φ(x) of new samples, (m, M), and their predictions wᵀφ(x) + b, (q, M)."""
    steps = resolve(steps, LITERAL)
    Phi = steps.lcc_code(X=X_new, B=model.B, lambda_c=model.lambda_c)
    return Phi, model.w.T @ Phi + model.b[:, None]
