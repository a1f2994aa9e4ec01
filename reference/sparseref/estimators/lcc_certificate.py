"""`certify`: the losses of an estimator's samples, the conditions of each method, and the result as users read it."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtr

from sparseref import fast, steps
from sparseref.estimators.rows import digests, lift, mean_and_scale
from sparseref.lcc import certificate
from sparseref.lcc.bound import kl
from sparseref.lcc.certificate import Predictor
from sparseref.lcc.description import FLOAT, integer_bits, text_bits
from sparseref.plumbing.arrays import Matrix, Vector
from sparseref.plumbing.checks import check_choice, check_real, warn

CHANCE = 1e-6  # samples are refused as not new if honest ones would recur so much with less than this probability
GRID = 2**-14  # of the data's scale: fine enough to tell rows apart, and coarse enough to know a copy in float32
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
    worst: float | None = None  # what the theorem was given, if not `empirical`; for "stability", the cell's mean loss

    def __str__(self) -> str:
        bound = float(Context(4, ROUND_CEILING).create_decimal(self.bound))  # rounded down, it would be unproved
        return "\n".join([
            f"With probability {1 - Decimal(str(self.delta))}, the certified .model has {self.loss} at most {bound:g}.",
            f"On the {self.n} samples it has {self.empirical:.4g}, and a constant prediction {self.constant:.4g}.",
            "The bound is sparseref's own, not Mehta and Gray's. It assumes that",
            *(f"- {assumption}" for assumption in self.assumptions),
        ])


class Sample:
    """A `certificate.Sample` of the rows X and the targets Y (q, n), with the model's steps for φ and the head."""

    cap, cap_bits, class_bits, loss = 1.0, 0, 0, "an error rate"

    def __init__(self, model: Any, X: Matrix, Y: Matrix) -> None:
        if len(Y) != len(model.b_):
            raise ValueError(f"y has {len(Y)} targets, but the model predicts {len(model.b_)}")
        self.X, self.Y, self.n, self.steps = X, Y, len(X), model._steps()
        self.fitted_head: Callable[[Matrix], certificate.Head] = model._task(self.steps, Y)[2]
        self.units = np.ones(len(Y))               # in which the methods see each target's head and outputs
        self.known = np.zeros(self.n, dtype=bool)  # samples that the model may have seen, which count as a full loss

    def lifted(self, h: Predictor) -> Matrix:
        return lift(self.X, h.mean, h.scale, h.constant)

    def codes(self, h: Predictor) -> Matrix:
        return np.asarray(self.steps.lcc_code(X=self.lifted(h), B=h.B, lambda_c=h.lambda_c))

    def head(self, Phi: Matrix) -> certificate.Head:
        w, b = self.fitted_head(Phi)
        return w / self.units, b / self.units

    def risk(self, F: Matrix, radius: Matrix | float = 0) -> float:
        return float(np.maximum(self.losses(F, radius), self.known).mean())

    def losses(self, F: Matrix, radius: Matrix | float = 0) -> Vector:
        raise NotImplementedError

    def constant_risk(self) -> float:
        raise NotImplementedError


class Regressed(Sample):
    """The loss is min(1, squared error / cap²)."""

    def __init__(self, model: Any, X: Matrix, Y: Matrix, cap: float) -> None:
        super().__init__(model, X, Y)
        error = "squared error" if len(Y) == 1 else "squared error averaged over the targets"
        shown = float(Context(4, ROUND_FLOOR).create_decimal(str(cap)))  # the bound holds for a lower cap, not a higher
        self.cap, self.cap_bits, self.loss = cap, FLOAT, f"a mean of min({error}, {shown:g}^2)"
        if len(Y) > 1:  # the head has one grid, which would round a target in small units away
            _, exponents = np.frexp(np.ptp(Y, axis=1))
            self.units, self.cap_bits = 2.0**exponents, FLOAT + sum(map(integer_bits, exponents.tolist()))

    def losses(self, F: Matrix, radius: Matrix | float = 0) -> Vector:
        worst = (np.abs(self.units[:, None] * F - self.Y) + self.units[:, None] * radius) / self.cap
        return np.asarray(np.minimum(1, np.mean(worst**2, axis=0)))

    def constant_risk(self) -> float:
        constants = [self.Y.mean(axis=1), *np.percentile(self.Y, range(101), axis=1)]  # under a cap, any may be best
        return min(float(self.losses((constant / self.units)[:, None]).mean()) for constant in constants)


