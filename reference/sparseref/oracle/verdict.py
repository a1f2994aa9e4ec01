"""What the oracle answers: conditions, the verdict on one call, and the report on many."""

import math
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from sparseref.oracle.wording import apart, percent, sentence

Status = Literal["right", "wrong", "unjudged"]
Tol = float | Mapping[str, float] | None  # one tolerance for all steps, or one for each step that is named
WORDS: dict[Status, str] = {"right": "right", "wrong": "WRONG", "unjudged": "could not judge"}
SEVERITY = {"right": 0, "unjudged": 1, "wrong": 2}
SHOWN = 3  # the reasons that a report prints for each step
ROW = "{:<20} {:>5} {:>5} {:>8} {:>10} {:>10}"


@dataclass(frozen=True)
class Condition:
    """One part of a step's promise. `miss` and `tolerance` are relative to the scale of the problem.

    A fault that has no size, such as a wrong shape, is a condition with only a name, which says what happened.
    """

    name: str
    miss: float = math.inf
    tolerance: float = 0.0
    where: str = ""  # the worst sample or atom
    doubt: str = ""  # why the miss decides nothing, if so
    sample: int = -1  # the worst sample, if the condition is about one
    cost: str = ""  # what is wrong with the answer, in the reader's words and figures
    objective: tuple[float, float] | None = None  # how far the objective is above the least, and the least

    @property
    def status(self) -> Status:
        if self.doubt:
            return "unjudged"
        return "right" if self.miss <= self.tolerance else "wrong"

    @property
    def ratio(self) -> float:
        if self.tolerance > 0:
            return float(self.miss) / float(self.tolerance)
        return math.inf if self.miss > 0 else 0.0

    @property
    def severity(self) -> tuple[int, float]:
        return SEVERITY[self.status], self.ratio

    @property
    def is_measured(self) -> bool:
        return math.isfinite(self.miss) or self.tolerance > 0

    @property
    def finding(self) -> str:
        """What is wrong, or why that cannot be told."""
        place = f" at {self.where}" if self.where else ""
        if self.doubt and self.cost:
            return f"{self.cost}, but {self.doubt}"
        if self.doubt:
            return f"{self.name}{place}: {self.doubt}"
        if self.status == "right":
            return f'The check nearest its limit is "{self.name}"{place}'
        if self.cost:
            return self.cost
        if self.is_measured:
            return f'The check "{self.name}" fails{place}'
        return f"{self.name}{place}"

    def __str__(self) -> str:
        if self.doubt or not self.is_measured:
            return self.finding
        miss, tolerance = apart(self.miss, self.tolerance)
        return f"{self.finding}. The relative miss is {miss}, and {tolerance} is allowed"


@dataclass(frozen=True, repr=False)
class Verdict:
    """The judgement on one call of one step. It holds the worst instance of each condition."""

    step: str
    conditions: tuple[Condition, ...]
    precision: str
    tol: float | None = None
    case: str = ""
    mistake: str = ""  # the known mistake that the output matches
    suspects: tuple[str, ...] = field(default=(), kw_only=True)  # those that it matches, if there may be several
    unjudged: str = ""  # what max_samples left out
    found: str = ""  # what the case tries
    needs: tuple[str, ...] = field(default=(), kw_only=True)  # sentences on what the failure depends on
    excess: float | None = field(default=None, kw_only=True)  # 0.01 for an objective 1% above the least, if measured
    example: Any = field(default=None, compare=False)  # of a failure: the Case, to save and to run again

    @property
    def worst(self) -> Condition:
        return max(self.conditions, key=lambda condition: condition.severity)

    @property
    def status(self) -> Status:
        return self.worst.status

    @property
    def ok(self) -> bool:
        return self.status == "right"

    @property
    def reason(self) -> str:
        """The verdict in full, for the author of a port."""
        subject = f"{self.step}, {self.case}" if self.case else self.step
        heading = f"{subject}: {WORDS[self.status]} ({settings(self.precision, self.tol)})."
        sentences = [heading, sentence(str(self.worst))]
        if self.ok and self.tol and self.excess is not None:
            sentences.append(f"The objective is {percent(self.excess)} worse than the best.")
        if self.mistake:
            sentences.append(f"The likely cause: {self.mistake}.")
        if self.found:
            sentences.append(f"The case tries {self.found}.")
        sentences += [f"{need}." for need in self.needs]
        if self.unjudged:
            sentences.append(f"Left unjudged: {self.unjudged}.")
        return printable(" ".join(sentences))

    @property
    def feedback(self) -> str:
        """Only what is wrong with the answer, for someone who does an exercise."""
        if self.ok:
            return "Right."
        sentences = ["Not yet." if self.status == "wrong" else "This cannot be judged.", sentence(self.worst.finding)]
        if self.mistake:
            sentences.append(f"The likely cause: {self.mistake}.")
        return printable(" ".join(sentences))

    def as_dict(self) -> dict[str, Any]:
        conditions = [
            {
                "name": condition.name,
                "status": condition.status,
                "where": condition.where,
                "miss": finite(condition.miss),
                "tolerance": finite(condition.tolerance),
                "cost": condition.cost,
            }
            for condition in self.conditions
        ]
        return {
            "step": self.step,
            "case": self.case,
            "status": self.status,
            "reason": self.reason,
            "mistake": self.mistake,
            "needs": list(self.needs),
            "excess": finite(self.excess),
            "unjudged": self.unjudged,
            "conditions": conditions,
        }

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.reason


