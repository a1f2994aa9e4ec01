"""What the oracle answers: conditions, the verdict on one call, and the report on many."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sparseref.plumbing.arrays import Labels, Vector

Status = Literal["right", "wrong", "unjudged"]
Tol = float | Mapping[str, float] | None  # one tolerance for all steps, or one for each step that is named
WORDS = {"right": "right", "wrong": "WRONG", "unjudged": "could not judge"}
SHOWN = 3  # the reasons that a report prints for each step


@dataclass(frozen=True)
class Condition:
    """One part of a step's promise. `miss` and `tolerance` are relative to the scale of the problem."""

    name: str
    miss: float = math.inf
    tolerance: float = 0.0
    where: str = ""  # the worst sample or atom
    doubt: str = ""  # why the miss decides nothing, if so
    sample: int = -1  # the worst sample, if the condition is about one
    cost: str = ""  # what a violation does to the results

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
        return ("right", "unjudged", "wrong").index(self.status), self.ratio

    def __str__(self) -> str:
        text = f"{self.name} at {self.where}" if self.where else self.name
        if math.isfinite(self.miss) or self.tolerance > 0:
            text += f": miss {self.miss:.2g}, tolerance {self.tolerance:.2g}"
        return f"{text}: {self.doubt}" if self.doubt else text


def worst_sample(
    name: str, samples: Labels, among: NDArray[np.bool_], miss: Vector, tolerance: Vector, suffix: str = ""
) -> Iterator[Condition]:
    """One condition that stands for many samples: that of the one nearest its limit, if there are any."""
    if among.any():
        i = np.argmax(np.where(among, miss / tolerance, -1))
        j = int(samples[i])
        yield Condition(name, float(miss[i]), float(tolerance[i]), f"sample {j}{suffix}", sample=j)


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
    found: str = ""  # what a generated case tried, and its sizes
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
        subject = f"{self.step}, {self.case}" if self.case else self.step
        lead = {"right": "Nearest its limit: ", "wrong": "Violated: ", "unjudged": ""}[self.status]
        sentences = [f"{subject}: {WORDS[self.status]} ({settings(self.precision, self.tol)})", f"{lead}{self.worst}"]
        if self.status == "wrong" and self.worst.cost:
            sentences.append(f"The cost on this case: {self.worst.cost}")
        if self.found:
            sentences.append(f"The case tries {self.found}")
        if self.mistake:
            sentences.append(f"This matches a known mistake: {self.mistake}")
        if self.unjudged:
            sentences.append(f"Left unjudged: {self.unjudged}")
        return printable(". ".join(sentences) + ".")

    def as_dict(self) -> dict[str, Any]:
        conditions = [
            {"name": c.name, "status": c.status, "where": c.where, "miss": finite(c.miss),
             "tolerance": finite(c.tolerance), "cost": c.cost}
            for c in self.conditions
        ]
        return {"step": self.step, "case": self.case, "status": self.status, "reason": self.reason,
                "mistake": self.mistake, "unjudged": self.unjudged, "conditions": conditions}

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
        return {"schema": 1, "status": self.status, "ok": self.ok, "precision": self.precision, "tol": self.tol,
                "notes": list(self.notes), "verdicts": [verdict.as_dict() for verdict in self.verdicts]}

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        row = "{:<20} {:>5} {:>5} {:>8} {:>10} {:>10}".format
        lines = [row("step", "right", "wrong", "unjudged", "worst miss", "tolerance")] if self.verdicts else []
        reasons = []
        for step in dict.fromkeys(verdict.step for verdict in self.verdicts):
            conditions = [verdict.worst for verdict in self.verdicts if verdict.step == step]
            counts = [sum(condition.status == status for condition in conditions) for status in WORDS]
            worst = max(conditions, key=lambda condition: condition.severity)
            sizes = [f"{worst.miss:.1e}", f"{worst.tolerance:.1e}"] if math.isfinite(worst.miss) else ["-", "-"]
            lines.append(row(step, *counts, *sizes))
            others = [verdict for verdict in self.failures + self.unjudged if verdict.step == step]
            reasons += [verdict.reason for verdict in others[:SHOWN]]
            reasons += [f"{step}: and {len(others) - SHOWN} more."] if len(others) > SHOWN else []
        lines += reasons
        lines += dict.fromkeys(f"Left unjudged in {v.step}: {v.unjudged}." for v in self.verdicts if v.unjudged)
        lines += self.notes
        lines.append(f"Verdict: {WORDS[self.status]} ({settings(self.precision, self.tol)}).")
        return "\n".join(map(printable, lines))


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


def finite(number: float) -> float | None:
    """JSON has no infinity."""
    return float(number) if math.isfinite(number) else None
