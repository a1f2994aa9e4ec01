"""`certify`: the conditions of each method, and the result as users read it."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparseref import fast, steps
from sparseref.estimators.copies import copies
from sparseref.estimators.lcc_samples import DIGITS, Classified, Sample
from sparseref.lcc import certificate
from sparseref.lcc.certificate import Predictor
from sparseref.plumbing.arrays import Matrix
from sparseref.plumbing.checks import check_choice, check_real

METHODS = {
    "same-sample": certificate.same_sample,
    "stability": certificate.stability,
    "split-sample": certificate.split_sample,
    "rademacher": certificate.rademacher,
    "hold-out": certificate.hold_out,
}
NEED_NEW_ROWS = ("split-sample", "rademacher", "hold-out")
NEED_A_FIXED_CAP = ("rademacher", "hold-out")  # the others pay for max_error in bits

OPTIMAL = 1e-6     # how near to ours a backend's codes must be to be the optimal ones, of which Theorem 3 speaks
REPEATABLE = 1e-3  # how near to each other its codes of one sample must be; it leaves room for float32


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
    worst: float | None = None  # what the theorem was given, if not `empirical`; for "stability", the cell's mean loss

    def __str__(self) -> str:
        bound = float(Context(DIGITS, ROUND_CEILING).create_decimal(self.bound))  # a lower one would be unproved
        lines = [
            f"With probability {1 - Decimal(str(self.delta))}, the certified .model has {self.loss} at most {bound:g}.",
            f"On the {self.n} samples it has {self.empirical:.4g}, and a constant prediction {self.constant:.4g}.",
        ]
        if self.bound >= self.constant:
            lines.append("So the bound is too weak to show that the model beats a constant prediction.")
        lines.append("The bound is sparseref's own, not Mehta and Gray's. It assumes that")
        lines += [f"- {assumption}" for assumption in self.assumptions]
        return "\n".join(lines)


def certify(model: Any, sample: Sample, method: str, delta: float, independent: bool) -> Certificate:
    """`model` is a copy of the estimator, and becomes the certified one."""
    check_request(sample, method, delta, independent)
    if method in NEED_NEW_ROWS and not independent:
        sample.say("looking for copies of training rows")
        sample.copied = copied_rows(model, sample.X, method)
    w = model.w_ / sample.units
    b = model.b_ / sample.units
    h = Predictor(model.mean_, model.scale_, model.constant, model.B_, model.lambda_c, w, b)
    of_the_backend = vouch_for_codes(sample, h, method)

    result = METHODS[method](h, sample, delta)
    if result.h is not h:
        adopt(model, result.h, sample)

    unit = sample.cap**2
    empirical = result.risk
    worst = None
    if method == "stability" or sample.copied.any():  # the theorem was given more than the model's own loss
        F = result.h.outputs(sample.codes(result.h))
        empirical = float(sample.losses(F).mean())
        worst = unit * result.risk
    return Certificate(
        bound=unit * result.bound,
        model=model,
        loss=sample.loss,
        empirical=unit * empirical,
        constant=unit * sample.constant_risk(),
        n=sample.n,
        bits=result.bits,
        delta=delta,
        assumptions=assumptions(sample, method, independent, of_the_backend),
        worst=worst,
    )


def check_request(sample: Sample, method: str, delta: float, independent: bool) -> None:
    check_choice("method", method, list(METHODS))
    if check_real("delta", delta, positive=True) >= 1:
        raise ValueError(f"delta is the probability that the bound fails, and must be below 1, but is {delta!r}")
    if not isinstance(independent, bool | np.bool_):
        raise ValueError(f"independent must be True or False, but is {independent!r}")
    if method == "rademacher" and (isinstance(sample, Classified) or len(sample.Y) > 1):
        raise ValueError("method='rademacher' is for a regressor with one target: use method='split-sample'")


def copied_rows(model: Any, X: Matrix, method: str) -> NDArray[np.bool_]:
    """Which rows of X are copies of rows that shaped the model. Refuses if most are, or if the model cannot tell."""
    need = f"{method=} needs samples that the model has not seen"
    if not hasattr(model, "_tables_seen_"):
        raise ValueError(f"{need}, and a loaded or unpickled model keeps no training rows to compare X with. If you "
                         "know that X is new, pass independent=True. Otherwise use method='same-sample'")
    copied = np.zeros(len(X), dtype=bool)
    for table in model._tables_seen_:
        copied |= copies(X, table, model.mean_, model.scale_)
    if copied.mean() > 1 / 2:
        raise ValueError(f"{need}, but {copied.sum()} of the {len(X)} rows of X are copies of training rows, or "
                         "nearly. Pass new ones, or use method='same-sample'. If X is new and its rows recur by "
                         "nature, as in a table of categories, pass independent=True")
    return copied


def adopt(model: Any, h: Predictor, sample: Sample) -> None:
    """Give the model the numbers of h. These samples have shaped them, and so are no longer new to it."""
    model.mean_ = h.mean
    model.B_ = h.B
    model.w_ = h.w * sample.units
    model.b_ = h.b * sample.units
    if hasattr(model, "_tables_seen_"):
        model._tables_seen_ = [*model._tables_seen_, sample.X.copy()]


def assumptions(sample: Sample, method: str, independent: bool, of_the_backend: str) -> tuple[str, ...]:
    assumed = [
        "these samples and future ones are drawn independently from one distribution",
        "no preprocessing, such as standardising the columns, was fitted to these samples",
    ]
    if method in NEED_NEW_ROWS:
        new = "the model was chosen, tuned and fitted without these samples"
        if independent:
            new += ", as independent=True says; that was not checked"
        elif sample.copied.any():
            new += f", except those so near a training row that they count as full losses ({sample.copied.sum()})"
        assumed.append(new)
    if method in NEED_A_FIXED_CAP and not isinstance(sample, Classified):
        assumed.append("max_error was chosen without these samples")
    assumed.append(of_the_backend)
    assumed.append("method, delta and the sample's size were fixed in advance; the best of k methods needs delta / k")
    return tuple(assumed)


def vouch_for_codes(sample: Sample, h: Predictor, method: str) -> str:
    """What is assumed of the backend, after a user's has been tried. Theorem 3 is about φ, the others about any map."""
    code = sample.task.steps.lcc_code
    if code in (fast.lcc_code, steps.lcc_code):
        return "the backend computes each sample's optimal code, as ours do but for rounding"
    X = sample.lifted(h)
    Phi = sample.codes(h)
    if method == "stability":
        if not np.allclose(Phi, fast.lcc_code(X, h.B, h.lambda_c), rtol=OPTIMAL, atol=OPTIMAL):
            raise ValueError("method='stability' is proved for the feature map φ, and the backend's lcc_code gives "
                             "other codes: use set_params(backend='fast'), or another method")
        return "the backend's lcc_code, which gives the optimal codes of these samples, gives those of all"
    half = np.argsort(X[0])[: 1 + sample.n // 2]  # not a typical half, so that any statistic of the batch moves
    again = code(X=X[:, half], B=h.B, lambda_c=h.lambda_c)
    if not np.allclose(Phi[:, half], again, rtol=REPEATABLE, atol=REPEATABLE):
        raise ValueError("a certificate needs one fixed feature map, but the backend's lcc_code gives a sample another "
                         "code in another call: use set_params(backend='fast')")
    return "the backend's lcc_code is one function of x and the atoms, chosen without these samples"