@dataclass(frozen=True, repr=False)
class Report:
    """The verdicts on many calls. It prints as a table."""

    verdicts: tuple[Verdict, ...]
    precision: str
    tol: Tol = None
    notes: tuple[str, ...] = ()
    shows_costs: bool = False  # of every step; a step that has a tol always shows its own

    @property
    def failures(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status == "wrong"]

    @property
    def unjudged(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status == "unjudged"]

    @property
    def status(self) -> Status:
        if self.failures:
            return "wrong"
        return "unjudged" if self.unjudged or not self.verdicts else "right"

    @property
    def ok(self) -> bool:
        return self.status == "right"

    def as_dict(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "status": self.status,
            "ok": self.ok,
            "precision": self.precision,
            "tol": self.tol,
            "notes": list(self.notes),
            "verdicts": [verdict.as_dict() for verdict in self.verdicts],
        }

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        by_step: dict[str, list[Verdict]] = {}
        for verdict in self.verdicts:
            by_step.setdefault(verdict.step, []).append(verdict)

        lines = [ROW.format("step", "right", "wrong", "unjudged", "worst miss", "tolerance")] if by_step else []
        lines += [table_row(step, verdicts) for step, verdicts in by_step.items()]
        for step, verdicts in by_step.items():
            if self.shows_costs or any(verdict.tol for verdict in verdicts):
                lines.append(costs(step, verdicts))
        for step, verdicts in by_step.items():
            lines += reasons(step, verdicts)
        left_out = [f"Left unjudged in {each.step}: {each.unjudged}." for each in self.verdicts if each.unjudged]
        lines += dict.fromkeys(left_out)
        lines += self.notes
        lines.append(f"Verdict: {WORDS[self.status]} ({settings(self.precision, self.tol)}).")
        return "\n".join(map(printable, lines))


def table_row(step: str, verdicts: list[Verdict]) -> str:
    statuses = [verdict.status for verdict in verdicts]
    counts = [statuses.count(status) for status in WORDS]
    conditions = [condition for verdict in verdicts for condition in verdict.conditions]
    violated = [condition for condition in conditions if condition.status == "wrong"]
    if violated:  # the largest miss is what a tol would have to admit
        worst = max(violated, key=lambda condition: condition.miss)
    else:
        worst = max(conditions, key=lambda condition: condition.severity)
    figures = apart(worst.miss, worst.tolerance, style="e") if math.isfinite(worst.miss) else ("-", "-")
    return ROW.format(step, *counts, *figures)


def costs(step: str, verdicts: list[Verdict]) -> str:
    """How many calls of a step missed, and what the worst and the typical call cost in the step's objective."""
    missed = sum(verdict.status == "wrong" for verdict in verdicts)
    text = f"{step} missed in {missed} of {len(verdicts)} calls."
    excesses = [verdict.excess for verdict in verdicts if verdict.excess is not None]
    if excesses:
        text += (f" Summed over all samples, its objective was worse than the best by {percent(max(excesses))}"
                 f" in the worst call, and by {percent(statistics.median(excesses))} in the median call.")
    if len(excesses) < len(verdicts):
        text += f" The objective of {len(verdicts) - len(excesses)} of the calls was not measured."
    return text


def reasons(step: str, verdicts: list[Verdict]) -> Iterator[str]:
    """Why the first few calls did not pass, the wrong ones first."""
    not_passed = [verdict for verdict in verdicts if not verdict.ok]
    not_passed.sort(key=lambda verdict: verdict.status != "wrong")
    for verdict in not_passed[:SHOWN]:
        yield verdict.reason
    if len(not_passed) > SHOWN:
        yield f"{step}: and {len(not_passed) - SHOWN} more."


def settings(precision: str, tol: Tol) -> str:
    if tol is None:
        return precision
    if isinstance(tol, Mapping):
        return ", ".join([precision, *(f"tol={value:g} for {step}" for step, value in tol.items())])
    return f"{precision}, tol={tol:g}"


def cause(error: BaseException) -> str:
    """Never empty, as the text of a MemoryError often is: a condition without a doubt would count as violated."""
    return str(error) or type(error).__name__


def printable(text: str) -> str:
    """What a port or a file's name puts into a message must not steer the terminal, or forge a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def finite(number: float | None) -> float | None:
    """JSON has no infinity."""
    if number is None or not math.isfinite(number):
        return None
    return float(number)
