"""The abstract's algorithm, from data to a prediction. Derivation: derivations/10-supervised-lcc.md.

`train`, `fit_head` and `outputs` are the algorithm. `fit` and `predict` check their arguments, and call them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparseref.lcc.interface.steps import LITERAL, Steps
from sparseref.lcc.loss import SQUARED, Loss
from sparseref.lcc.parabolas import Parabolas
from sparseref.plumbing.arrays import Matrix, Vector
from sparseref.plumbing.backend import Backend, resolve

__all__ = ["Model", "State", "outputs", "train"]


class State(NamedTuple):
    """The variables of the objective after an iteration. This w shapes the atoms, and is not the head."""

    B: Matrix
    S: Matrix
    w: Matrix


class Model(NamedTuple):
    """The dictionary and the λc of the feature map φ, and the head wᵀφ(x) + b."""

    B: Matrix  # (d, m)
    w: Matrix  # (m, q)
    b: Vector  # (q,)
    lambda_c: float


def train(
    steps: Backend, X: Matrix, Y: Matrix, B: Matrix, lambda_w: float, lambda_c: float,
    nu: float = 0, loss: Loss = SQUARED,
) -> Iterator[State]:
    """Start from the dictionary B and yield the state after each iteration, for ever. No step raises the objective."""
    steps = Parabolas(resolve(steps, LITERAL), loss, Y)  # for the squared loss, the steps as they are
    w = np.zeros((B.shape[1], len(Y)))                   # so the first codes are those of plain LCC
    while True:
        S = steps.lcc_supervised_code(X=X, Y=Y, B=B, w=w, lambda_w=lambda_w, lambda_c=lambda_c)  # the coding step
        B, w = steps.lcc_basis(X=X, Y=Y, S=S, B=B, lambda_c=lambda_c, nu=nu)                     # the basis step
        yield State(B, S, w)


def outputs(steps: Steps, model: Model, X_new: Matrix) -> tuple[Matrix, Matrix]:
    """The features φ(x) of new samples, (m, M), and their predictions wᵀφ(x) + b, (q, M)."""
    Phi = steps.lcc_code(X=X_new, B=model.B, lambda_c=model.lambda_c)
    return Phi, model.w.T @ Phi + model.b[:, None]
