"""Finds the value of a real setting, such as gamma, for which a wrong result is right."""

import math
from collections.abc import Callable, Collection

import numpy as np
from scipy.optimize import minimize_scalar

from sparseref.oracle.certificates.tolerance import precision_named
from sparseref.oracle.verdict import Verdict
from sparseref.oracle.wording import MOST_DIGITS

VerdictAt = Callable[[float], Verdict]  # judges the result for a value of the setting
Bracket = tuple[float, float, float]

# The multiples of the dump's value that are scanned, from a millionth to a million. They are 15% apart near 1,
# because most slips are small factors, and because the miss may dip only within a third of the true value.
FACTORS = 10 ** (6 * np.sinh(np.linspace(-3, 3, 61)) / np.sinh(3))
DIPS = 2  # how many of the scan's lowest dips are followed to their bottom
TWO_DIGITS = 300  # so many values in a bracket round to all its numbers of two digits
PINNED = 1.5  # a value counts only if the result is wrong again at this factor above and below it


def fitted(verdict_at: VerdictAt, given: float, failed: Verdict) -> float | None:
    """`failed` is the verdict at the `given` value. None if no value is found, or if the result suits a wide range."""
    values = (given or 1.0) * FACTORS
    misses = [total_miss(verdict_at(value), violated(failed)) for value in values]
    dips = [i for i in range(1, len(values) - 1) if misses[i] < min(misses[i - 1], misses[i + 1])]
    for i in sorted(dips, key=misses.__getitem__)[:DIPS]:
        bracket = (values[i - 1], values[i], values[i + 1])
        value = typed(verdict_at, bracket) or bottom(verdict_at, bracket, failed)
        if value is not None and not verdict_at(value / PINNED).ok and not verdict_at(value * PINNED).ok:
            return roundest(verdict_at, value)
    return None


def typed(verdict_at: VerdictAt, bracket: Bracket) -> float | None:
    """A number of two digits in the bracket, at which the result is right. Jumps in the miss cannot hide such a one."""
    values = {float(f"{value:.2g}") for value in np.geomspace(bracket[0], bracket[-1], TWO_DIGITS)}
    return next((value for value in sorted(values) if verdict_at(value).ok), None)


def bottom(verdict_at: VerdictAt, bracket: Bracket, failed: Verdict) -> float | None:
    """A value in the bracket at which the result is right.

    A certificate may look at a finer condition only once a coarse one holds. The search then goes on with that one.
    """
    conditions = violated(failed)
    accuracy = precision_named(failed.precision).floor / 10

    def miss_at(value: float) -> float:
        return total_miss(verdict_at(value), conditions)

    mended: set[str] = set()
    while conditions and mended.isdisjoint(conditions):
        try:
            value = float(minimize_scalar(miss_at, bracket, method="golden", options={"xtol": accuracy}).x)
        except ValueError:  # scipy's refusal of a bracket without a dip
            return None
        verdict = verdict_at(value)
        if verdict.ok:
            return value
        mended |= conditions
        conditions = violated(verdict)
        bracket = (bracket[0], value, bracket[-1])
    return None


def roundest(verdict_at: VerdictAt, value: float) -> float:
    """With as few digits as leave the result right, since that is probably what the program says."""
    roundings = (float(f"{value:.{digits}g}") for digits in range(1, MOST_DIGITS))
    return next((rounded for rounded in roundings if verdict_at(rounded).ok), value)


def violated(verdict: Verdict) -> set[str]:
    return {condition.name for condition in verdict.conditions if condition.status == "wrong"}


def total_miss(verdict: Verdict, conditions: Collection[str]) -> float:
    """It is infinite if the certificate did not get as far as one of these conditions."""
    misses = {condition.name: condition.miss for condition in verdict.conditions}
    return math.fsum(misses.get(name, math.inf) for name in conditions)
