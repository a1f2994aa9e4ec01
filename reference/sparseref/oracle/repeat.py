"""Makes a failure repeatable. If it needs what earlier calls left in the port, this finds those calls."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from sparseref.oracle.case import Case, Source
from sparseref.oracle.contract import Values
from sparseref.oracle.shrink import Effort, shrunk
from sparseref.oracle.suite.generated import recipes
from sparseref.oracle.suite.recipe import Recipe
from sparseref.oracle.verdict import SHOWN, Report, Verdict

Attempt = Callable[[Case], Verdict]

AFTER_A_CRASH = Effort(trials=40, repeats=1)  # each trial starts a process
MOST_SINGLED_OUT = 3  # earlier cases. A failure that needs more keeps a whole stretch of the run.
BY_CHANCE = "The same case passed when it was tried again, so the result changes from one call to the next"


def repeatable(report: Report, history: Sequence[Source], apart: Attempt) -> Report:
    """`history` lists the cases of the run in order, and `apart` tries a case in a new process."""
    def with_crash_shrunk(verdict: Verdict) -> Verdict:
        source = next((source for source in history if source.name == verdict.case), None)
        if verdict.status != "wrong" or verdict.found or not isinstance(source, Recipe):
            return verdict
        return shrunk(source, verdict, lambda recipe: apart(recipe.case()), AFTER_A_CRASH)

    report = examined(report, history, apart, apart)
    verdicts = [verdict if verdict.ok or verdict.needs else with_crash_shrunk(verdict) for verdict in report.verdicts]
    return replace(report, verdicts=tuple(verdicts))


def repeatable_in_place(report: Report, history: Sequence[Source], attempt: Attempt) -> Report:
    """The same without a new process. It sees through a port that remembers values or its last call, and no other."""
    numbers = count(1)

    def as_if_new(case: Case) -> Verdict:
        number = next(numbers)
        factor = 1.1 + number / 64
        unrelated = replace(recipes(case.step)[0], variation=number)
        scaled_history = [Scaled(source, factor) for source in case.history]
        return attempt(replace(Scaled(case, factor).case(), history=(unrelated, *scaled_history)))

    return examined(report, history, as_if_new, attempt)


@dataclass(frozen=True)
class Scaled:
    """A case in other units, and so with values that the port has not seen."""

    source: Source
    factor: float

    @property
    def step(self) -> str:
        return self.source.step

    @property
    def name(self) -> str:
        return self.source.name

    def case(self) -> Case:
        case = self.source.case()
        return replace(case, inputs=self.scaled(case.inputs), earlier=case.earlier and self.scaled(case.earlier))

    def scaled(self, inputs: Values) -> Values:
        factors = {name: self.factor for name, value in inputs.items() if np.ndim(value) == 2}
        factors["A"] = self.factor**-0.5  # so that A'KA stays I
        return {name: factors[name] * value if name in factors else value for name, value in inputs.items()}


def examined(report: Report, history: Sequence[Source], afresh: Attempt, again: Attempt) -> Report:
    """Looks at the failures that a report prints for each step, up to the first that needs no earlier call.

    `afresh` tries a case on a port that remembers nothing of the run, and `again` tries it just as it was.
    """
    names = [source.name for source in history]
    looked_at: list[str] = []
    settled = set()
    verdicts = list(report.verdicts)
    for place, verdict in enumerate(verdicts):
        if verdict.status != "wrong" or verdict.example is None or verdict.case not in names:
            continue
        if verdict.step in settled or looked_at.count(verdict.step) == SHOWN:
            continue
        looked_at.append(verdict.step)
        if afresh(verdict.example).status != "wrong":
            verdicts[place] = with_history(verdict, history[:names.index(verdict.case)], afresh, again)
        if not verdicts[place].example.history:
            settled.add(verdict.step)
    return replace(report, verdicts=tuple(verdicts))


def with_history(verdict: Verdict, history: Sequence[Source], afresh: Attempt, again: Attempt) -> Verdict:
    """For a failure that did not come again by itself."""
    def fails_after(calls: Sequence[Source]) -> bool:
        return afresh(replace(verdict.example, history=tuple(calls))).status == "wrong"

    needed = needed_calls(history, fails_after)
    if needed and fails_after(needed) and not fails_after([]):  # a second time, since a race could mimic it once
        example = replace(verdict.example, history=tuple(needed))
        return replace(verdict, example=example, found="", mistake="", suspects=(), needs=(dependence(needed),))
    if again(verdict.example).status == "wrong":
        return verdict
    return replace(verdict, mistake="", suspects=(), needs=(BY_CHANCE,))


def needed_calls(history: Sequence[Source], fails_after: Callable[[Sequence[Source]], bool]) -> list[Source]:
    """Few of the earlier cases, in their order, after which the failure comes again. Empty if it never does."""
    if history and fails_after(history[-1:]):
        return [history[-1]]
    if not fails_after(history):
        return []
    needed: list[Source] = []
    rest = list(history)
    while rest and len(needed) < MOST_SINGLED_OUT:
        # The shortest end of the rest that is enough must begin with a case that is needed.
        length = bisect_left(range(len(rest)), True, lo=1, key=lambda length: fails_after(needed + rest[-length:]))
        first, *rest = rest[-length:]
        needed.append(first)
        if fails_after(needed):
            return needed
    return needed + rest


def dependence(needed: Sequence[Source]) -> str:
    if len(needed) <= MOST_SINGLED_OUT:
        calls = " and ".join(source.name for source in needed)
    else:
        calls = f"the {len(needed)} cases from {needed[0].name} on"
    return (f"The failure depends on an earlier call: the case passes by itself, and fails after {calls}. "
            "So the port keeps something between calls. The saved case makes the earlier calls too")
