"""States from the middle of fits: on the bundled digits, and on four simulated sensors, where LCC's atoms crowd.

tests/oracle/make_states.py made states.npz. The digits are from MNIST, by LeCun, Cortes and Burges.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import RandomState

from sparseref.kernels import rbf
from sparseref.oracle.contract import Values
from sparseref.oracle.suite.structures import feasible, product
from sparseref.plumbing.arrays import Matrix

STATES = Path(__file__).with_name("states.npz")
KERNELS: dict[str, Callable[[Matrix], Matrix]] = {
    "linear": lambda Y: product(Y.T, Y),
    "rbf": lambda Y: rbf(Y, Y, 1 / Y.var(axis=1).sum()),
    "narrow": lambda Y: rbf(Y, Y, 8 / Y.var(axis=1).sum()),
    "polynomial": lambda Y: (product(Y.T, Y) / (Y * Y).sum(axis=0).mean() + 1) ** 4,
}


@cache
def stored() -> Values:
    with np.load(STATES) as archive:
        return dict(archive)


def state(name: str) -> Values:
    return {key.split(".")[1]: value.astype(float) for key, value in stored().items() if key.startswith(f"{name}.")}


def points(data: str) -> Matrix:
    """600 digits of 14 x 14 pixels in [0, 1], or 2,000 samples of the four sensors."""
    return np.asarray(state(data)["points"] / (1024 if data == "digits" else 1))


def latent(rng: RandomState, N: int = 48) -> Values:
    """The third coding step of a fit on 2,000 digits."""
    values = state("latent")
    return values | {"Z": values["Z"][:, :N], "labels": values["labels"][:N], "lam": 0.05}


def pixels(rng: RandomState, K: int, N: int, T0: int) -> Values:
    """Some digits as the atoms, and others as the samples."""
    Y = points("digits")
    labels = state("digits")["labels"]
    return {"D": Y[:, :K], "atom_labels": labels[:K], "Z": Y[:, -N:], "labels": labels[-N:], "T0": T0}


def start(rng: RandomState, data: str, kernel: str, d: int) -> Values:
    return {"K": KERNELS[kernel](points(data)[:, :600]), "d": d}


def mrc_fit(rng: RandomState, data: str, kernel: str) -> Values:
    values = state(f"{data}_{kernel}")
    K = KERNELS[kernel](points(data)[:, :len(values["A"])])
    A = feasible(K, values["A"])  # it is stored in single precision
    return values | {"K": K, "A": A, "Z": product(A.T, K)}


def lcc_fit(rng: RandomState, data: str, n: int | None = None, **weights: float) -> Values:
    values: Values = state(f"{data}_lcc") | {"X": points(data), "lambda_w": 1, "nu": 0, "lambda_r": 0.1} | weights
    return values | {name: values[name][:, :n] for name in ("X", "Y", "S")}
