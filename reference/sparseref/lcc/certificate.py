"""The five ways to apply the theorems to a trained model. derivations/12-generalization.md lists every bit counted."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from sparseref.lcc.bound import counting_bound, rademacher_bound
from sparseref.lcc.description import FLOAT, Grid, integer_bits, step, top_exponent
from sparseref.lcc.stability import code_radius, prediction_radius
from sparseref.plumbing.arrays import Matrix, Vector

__all__: list[str] = []

# The grids that are tried, as exponents below that of the largest number. The choice is paid for in the description.
ROUNDED = (-1, 0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20)
COARSEST = -4  # rounds every number to zero, so that a head can stay at its origin
CELLS = (12, 16, 20, 24, 28, 32, 36, 42)  # even, so that rounding to the cell's centre is exact
HEAD_CELLS = range(2, 26, 2)              # likewise, for the head

Head = tuple[Matrix, Vector]  # w and b


class Predictor(NamedTuple):
    """All that a prediction reads: wᵀφ_B(x̃) + b, for the lifted sample x̃ = [(x − mean) / scale, constant]."""

    mean: Vector
    scale: float
    constant: float
    B: Matrix
    lambda_c: float
    w: Matrix
    b: Vector

    def outputs(self, Phi: Matrix) -> Matrix:
        return self.w.T @ Phi + self.b[:, None]


class Sample(Protocol):
    """n samples with their targets, and a loss in [0, 1]."""

    n: int
    cap: float       # the error at which a regressor's loss reaches 1
    cap_bits: int    # what describes it
    class_bits: int  # what describes a classifier's classes

    def say(self, text: str) -> None:
        """Show how far the work has come."""

    def lifted(self, h: Predictor) -> Matrix:
        """The samples x̃, as columns."""

    def codes(self, h: Predictor) -> Matrix:
        """Their features φ_B(x̃)."""

    def head(self, Phi: Matrix) -> Head:
        """A head that is fitted to these features of the samples."""

    def quick_head(self, Phi: Matrix) -> Head:
        """The same by ridge regression, whatever the model's loss."""

    def risk(self, F: Matrix, radius: Matrix | float = 0) -> float:
        """The mean loss of the outputs F (q, n); with a radius, of the worst outputs within it."""


class Result(NamedTuple):
    bound: float
    risk: float  # the R̂ that the theorem was given
    bits: int | None
    h: Predictor


def hold_out(h: Predictor, sample: Sample, delta: float) -> Result:
    """Theorem 1 for a model that took nothing from the sample."""
    risk = sample.risk(h.outputs(sample.codes(h)))
    return Result(counting_bound(risk, sample.n, 0, delta), risk, 0, h)


def split_sample(h: Predictor, sample: Sample, delta: float) -> Result:
    """Theorem 1 for a new, rounded head. One bit says whether it is described from zero, or from the old head."""
    origins = [zero_head(h), (h.w, h.b)]
    return rounded_head(h, sample, sample.head, delta, paid=1, tries=product(origins, (COARSEST, *ROUNDED)))


def same_sample(h: Predictor, sample: Sample, delta: float) -> Result:
    """Theorem 1 for rounded atoms and a new, rounded head. The old head saw these samples, so it is no origin.

    Any way to choose the atoms' grid is free. Quick heads choose it, so that the model's own kind is fitted only once.
    """
    tries = list(product([zero_head(h)], ROUNDED))
    results: list[Result] = []
    prices = []
    for number, finer in enumerate(ROUNDED, start=1):
        rounded, map_bits = rounded_map(h, top_exponent(h.B[:-1]) - finer)
        if cannot_beat(results, map_bits, sample.n, delta):
            break
        sample.say(f"grid {number} of at most {len(ROUNDED)}")
        prices.append(map_bits + sample.class_bits)
        results.append(rounded_head(rounded, sample, sample.quick_head, delta, prices[-1], tries))
    chosen = min(range(len(results)), key=lambda i: rank(results[i]))
    return rounded_head(results[chosen].h, sample, sample.head, delta, prices[chosen], tries)