class Classified(Sample):
    """The loss is 1 unless the right class leads by more than `tie`, so that no tie rule can make it larger."""

    def __init__(self, model: Any, X: Matrix, Y: Matrix, labels: Any, tie: float) -> None:
        super().__init__(model, X, Y)
        self.labels, self.own, self.tie = labels, model.classes_[:, None] == labels, tie
        self.class_bits = text_bits([repr(label) for label in model.classes_.tolist()])

    def losses(self, F: Matrix, radius: Matrix | float = 0) -> Vector:
        if len(F) == 1:  # two classes share one output
            F, radius = np.vstack([-F / 2, F / 2]), radius / 2
        right_class = np.where(self.own, F - radius, -np.inf).max(axis=0)
        other_classes = np.where(self.own, -np.inf, F + radius).max(axis=0)
        return np.where(right_class > other_classes + self.tie, 0.0, 1.0)

    def constant_risk(self) -> float:
        return float(1 - np.unique(self.labels, return_counts=True)[1].max() / self.n)


def certify(model: Any, sample: Sample, method: str, delta: float) -> Certificate:
    """`model` is a copy of the estimator, and becomes the certified one."""
    apply, assumed = METHODS[check_choice("method", method, list(METHODS))]
    if check_real("delta", delta, positive=True) >= 1:
        raise ValueError(f"delta is the probability that the bound fails, and must be below 1, but is {delta!r}")
    if method == "rademacher" and (isinstance(sample, Classified) or len(sample.Y) > 1):
        raise ValueError("method='rademacher' is for a regressor with one target: use method='split-sample'")
    if not hasattr(model, "_digests_"):  # a file of format 1 knows only the mean of each data set that shaped it
        model._digests_, model._seen_ = [], getattr(model, "_seen_", model.mean_[None])
    w, b = model.w_ / sample.units, model.b_ / sample.units
    h = Predictor(model.mean_, model.scale_, model.constant, model.B_, model.lambda_c, w, b)
    rows = row_digests(sample.X, sample.Y, h.scale)
    if NEW in assumed:
        sample.known = require_new(model, sample.X, rows, method)
    backend = vouch_for_codes(sample, h, method)

    result, unit = apply(h, sample, delta), sample.cap**2
    empirical, worst = result.risk, None
    if method == "stability" or sample.known.any():
        empirical, worst = float(sample.losses(result.h.outputs(sample.codes(result.h))).mean()), unit * result.risk
    if result.h is not h:
        model.mean_, model.B_ = result.h.mean, result.h.B
        model.w_, model.b_ = result.h.w * sample.units, result.h.b * sample.units
        model._digests_ = [*model._digests_, rows]
    if sample.known.any():
        assumed += (f"the {sample.known.sum()} of them that equal training rows may not be new: each is a full loss",)
    assumptions = (
        "these samples and future ones are drawn independently from one distribution",
        "no preprocessing, such as standardising the columns, was fitted to these samples",
        *assumed,
        backend,
        "method, delta and the sample's size were fixed in advance; the best of k methods needs delta / k",
    )
    return Certificate(
        unit * result.bound, model, sample.loss, unit * empirical, unit * sample.constant_risk(),
        sample.n, result.bits, delta, assumptions, worst,
    )


