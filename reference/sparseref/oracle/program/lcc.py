"""Replays supervised LCC: the loop, the head, and the predictions."""

from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from sparseref import lcc
from sparseref.lcc import train as loop
from sparseref.oracle.certificates.tolerance import nonzero
from sparseref.oracle.contract import Values
from sparseref.oracle.program.failure import Samples
from sparseref.oracle.program.replayer import Replayer
from sparseref.plumbing.arrays import Matrix, Vector

NAMES = ("X", "X_new", "Y", "lambda_w", "lambda_c", "lambda_r", "nu", "iterations", "start_B", "start_w", "predictions")


class LCCReplay(Replayer):
    def run(self) -> str:
        """Returns a sentence on what was replayed."""
        dump = self.dump
        calls = {"lcc_supervised_code": self.iterations, "lcc_basis": self.iterations, "lcc_code": 2, "ridge": 1}
        dump.require_only(NAMES, calls)
        X = dump.array("X", "d", "n")
        X_new = dump.array("X_new", len(X), "M")
        Y = dump.array("Y", "q", X.shape[1])
        B = dump.array("start_B", len(X), "m")
        lambda_w = dump.number("lambda_w")
        lambda_c = dump.number("lambda_c")
        lambda_r = dump.number("lambda_r")
        nu = dump.number("nu") if dump.has("nu") else 0

        answered = {step: partial(self.answer, step) for step in ("lcc_basis", "lcc_code", "ridge")}
        steps = lcc.Steps(lcc_supervised_code=self.supervised_code, **answered)
        for state in islice(loop.train(steps, X, Y, B, lambda_w, lambda_c, nu), self.iterations):
            B = state.B
        w, b = steps.ridge(S=steps.lcc_code(X=X, B=B, lambda_c=lambda_c), Y=Y, lambda_r=lambda_r)
        S = steps.lcc_code(X=X_new, B=B, lambda_c=lambda_c)

        M = X_new.shape[1]
        result = {"predictions": dump.array("predictions", len(Y), M)}
        self.compare("predictions", "each is w'phi(x) + b", prediction_misses, {"w": w, "b": b, "S": S}, result,
                     self.judge.precision.noise(len(w)))
        return f"Replayed {self.iterations} iterations of LCC from the program's start, its head, and {M} predictions."

    def supervised_code(self, w: Matrix, **inputs: Any) -> Any:
        """Our loop starts from w = 0, and a program may start from any."""
        if not self.calls and self.dump.has("start_w"):
            w = self.dump.array("start_w", *w.shape)
        return self.answer("lcc_supervised_code", w=w, **inputs)


def prediction_misses(values: Values, samples: Samples) -> Vector:
    """Relative to the sizes of the terms in wᵀφ(x) + b, which may cancel."""
    w = values["w"]
    b = values["b"][:, None]
    Phi = values["S"][:, samples]
    errors = np.abs(values["predictions"][:, samples] - (w.T @ Phi + b))
    terms = np.abs(w).T @ np.abs(Phi) + np.abs(b)
    return np.asarray((errors / nonzero(terms)).max(axis=0))
