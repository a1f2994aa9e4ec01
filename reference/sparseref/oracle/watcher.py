"""`watch`: a backend that judges every call of another."""

import importlib
import warnings
from copy import deepcopy
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from sparseref.oracle.case import Case, attempt, outputs_of
from sparseref.oracle.contract import STEPS, absent_notes, read_inputs, steps_of
from sparseref.oracle.judge import Judge
from sparseref.oracle.verdict import Report, Verdict


class WrongStep(AssertionError):
    """The first wrong call of a watched backend. `case` can be saved, and checked again."""

    def __init__(self, verdict: Verdict, case: Case, call: int) -> None:
        super().__init__(verdict, case, call)
        self.verdict, self.case, self.step, self.call = verdict, case, case.step, call

    def __str__(self) -> str:
        return self.verdict.reason


class Watched:
    """Has exactly the steps of `backend`, and a `report` on their calls so far."""

    def __init__(self, backend: object, judge: Judge) -> None:
        self.backend, self.judge = backend, judge
        self.verdicts: list[Verdict] = []

    def __getattr__(self, step: str) -> Any:
        if step in STEPS and step in steps_of(self.backend):
            return partial(self.call, step)
        raise AttributeError(step)

    def call(self, step: str, /, *positional: Any, **named: Any) -> Any:
        inputs = read_inputs(step, dict(zip(STEPS[step][0], positional, strict=False), **named))
        earlier = [verdict for verdict in self.verdicts if verdict.step == step]
        number = len(earlier) + 1
        judge = replace(self.judge, seed=number)  # other samples each time
        verdict, returned, error = attempt(getattr(self.backend, step), step, inputs, deepcopy(inputs), judge)
        verdict = replace(verdict, case=f"call {number}")
        self.verdicts.append(verdict)
        if verdict.status == "wrong":
            raise WrongStep(verdict, Case(step, inputs, outputs_of(step, returned), verdict.case), number) from error
        if not verdict.ok and all(earlier):
            warnings.warn(f"{verdict.reason} Later such calls are listed only in .report.", stacklevel=2)
        return returned

    @property
    def report(self) -> Report:
        called = {verdict.step for verdict in self.verdicts}
        idle = [step for step in steps_of(self.backend) if step not in called]
        notes = [f"Never called, so not judged: {', '.join(idle)}."] if idle else []
        notes += absent_notes(self.backend)
        return Report(tuple(self.verdicts), self.judge.precision.name, self.judge.precision.tol, tuple(notes))

    def __repr__(self) -> str:
        return f"watch({self.backend!r})"

    def __deepcopy__(self, memo: Any) -> "Watched":
        return self  # clones of an estimator add to one report

    def __getstate__(self) -> dict[str, Any]:
        """A module pickles by its name."""
        return vars(self) | ({"backend": self.backend.__name__} if isinstance(self.backend, ModuleType) else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self.backend, str):
            self.backend = importlib.import_module(self.backend)


def watch(
    backend: object, precision: str = "float64", tol: float | None = None, max_samples: int | None = None,
) -> Watched:
    """A backend that calls `backend`, judges each call as `check` does, and raises WrongStep at the first wrong one."""
    return Watched(backend, Judge.named(precision, tol, max_samples))
