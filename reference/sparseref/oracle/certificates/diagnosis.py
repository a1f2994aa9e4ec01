"""Names the likely cause of a wrong result: a known mistake, a pattern among the samples, or a lack of digits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from sparseref.arrays import Labels
from sparseref.oracle.certificates import mistakes
from sparseref.oracle.certificates.tolerance import DOUBLE, SINGLE, Precision
from sparseref.oracle.contract import Values, require_shapes, sample_count
from sparseref.oracle.verdict import Condition

SAMPLED = 24  # the samples on which an explanation is tried
ITERATIVE = ("lcc_code", "lcc_supervised_code", "l1_code")
TF32 = "the miss is that of TF32 or float16, which keep 10 bits: turn them off in matrix products"


class Certifier(Protocol):
    def __call__(
        self, step: str, inputs: Values, outputs: Values, precision: Precision, samples: Labels | None, **options: Any
    ) -> Iterator[Condition]: ...


@dataclass(frozen=True)
class Failure:
    """A wrong call. `samples` is None unless the step treats samples one by one."""

    conditions: Certifier
    step: str
    inputs: Values
    outputs: Values
    precision: Precision
    samples: Labels | None

    def passes(self, misreading: mistakes.Misreading | None = None, **changes: Any) -> bool:
        """Is the output right for this misreading, or for other samples or another precision?"""
        call, misreading = replace(self, **changes), misreading or mistakes.Misreading("")
        conditions = self.conditions(
            misreading.step or call.step, call.inputs | misreading.inputs, call.outputs | misreading.outputs,
            call.precision, call.samples, **misreading.options,
        )
        return all(condition.status == "right" for condition in conditions)


def diagnose(failure: Failure, worst: Condition) -> str:
    step, inputs, outputs = failure.step, failure.inputs, failure.outputs
    try:
        require_shapes(step, inputs, outputs)
        well_formed = True
    except ValueError:
        well_formed = False  # a misreading may explain the shape
    if well_formed and (mistake := mistakes.signature(step, inputs, outputs)):
        return mistake
    few = failure
    if failure.samples is not None and len(failure.samples) > SAMPLED:
        spread = failure.samples[:: len(failure.samples) // SAMPLED]
        few = replace(failure, samples=np.union1d(spread, [max(worst.sample, 0)]))
    if well_formed and (pattern := last_samples(failure)):
        return pattern
    matches = [each.mistake for each in mistakes.misreadings(step, inputs, outputs) if few.passes(each)]
    if matches:  # a small case may fit several
        return "; or ".join(dict.fromkeys(matches))
    return too_few_digits(few) if well_formed else ""


def last_samples(failure: Failure) -> str:
    """Are the samples right up to some point, and wrong from there on?"""
    N = sample_count(failure.step, failure.inputs)
    if failure.samples is None or N < 8 or failure.passes(samples=np.array([N - 1])):
        return ""
    right, wrong = -1, N - 1
    while wrong - right > 1:
        middle = (right + wrong) // 2
        right, wrong = (middle, wrong) if failure.passes(samples=np.array([middle])) else (right, middle)
    if wrong < 4 or not failure.passes(samples=failure.samples[failure.samples < wrong]):
        return ""
    return f"only the last samples are wrong, {N - wrong} of {N}, from sample {wrong} on: see the last tile or batch"


def too_few_digits(failure: Failure) -> str:
    precision = failure.precision
    single = replace(SINGLE, tol=precision.tol)
    if precision.name == DOUBLE.name and failure.passes(precision=single):
        return 'float32 accuracy at best; if that is meant, set precision="float32", or tol= (--tol) if it iterates'
    if failure.passes(inputs={name: ten_bits(value) for name, value in failure.inputs.items()}, precision=single):
        return TF32
    if not failure.passes(precision=replace(precision, tol=1e-2)):
        return ""
    tol = next(tol for tol in (1e-6, 1e-5, 1e-4, 1e-3, 1e-2) if failure.passes(precision=replace(precision, tol=tol)))
    early = f"an iterative solver stopped early, and --tol {tol:g} would accept this case"
    if failure.step in ITERATIVE:
        return f"{early}; or {TF32}" if precision.name == SINGLE.name and tol <= 1e-3 else early
    return f"{TF32}; or {early}" if precision.name == SINGLE.name or math.isclose(tol, 1e-3) else early


def ten_bits(value: Any) -> Any:
    if getattr(value, "dtype", None) != np.float64:
        return value
    mantissa, exponent = np.frexp(value)
    return np.ldexp(np.round(mantissa * 2**11) / 2**11, exponent)