def stability(h: Predictor, sample: Sample, delta: float) -> Result:
    """Theorem 3: the model as it is, through the worst loss in the cell that holds it."""
    results: list[Result] = []
    for number, finer in enumerate(CELLS, start=1):
        exponent = top_exponent(h.B[:-1]) - finer
        centre, map_bits = rounded_map(h, exponent)
        if cannot_beat(results, map_bits, sample.n, delta):
            break
        sample.say(f"grid {number} of at most {len(CELLS)}")
        epsilon = np.sqrt(len(h.B)) * step(exponent) / 2
        X = sample.lifted(centre)
        Phi = sample.codes(centre)
        Delta = np.array([code_radius(x, centre.B, s, h.lambda_c, epsilon) for x, s in zip(X.T, Phi.T, strict=True)])
        for w_grid, b_grid in head_cells(h):
            F = centre._replace(w=w_grid.values, b=b_grid.values).outputs(Phi)
            radius = prediction_radius(Phi, Delta, w_grid.values, eta=step(w_grid.exponent) / 2)
            risk = sample.risk(F, radius)
            bits = map_bits + sample.class_bits + sample.cap_bits + w_grid.bits + b_grid.bits
            results.append(Result(counting_bound(risk, sample.n, bits, delta), risk, bits, h))
    return best(results)


def cannot_beat(results: list[Result], bits: int, n: int, delta: float) -> bool:
    """Whether a model of this many bits has no lower bound even without any loss. Finer grids cost still more."""
    return bool(results) and counting_bound(0, n, bits, delta) >= best(results).bound


def rademacher(h: Predictor, sample: Sample, delta: float) -> Result:
    """Theorem 2 for a new head, which pays for how far it lies from the old one."""
    Phi = sample.codes(h)
    w, b = sample.head(Phi)
    new = h._replace(w=w, b=b)
    norm = float(np.linalg.norm(np.append(w - h.w, b - h.b) / sample.cap))
    risk = sample.risk(new.outputs(Phi))
    Psi = np.vstack([Phi, np.ones(sample.n)])  # the intercept is the weight of a constant feature
    return Result(rademacher_bound(risk, Psi, norm, delta), risk, None, new)


def rounded_head(
    h: Predictor, sample: Sample, fit: Callable[[Matrix], Head], delta: float, paid: int,
    tries: Iterable[tuple[Head, int]],
) -> Result:
    """Theorem 1 for a new head on h's atoms, as an origin plus a difference on a grid: the best of these `tries`."""
    Phi = sample.codes(h)
    w, b = fit(Phi)
    results = []
    for (w_0, b_0), finer in tries:
        w_grid = Grid.of(w - w_0, top_exponent(w - w_0) - finer)
        lost = (w - w_0 - w_grid.values).T @ Phi.mean(axis=1)  # b makes up for w's rounding
        b_grid = Grid.of(b - b_0 + lost, w_grid.exponent)
        rounded = h._replace(w=w_0 + w_grid.values, b=b_0 + b_grid.values)
        risk = sample.risk(rounded.outputs(Phi))
        bits = paid + sample.cap_bits + w_grid.bits + b_grid.bits
        results.append(Result(counting_bound(risk, sample.n, bits, delta), risk, bits, rounded))
    return best(results)


def zero_head(h: Predictor) -> Head:
    return np.zeros_like(h.w), np.zeros_like(h.b)


def rounded_map(h: Predictor, exponent: int) -> tuple[Predictor, int]:
    """h with its mean and atoms rounded, and the bits of its whole feature map. No x̃ moves more than an atom can."""
    mean = Grid.of(h.mean, exponent + top_exponent(np.array(h.scale)))
    atoms = Grid.of(h.B[:-1], exponent)
    last_row = Grid.of(h.B[-1], exponent)
    settings_bits = integer_bits(h.B.shape[1]) + 3 * FLOAT  # the number of atoms; the scale, the constant and λc
    bits = settings_bits + mean.bits + atoms.bits + last_row.bits
    return h._replace(mean=mean.values, B=np.vstack([atoms.values, last_row.values])), bits


def head_cells(h: Predictor) -> Iterator[tuple[Grid, Grid]]:
    for finer in HEAD_CELLS:
        exponent = top_exponent(h.w) - finer
        yield Grid.of(h.w, exponent), Grid.of(h.b, exponent)


def best(results: list[Result]) -> Result:
    return min(results, key=rank)


def rank(result: Result) -> tuple[float, float]:
    return result.bound, result.risk