def vouch_for_codes(sample: Sample, h: Predictor, method: str) -> str:
    """What is assumed of the backend, after a user's has been tried. Theorem 3 is about φ, the others about any map."""
    code, X = sample.steps.lcc_code, sample.lifted(h)
    if code in (fast.lcc_code, steps.lcc_code):
        return "the backend computes each sample's optimal code, as ours do but for rounding"
    Phi = sample.codes(h)
    if method == "stability":
        if not np.allclose(Phi, fast.lcc_code(X, h.B, h.lambda_c), rtol=1e-6, atol=1e-6):
            raise ValueError("method='stability' is proved for the feature map φ, and the backend's lcc_code gives "
                             "other codes: use set_params(backend='fast'), or another method")
        return "the backend's lcc_code, which gives the optimal codes of these samples, gives those of all"
    half = np.argsort(X[0])[: 1 + sample.n // 2]  # not a typical half, so that any statistic of the batch moves
    if not np.allclose(Phi[:, half], code(X=X[:, half], B=h.B, lambda_c=h.lambda_c), rtol=1e-3, atol=1e-3):
        raise ValueError("a certificate needs one fixed feature map, but the backend's lcc_code gives a sample another "
                         "code in another call: use set_params(backend='fast')")
    return "the backend's lcc_code is one function of x and the atoms, chosen without these samples"


def row_digests(X: Matrix, Y: Matrix, scale: float) -> NDArray[np.uint64]:
    """(2, n): what a model remembers of its samples. One digest is of x, rounded, and one of x and y exactly."""
    on_grid = lift(X, 0, scale * GRID, 0).T
    return np.array([digests(np.rint(on_grid, out=on_grid)), digests(X) ^ digests(Y.T) >> np.uint64(1)])


def require_new(model: Any, X: Matrix, rows: NDArray[np.uint64], method: str) -> NDArray[np.bool_]:
    """Refuse samples that overlap a data set which shaped the model. Return those that may, but are too few to tell."""
    advice = f"{method=} needs samples that the model has not seen: pass new ones, or use method='same-sample'"
    known = np.zeros(len(X), dtype=bool)
    for old in model._digests_:
        shared, exact = np.isin(rows[0], old[0]), np.isin(rows[1], old[1])
        chance = min(chance_of_likeness(a, b, strata=len(model.b_) + 1) for a, b in zip(old, rows, strict=True))
        if chance < CHANCE or np.array_equal(old, rows):
            raise ValueError(f"X seems to be that data which shaped this model, in whole or in part: {shared.sum()} of "
                             f"its {len(X)} rows are in it, more than chance explains. But {advice}")
        repeated = max(1 - len(np.unique(within)) / len(within) for within in (old[1], rows[1]))
        if exact.mean() > 5 * repeated:  # by nature it is at most about twice that share
            known |= exact
    if hasattr(model, "_seen_"):
        if any(is_too_near(X, mean, model.scale_) for mean in model._seen_):
            raise ValueError(f"X has nearly the mean of data that shaped this model, so it seems to be that data. "
                             f"But {advice}. A model that is fitted again can tell exactly")
        warn("this model was saved without digests of its rows, so an overlap with X may not show: fit it again")
    return known


def chance_of_likeness(old: NDArray[np.uint64], new: NDArray[np.uint64], strata: int) -> float:
    """About the most probability with which two independent samples are as alike. Each row falls into either by chance.

    A row with g copies is then in both with 1 − pᵍ − (1 − p)ᵍ, which tests the rare rows. The counts of the common ones
    scatter as χ² says, with 1/12 for being whole numbers, and with less freedom if the split kept `strata` in balance.
    """
    _, row, copies = np.unique(np.append(old, new), return_inverse=True, return_counts=True)
    in_old, p = np.bincount(row[: len(old)], minlength=len(copies)), len(old) / (len(old) + len(new))
    g, variance = copies[copies > 1], copies * p * (1 - p)
    shared, expected = np.sum((in_old > 0) & (in_old < copies)), np.sum(1 - p**g - (1 - p) ** g)
    of_rare = np.exp(-len(g) * kl(shared / len(g), expected / len(g))) if shared > expected else 1  # Hoeffding
    scatter = (((in_old - p * copies) ** 2 + 1 / 12) / variance)[variance >= 1]
    return float(min(of_rare, chdtr(len(scatter) - strata, scatter.sum()) if len(scatter) > strata else 1))


def is_too_near(X: Matrix, mean: Vector, scale: float) -> bool:
    """Whether the mean of X equals this one, or is nearer than that of new samples would be, by Hotelling's test."""
    own, own_scale = mean_and_scale(X)
    rounding = 1e-7 * max(scale, own_scale) + 8 * np.spacing(np.abs(own))  # of a copy in float32, and of a sum
    weights, _, rank, _ = np.linalg.lstsq((X - own).T, mean - own, rcond=1e-6)
    by_chance = chdtr(rank, len(X) ** 2 * weights @ weights) if 0 < rank < len(X) / 2 else 1
    return bool(np.all(np.abs(mean - own) <= rounding) or by_chance < CHANCE)
