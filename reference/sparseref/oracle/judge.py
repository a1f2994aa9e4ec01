"""`check`: the verdict on one call, from its inputs and outputs alone."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sparseref.oracle.certificates import diagnosis, eigen, lasso, least_squares, printed, pursuit, sampling, transform
from sparseref.oracle.certificates.tolerance import Precision, precision_named, relative
from sparseref.oracle.contract import STEPS, Values, dimensions, read_inputs, read_outputs, require_shapes, sample_count
from sparseref.oracle.verdict import Condition, Report, Tol, Verdict
from sparseref.plumbing.arrays import Labels, Vector

Certificate = Callable[..., Iterator[Condition]]

PER_SAMPLE: dict[str, Certificate] = {
    "omp": pursuit.omp,
    "mrc_code": pursuit.omp,
    "mrc_residuals": pursuit.mrc_residuals,
    "lcc_code": lasso.lcc_code,
    "lcc_supervised_code": lasso.lcc_code,
    "l1_code": lasso.l1_code,
}
WHOLE: dict[str, Certificate] = {
    "mrc_init": eigen.mrc_init,
    "mrc_transform": transform.mrc_transform,
    "mrc_dictionary": least_squares.mrc_dictionary,
    "lcc_basis": least_squares.lcc_basis,
    "ridge": least_squares.ridge,
    "printed_init": printed.printed_init,
    "printed_transform": printed.printed_transform,
}
ENOUGH = 40  # violations, after which the other samples cannot change the verdict's cause by much


def check(
    step: str, inputs: Mapping[str, Any], outputs: Any, precision: str = "float64", tol: Tol = None,
    max_samples: int | None = None,
) -> Verdict:
    """Does `outputs`, what `step` returned for the arguments in `inputs`, keep the step's promise?

    `precision` is what the step computed in, and `tol` the relative miss to allow an approximate solver:
    one number for all steps, or a dict such as {"lcc_code": 1e-4}.
    With `max_samples`, a step that treats samples one by one is judged in full on that many of them, and on those
    that quick checks on all samples single out.
    Malformed outputs are a failure. Malformed inputs raise a ValueError.
    """
    return Judge.named(precision, tol, max_samples).verdict(step, read_inputs(step, inputs), outputs)


@dataclass(frozen=True)
class Judge:
    precision: Precision
    max_samples: int | None = None
    seed: int = 0  # which samples to take
    explains: bool = True  # naming the cause takes most of a failure's time
    tol: Tol = None
    thorough: bool = False  # judge every sample of a wrong call, so that its whole objective is measured

    @classmethod
    def named(cls, precision: str, tol: Tol, max_samples: int | None = None) -> "Judge":
        if max_samples is not None and not (isinstance(max_samples, int | np.integer) and max_samples >= 1):
            raise ValueError(f"max_samples must be a positive integer or None; got {max_samples!r}")
        tol = checked_tol(tol)
        for_all = None if isinstance(tol, Mapping) else tol
        return cls(replace(precision_named(precision), tol=for_all), max_samples, tol=tol)

    def precision_of(self, step: str) -> Precision:
        """What this step may lose: the rounding of the arithmetic, and its own `tol`."""
        tol = self.tol.get(step) if isinstance(self.tol, Mapping) else self.tol
        return replace(self.precision, tol=tol)

    def report(self, verdicts: Iterable[Verdict], notes: Iterable[str] = ()) -> Report:
        return Report(tuple(verdicts), self.precision.name, self.tol, tuple(notes))

    def refusal(self, step: str, condition: Condition) -> Verdict:
        return Verdict(step, (condition,), self.precision.name, self.precision_of(step).tol)

    def verdict(self, step: str, inputs: Values, returned: Any) -> Verdict:
        try:
            return self.decide(step, inputs, returned)
        except MemoryError:
            return self.refusal(step, Condition("the certificate", doubt="the oracle ran out of memory"))

    def decide(self, step: str, inputs: Values, returned: Any) -> Verdict:
        try:
            outputs = read_outputs(step, returned, inputs)
        except ValueError as error:
            return self.refusal(step, Condition(str(error)))
        if 0 in dimensions(step, inputs).values():
            return self.refusal(step, Condition("the case", doubt="one of its dimensions is zero"))
        precision = self.precision_of(step)
        with np.errstate(all="ignore"):  # a wrong output may overflow
            samples = self.samples(step, inputs, outputs)
            left_out = self.left_out(step, inputs)
            certify = partial(conditions, partial=True) if left_out and samples is None else conditions
            found = certify(step, inputs, outputs, precision, samples)
            worst, excess = summary(found, math.inf if self.thorough else ENOUGH)
            verdict = Verdict(step, worst, precision.name, precision.tol, unjudged=left_out, excess=excess)
            if verdict.status == "wrong" and self.explains:
                failure = diagnosis.Failure(certify, step, inputs, outputs, precision, samples)
                verdict = diagnosis.diagnose(failure, verdict)
        return verdict

    def samples(self, step: str, inputs: Values, outputs: Values) -> Labels | None:
        N = sample_count(step, inputs)
        if step not in PER_SAMPLE:
            return None
        if self.max_samples is None or self.max_samples >= N:
            return np.arange(N)
        try:
            require_shapes(step, inputs, outputs)
        except ValueError:
            return np.arange(self.max_samples)  # enough to find out what the shape means
        return sampling.chosen(step, inputs, outputs, N, self.max_samples, self.seed)

    def left_out(self, step: str, inputs: Values) -> str:
        N = sample_count(step, inputs)
        if self.max_samples is None or self.max_samples >= N:
            return ""
        if step in ("mrc_init", "printed_init") and eigen.is_large(N, inputs["d"]):
            return "eigenvectors of K that a short Krylov search does not find"
        if step in PER_SAMPLE:
            return f"{N - self.max_samples} of {N} samples, but for quick checks"
        return ""


def checked_tol(tol: Any) -> Tol:
    if tol is None:
        return None
    if not isinstance(tol, Mapping):
        return checked_miss("tol", tol)
    for step in tol:
        if step not in STEPS:
            raise ValueError(f"tol names the unknown step {step!r}; the steps are {', '.join(STEPS)}")
    return {step: checked_miss(f"the tol of {step}", value) for step, value in tol.items()}


def checked_miss(name: str, value: Any) -> float:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < 1):
        raise ValueError(f"{name} is a relative miss, at least 0 and below 1; got {value!r}")
    return float(value)


def conditions(
    step: str, inputs: Values, outputs: Values, precision: Precision, samples: Labels | None, **options: Any
) -> Iterator[Condition]:
    try:
        require_shapes(step, inputs, outputs)
    except ValueError as error:
        yield Condition(str(error))
        return
    if samples is not None:
        options["samples"] = samples
    try:
        for condition in (PER_SAMPLE | WHOLE)[step](inputs, outputs, precision, **options):
            if math.isnan(condition.miss) or math.isnan(condition.tolerance):
                raise OverflowError("not a number")
            yield condition
    except (ArithmeticError, ValueError) as error:  # LinAlgError is a ValueError
        yield Condition("the certificate", doubt=f"its own float64 arithmetic broke down ({error})")


def summary(found: Iterator[Condition], enough: float) -> tuple[tuple[Condition, ...], float | None]:
    """The worst instance of each condition, and the share by which the call's objective is above the least.

    A step with two results has an objective for each, and the larger share counts. There is none after `enough`
    violations, since the other samples are not looked at.
    """
    worst: dict[str, Condition] = {}
    totals: dict[str, Vector] = {}
    violations = 0
    for condition in found:
        name = condition.name
        if name not in worst or condition.severity > worst[name].severity:
            worst[name] = condition
        if condition.objective is not None:
            totals[name] = totals.get(name, 0) + np.array(condition.objective)
        violations += condition.status == "wrong"
        if violations >= enough:
            return tuple(worst.values()), None
    shares = [float(relative(excess, least)) for excess, least in totals.values()]
    return tuple(worst.values()), max(shares, default=None)
