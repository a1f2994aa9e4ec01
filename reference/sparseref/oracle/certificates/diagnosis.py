"""Names the cause of a wrong result, if the evidence singles one out: a known mistake, a pattern, or lost digits."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from sparseref.oracle.certificates import mistakes
from sparseref.oracle.certificates.tolerance import DOUBLE, SINGLE, Precision
from sparseref.oracle.contract import Values, require_shapes, sample_count
from sparseref.oracle.verdict import Condition, Verdict
from sparseref.plumbing.arrays import Labels

SAMPLED = 24  # the samples on which an explanation is tried
DECISIVE = 4  # a miss of fewer tolerances could be cured by any small change, so curing it is no evidence
ODDS = 1000   # against a pattern among the samples arising by chance
LUCKY = 0.25  # the share of a lost tile's samples that may pass all the same, as those whose code is zero do
BITS = 10     # that TF32 and float16 keep after the leading one
FLOAT32 = 'the result is in float32, and right to that accuracy here; if that is meant, set precision="float32"'
TEN_BITS = "the result is right for inputs rounded to 10 bits, as TF32 and float16 round them"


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

    def found(self, misreading: mistakes.Misreading | None = None, **changes: Any) -> Iterator[Condition]:
        """The output's conditions for this misreading, or for other samples or inputs."""
        call = replace(self, **changes)
        misreading = misreading or mistakes.Misreading("")
        return self.conditions(
            misreading.step or call.step, call.inputs | misreading.inputs, call.outputs | misreading.outputs,
            call.precision, call.samples, **misreading.options,
        )

    def passes(self, misreading: mistakes.Misreading | None = None, **changes: Any) -> bool:
        return all(condition.status == "right" for condition in self.found(misreading, **changes))


def diagnose(failure: Failure, verdict: Verdict) -> Verdict:
    """The verdict with the known mistakes that would explain it. It names one only if no other would."""
    well_formed = is_well_formed(failure)  # if not, a misreading may still explain the shape
    pattern = ""
    if well_formed:
        mistake = mistakes.signature(failure.step, failure.inputs, failure.outputs)
        if mistake:
            return replace(verdict, mistake=mistake, suspects=(mistake,))
        pattern = last_samples(failure)
    if failure.samples is not None:
        worst = max(verdict.worst.sample, 0)
        failure = replace(failure, samples=np.union1d(spread(failure.samples), [worst]))

    lack = too_few_digits(failure) if well_formed else ""
    found = [lack] if lack else []
    if verdict.worst.ratio >= DECISIVE and lack != FLOAT32:
        misreadings = mistakes.misreadings(failure.step, failure.inputs, failure.outputs)
        found += [each.mistake for each in misreadings if failure.passes(each)]
    if not found:  # a known mistake explains the right samples too, so it outweighs their pattern
        return replace(verdict, mistake=pattern)
    suspects = tuple(dict.fromkeys(found))
    return replace(verdict, mistake=suspects[0] if len(suspects) == 1 else "", suspects=suspects)


def is_well_formed(failure: Failure) -> bool:
    try:
        require_shapes(failure.step, failure.inputs, failure.outputs)
    except ValueError:
        return False
    return True


def corroborated(verdicts: Sequence[Verdict]) -> tuple[Verdict, ...]:
    """A small case can fit a mistake by chance. Among a step's cases, name only one that explains most failures."""
    agreed = {}
    for step in {verdict.step for verdict in verdicts}:
        judged = [verdict for verdict in verdicts if verdict.step == step and verdict.status != "unjudged"]
        agreed[step] = agreed_mistake(judged)

    def amended(verdict: Verdict) -> Verdict:
        if not verdict.suspects:
            return verdict
        mistake = agreed[verdict.step]
        return replace(verdict, mistake=mistake if mistake in verdict.suspects else "")

    return tuple(map(amended, verdicts))


def agreed_mistake(judged: list[Verdict]) -> str:
    """The one mistake that explains more of these verdicts than any other does, and most of the failures."""
    votes = Counter(suspect for verdict in judged for suspect in verdict.suspects)
    most = max(votes.values(), default=0)
    leaders = [suspect for suspect, count in votes.items() if count == most]
    failures = sum(verdict.status == "wrong" for verdict in judged)
    is_majority = 2 * most > failures
    is_confirmed = most >= 2 or len(judged) == 1
    return leaders[0] if len(leaders) == 1 and is_majority and is_confirmed else ""


def spread(samples: Labels) -> Labels:
    return samples[:: max(1, len(samples) // SAMPLED)]


def last_samples(failure: Failure) -> str:
    """Are the samples right up to some point and wrong from there on, as they would hardly be by chance?"""
    N = sample_count(failure.step, failure.inputs)
    if failure.samples is None or failure.passes(samples=np.array([N - 1])):
        return ""
    right = -1
    wrong = N - 1
    while wrong - right > 1:
        middle = (right + wrong) // 2
        if failure.passes(samples=np.array([middle])):
            right = middle
        else:
            wrong = middle
    if math.comb(N, min(wrong, N - wrong, SAMPLED)) < ODDS:
        return ""
    later = [failure.passes(samples=np.array([j])) for j in spread(np.arange(wrong, N))]
    if np.mean(later) > LUCKY or not failure.passes(samples=failure.samples[failure.samples < wrong]):
        return ""
    return f"only the last samples are wrong, {N - wrong} of {N}, from sample {wrong} on: see the last tile or batch"


def too_few_digits(failure: Failure) -> str:
    """A small miss alone names nothing: a loose solver, a jitter and rounding all leave one."""
    single = replace(failure, precision=replace(SINGLE, tol=failure.precision.tol))
    if single.passes():
        if failure.precision.name != DOUBLE.name:
            return ""
        numbers = np.concatenate([value.ravel() for value in failure.outputs.values()])
        is_float32 = np.array_equal(numbers, numbers.astype(np.float32)) and (numbers != ten_bits(numbers)).any()
        return FLOAT32 if is_float32 else ""
    decisive = any(condition.status == "wrong" and condition.ratio >= DECISIVE for condition in single.found())
    rounded = {name: ten_bits(value) for name, value in failure.inputs.items()}
    return TEN_BITS if decisive and single.passes(inputs=rounded) else ""


def ten_bits(value: Any) -> Any:
    """An array of floats as TF32 holds it; anything else as it is."""
    if getattr(value, "dtype", None) != np.float64:
        return value
    mantissa, exponent = np.frexp(value)
    levels = 2 ** (BITS + 1)
    return np.ldexp(np.round(mantissa * levels) / levels, exponent)
