"""The rule that every certificate ends with: an answer is right only if its objective is near the least.

A certificate's other conditions allow for rounding and thresholds relative to the size of the data. The least objective
may be far smaller than the data, and those allowances could then hide a poor answer.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparseref.oracle.certificates.tolerance import DOUBLE, LIMIT, Precision, relative
from sparseref.oracle.verdict import Condition, Report, Verdict
from sparseref.oracle.wording import apart
from sparseref.plumbing.arrays import Labels

NEAR = "the objective is near the least"
HIDDEN = "on this case rounding, or a threshold that a right port may use, could explain that much"


@dataclass(frozen=True)
class Objective:
    """The objective of one answer, or of one for each sample or target.

    `excess`, `least` and `spare` are shares of `energy`, the squared size of the data.
    """

    excess: Any  # how far the answer is above the least
    least: Any
    energy: Any
    spare: Any = 0.0  # an excess that is harmless for a reason of the step's own, such as the user's tol

    def allowed(self) -> Any:
        return LIMIT * self.least + self.spare

    def is_near(self) -> Any:
        return self.excess <= self.allowed()

    def figures(self, i: int = 0) -> tuple[str, str]:
        """The objective of answer i and its least, in the user's units."""
        excess, least, energy = (np.ravel(each)[i] for each in (self.excess, self.least, self.energy))
        return apart(float((least + excess) * energy), float(least * energy), digits=3)

    def condition(
        self, precision: Precision, words: Callable[[int], str], name: str = NEAR, samples: Labels | None = None
    ) -> Condition:
        """It never says "wrong", which is for the other conditions to prove. `words(i)` describes answer i."""
        excess = np.ravel(np.where(np.isnan(self.excess), np.inf, np.maximum(self.excess, 0)))
        allowed = np.ravel(np.fmax(self.allowed(), 0))
        least = np.maximum(self.least, precision.floor**2)  # so that rounding is no infinite share of an exact fit
        totals = float(np.sum(excess * self.energy)), float(np.sum(least * self.energy))
        i = int(np.argmax(relative(excess, allowed)))
        is_far = excess[i] > allowed[i]
        return Condition(
            name,
            float(excess[i]),
            float(allowed[i]),
            where="" if samples is None else f"sample {samples[i]}",
            doubt=HIDDEN if is_far else "",
            sample=-1 if samples is None else int(samples[i]),
            cost=words(i) if is_far else "",
            objective=totals,
        )


def if_exact(least: Any, precision: Precision) -> Any:
    """Where the least is zero, no answer is within a share of it. What a port may take for zero is then spare."""
    return np.where(least <= DOUBLE.floor**2, precision.stop**2, 0.0)


def if_on_atoms(least: Any, precision: Precision) -> Any:
    """The same for a coder. Its atoms are often rounded copies of samples, so that rounding is spare too."""
    return if_exact(least, precision) + precision.floor**2


def set_aside(report: Report, hard_cases: Container[str]) -> Report:
    """The report without those hard cases whose only doubt is this rule's, and with a note that names them.

    Hard cases go to the edge of the precision on purpose. A port that uses all its allowances may end far from the
    least there, which neither passes nor speaks against it.
    """
    passed = {verdict.step for verdict in report.verdicts if verdict.ok}

    def decides_nothing(verdict: Verdict) -> bool:
        doubts = {condition.doubt for condition in verdict.conditions if condition.status != "right"}
        return doubts == {HIDDEN} and verdict.case in hard_cases and verdict.step in passed

    names = [verdict.case for verdict in report.verdicts if decides_nothing(verdict)]
    if not names:
        return report
    kept = tuple(verdict for verdict in report.verdicts if not decides_nothing(verdict))
    note = (f"Not counted: {', '.join(names)}. The answers to these cases are more than {LIMIT:.0%} above the least "
            "objective, but rounding, or a threshold that a right port may use, could explain that much.")
    return replace(report, verdicts=kept, notes=(*report.notes, note))
