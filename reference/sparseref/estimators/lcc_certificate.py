"""`certify`: the losses of an estimator's samples, the conditions of each method, and the result as users read it."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparseref.arrays import Matrix, Vector
from sparseref.estimators.arguments import check_choice, check_real
from sparseref.estimators.lcc_start import lift, mean_and_scale
from sparseref.lcc import certificate
from sparseref.lcc.certificate import Predictor
from sparseref.lcc.description import FLOAT, text_bits

Head = Callable[[Matrix, Matrix], tuple[Matrix, Vector]]

NEW = "the model was chosen, tuned and fitted without these samples"
METHODS: dict[str, tuple[Callable[..., certificate.Result], tuple[str, ...]]] = {  # each with its own assumptions
    "same-sample": (certificate.same_sample, ()),
    "stability": (certificate.stability, ()),
    "split-sample": (certificate.split_sample, (NEW,)),
    "rademacher": (certificate.rademacher, (NEW, "max_error was chosen without these samples")),
    "hold-out": (certificate.hold_out, (NEW, "max_error, for a regressor, was chosen without these samples")),
}


@dataclass(frozen=True)
class Certificate:
    """With probability 1 − delta, the expected `loss` of `model` is at most `bound`, given the `assumptions`."""

    bound: float
    model: Any
    loss: str
    empirical: float  # the mean loss of `model` on the n samples
    constant: float  # the same for their commonest class, or their best percentile or mean: the figure to beat
    n: int
    bits: int | None  # all that `model` took from these samples; None for a Rademacher bound
    delta: float
    assumptions: tuple[str, ...]
    worst: float | None = None  # for "stability": the mean over the samples of the worst loss in the model's cell

    def __str__(self) -> str:
        bound = float(Context(4, ROUND_CEILING).create_decimal(self.bound))  # rounded down, it would be unproved
        return "\n".join([
            f"With probability {1 - Decimal(str(self.delta))}, the certified .model has {self.loss} at most {bound:g}.",
            f"On the {self.n} samples it has {self.empirical:.4g}, and a constant prediction {self.constant:.4g}.",
            "The bound is sparseref's own, not Mehta and Gray's. It assumes that",
            *(f"- {assumption}" for assumption in self.assumptions),
        ])


class Sample:
    """A `certificate.Sample` of the rows X and the targets Y (q, n), with the estimator's steps for φ and the head."""

    cap, cap_bits, class_bits, loss = 1.0, 0, 0, "an error rate"

    def __init__(self, X: Matrix, Y: Matrix, code: Callable[..., Matrix], head: Head) -> None:
        self.X, self.Y, self.n, self.code, self.fitted_head = X, Y, len(X), code, head

    def lifted(self, h: Predictor) -> Matrix:
        return lift(self.X, h.mean, h.scale, h.constant)

    def codes(self, h: Predictor) -> Matrix:
        return self.code(X=self.lifted(h), B=h.B, lambda_c=h.lambda_c)

    def head(self, Phi: Matrix) -> tuple[Matrix, Vector]:
        return self.fitted_head(Phi, self.Y)

    def risk(self, F: Matrix, radius: Matrix | float = 0) -> float:
        raise NotImplementedError

    def constant_risk(self) -> float:
        raise NotImplementedError


class Regressed(Sample):
    """The loss is min(1, squared error / cap²)."""

    def __init__(self, X: Matrix, Y: Matrix, code: Callable[..., Matrix], head: Head, cap: float) -> None:
        super().__init__(X, Y, code, head)
        error = "squared error" if len(Y) == 1 else "squared error averaged over the targets"
        self.cap, self.cap_bits, self.loss = cap, FLOAT, f"a mean of min({error}, {cap:.4g}^2)"

    def risk(self, F: Matrix, radius: Matrix | float = 0) -> float:
        worst = (np.abs(F - self.Y) + radius) / self.cap
        return float(np.minimum(1, np.mean(worst**2, axis=0)).mean())

    def constant_risk(self) -> float:
        constants = [self.Y.mean(axis=1), *np.percentile(self.Y, range(101), axis=1)]  # under a cap, any may be best
        return min(self.risk(constant[:, None]) for constant in constants)


class Classified(Sample):
    """The loss is 1 unless the right class leads by more than `tie`, so that no tie rule can make it larger."""

    def __init__(
        self,
        X: Matrix,
        Y: Matrix,
        code: Callable[..., Matrix],
        head: Head,
        labels: Any,
        classes: NDArray[Any],
        tie: float,
    ) -> None:
        super().__init__(X, Y, code, head)
        self.labels, self.own, self.tie = labels, classes[:, None] == labels, tie
        self.class_bits = text_bits([repr(label) for label in classes.tolist()])

    def risk(self, F: Matrix, radius: Matrix | float = 0) -> float:
        if len(F) == 1:  # two classes share one output
            F, radius = np.vstack([-F / 2, F / 2]), radius / 2
        right_class = np.where(self.own, F - radius, -np.inf).max(axis=0)
        other_classes = np.where(self.own, -np.inf, F + radius).max(axis=0)
        return float(1 - np.mean(right_class > other_classes + self.tie))

    def constant_risk(self) -> float:
        return float(1 - np.unique(self.labels, return_counts=True)[1].max() / self.n)


def certify(
    h: Predictor, sample: Sample, method: str, delta: float, seen: Matrix, adopted: Callable[[Predictor, Matrix], Any]
) -> Certificate:
    """`seen` holds the mean row of each data set that shaped h. `adopted` makes an estimator of the two."""
    apply, assumed = METHODS[check_choice("method", method, list(METHODS))]
    if check_real("delta", delta, positive=True) >= 1:
        raise ValueError(f"delta is the probability that the bound fails, and must be below 1, but is {delta!r}")
    if len(sample.Y) != len(h.b):
        raise ValueError(f"y has {len(sample.Y)} targets, but the model predicts {len(h.b)}")
    if method == "rademacher" and (isinstance(sample, Classified) or len(sample.Y) > 1):
        raise ValueError("method='rademacher' is for a regressor with one target: use method='split-sample'")
    mean, scale = mean_and_scale(sample.X)
    rounding = 1e-7 * max(scale, h.scale) + 8 * np.spacing(np.abs(mean))  # of a copy in float32, and of a sum
    if NEW in assumed and np.all(np.abs(seen - mean) <= rounding, axis=1).any():
        raise ValueError(f"X has the mean of data that shaped this model, so it seems to be that data, but {method=} "
                         "needs samples that the model has not seen: pass new ones, or use method='same-sample'")

    result, unit = apply(h, sample, delta), sample.cap**2
    empirical, worst = result.risk, None
    if method == "stability":
        empirical, worst = sample.risk(h.outputs(sample.codes(h))), unit * result.risk
    if result.h is not h:
        seen = np.vstack([seen, mean])
    assumptions = (
        "these samples and future ones are drawn independently from one distribution",
        "no preprocessing, such as standardising the columns, was fitted to these samples",
        *assumed,
        "method, delta and the sample's size were fixed in advance; the best of k methods needs delta / k",
    )
    return Certificate(
        unit * result.bound, adopted(result.h, seen), sample.loss, unit * empirical, unit * sample.constant_risk(),
        sample.n, result.bits, delta, assumptions, worst,
    )
