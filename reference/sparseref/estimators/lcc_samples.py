"""The samples of a certificate, with a regressor's or a classifier's loss, as lcc/certificate.py reads them."""

from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np

from sparseref import fast
from sparseref.estimators.progress import Reporter
from sparseref.estimators.rows import lift
from sparseref.estimators.ties import EQUAL_SCORES
from sparseref.lcc.certificate import Head, Predictor
from sparseref.lcc.description import FLOAT, integer_bits, text_bits
from sparseref.plumbing.arrays import Matrix, Vector
from sparseref.plumbing.backend import Step

DIGITS = 4  # of the figures in a printed certificate


class Sample:
    """A `certificate.Sample` of the rows X and the targets Y (q, n), with the model's steps for φ and the head."""

    loss = "an error rate"
    cap = 1.0
    cap_bits = 0
    class_bits = 0

    def __init__(self, model: Any, X: Matrix, Y: Matrix) -> None:
        if len(Y) != len(model.b_):
            raise ValueError(f"y has {len(Y)} targets, but the model predicts {len(model.b_)}")
        self.X = X
        self.Y = Y
        self.n = len(X)
        self.reporter = Reporter(model)
        self.task = model._task(Y, self.reporter)
        self.units = np.ones(len(Y))                # in which the methods see each target's head and outputs
        self.copied = np.zeros(self.n, dtype=bool)  # copies of training rows, which count as a full loss

    def say(self, text: str) -> None:
        self.reporter.say(f"certificate, {text}")

    def lifted(self, h: Predictor) -> Matrix:
        return lift(self.X, h.mean, h.scale, h.constant)

    def codes(self, h: Predictor) -> Matrix:
        return np.asarray(self.task.steps.lcc_code(X=self.lifted(h), B=h.B, lambda_c=h.lambda_c))

    def head(self, Phi: Matrix) -> Head:
        return self.head_by(self.task.steps.ridge, Phi)

    def quick_head(self, Phi: Matrix) -> Head:
        return self.head_by(fast.ridge, Phi)

    def head_by(self, step: Step, Phi: Matrix) -> Head:
        w, b = step(S=Phi, Y=self.task.targets, lambda_r=self.task.lambda_r)
        w, b = self.task.in_units_of_Y(w, b)
        return w / self.units, b / self.units

    def risk(self, F: Matrix, radius: Matrix | float = 0) -> float:
        return float(np.where(self.copied, 1, self.losses(F, radius)).mean())

    def losses(self, F: Matrix, radius: Matrix | float = 0) -> Vector:
        raise NotImplementedError

    def constant_risk(self) -> float:
        raise NotImplementedError


class Regressed(Sample):
    """The loss is min(1, squared error / cap²)."""

    def __init__(self, model: Any, X: Matrix, Y: Matrix, cap: float) -> None:
        super().__init__(model, X, Y)
        error = "squared error" if len(Y) == 1 else "squared error averaged over the targets"
        shown = Context(DIGITS, ROUND_FLOOR).create_decimal(str(cap))  # the bound holds for a lower cap, not a higher
        self.loss = f"a mean of min({error}, {float(shown):g}^2)"
        self.cap = cap
        self.cap_bits = FLOAT
        if len(Y) > 1:  # the head has one grid, which would round a target in small units away
            _, exponents = np.frexp(np.ptp(Y, axis=1))
            self.units = 2.0**exponents
            self.cap_bits += sum(map(integer_bits, exponents.tolist()))

    def losses(self, F: Matrix, radius: Matrix | float = 0) -> Vector:
        units = self.units[:, None]
        worst_errors = np.abs(units * F - self.Y) + units * radius
        return np.asarray(np.minimum(1, np.mean((worst_errors / self.cap) ** 2, axis=0)))

    def constant_risk(self) -> float:
        constants = [self.Y.mean(axis=1), *np.percentile(self.Y, range(101), axis=1)]  # under a cap, any may be best
        outputs = [(constant / self.units)[:, None] for constant in constants]
        return min(float(self.losses(F).mean()) for F in outputs)


class Classified(Sample):
    """The loss is 1 unless the right class leads by more than a tie, so that no tie rule can make it larger."""

    def __init__(self, model: Any, X: Matrix, Y: Matrix, labels: Any) -> None:
        super().__init__(model, X, Y)
        self.labels = labels
        self.is_own_class = model.classes_[:, None] == labels
        self.class_bits = text_bits([repr(label) for label in model.classes_.tolist()])

    def losses(self, F: Matrix, radius: Matrix | float = 0) -> Vector:
        if len(F) == 1:  # two classes share one output
            F = np.vstack([-F / 2, F / 2])
            radius = radius / 2
        right_class = np.where(self.is_own_class, F - radius, -np.inf).max(axis=0)
        other_classes = np.where(self.is_own_class, -np.inf, F + radius).max(axis=0)
        return np.where(right_class > other_classes + EQUAL_SCORES, 0.0, 1.0)

    def constant_risk(self) -> float:
        _, counts = np.unique(self.labels, return_counts=True)
        return float(1 - counts.max() / self.n)
