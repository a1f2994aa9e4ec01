"""`watch`: a backend that judges every call of another."""

import importlib
from copy import deepcopy
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from sparseref.oracle.calls import attempt, outputs_of
from sparseref.oracle.case import Case
from sparseref.oracle.contract import arguments_of, read_inputs
from sparseref.oracle.judge import Judge
from sparseref.oracle.promises import judged_steps, left_out, promise
from sparseref.oracle.verdict import Report, Tol, Verdict
from sparseref.plumbing.backend import STEPS, Step, given, named, near_misses
from sparseref.plumbing.checks import warn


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

    def __dir__(self) -> list[str]:
        """With the backend's misspelt steps, so that a fit warns of them as it would without us."""
        return [*super().__dir__(), *given(self.backend), *dict(near_misses(self.backend))]

    def __getattr__(self, name: str) -> Any:
        backend = vars(self).get("backend")  # there is none yet while unpickling
        if (function := given(backend).get(name)) is None:
            if name in STEPS or name.startswith("_") or name not in dict(near_misses(backend)):
                raise AttributeError(name)
            return getattr(backend, name)
        if (step := promise(backend, name)) is None:
            return function
        call = partial(self.call, step, function)
        vars(call)["__wrapped__"] = function  # its signature tells a fit whether it takes alpha
        return call

    def call(self, step: str, function: Step, /, *positional: Any, **keywords: Any) -> Any:
        keywords |= dict(zip(arguments_of(step, ["alpha"]), positional, strict=False))
        if step == "l1_code" and isinstance(function, partial) and "lam" in function.keywords:  # in mrc_code's place
            keywords.setdefault("lam", function.keywords["lam"])
        inputs = read_inputs(step, keywords)
        earlier = [verdict for verdict in self.verdicts if verdict.step == step]
        number = len(earlier) + 1
        judge = replace(self.judge, seed=number)  # other samples each time
        verdict, returned, error = attempt(function, step, inputs, deepcopy(inputs), judge)
        verdict = replace(verdict, case=f"call {number}")
        self.verdicts.append(verdict)
        if verdict.status == "wrong":
            case = Case(step, inputs, outputs_of(step, returned, inputs), verdict.case)
            raise WrongStep(verdict, case, number) from error
        if error is not None:  # out of memory: not wrong, but there is no result to go on with
            raise error
        if not verdict.ok and all(earlier):
            warn(f"{verdict.reason} Later such calls are listed only in .report.")
        return returned

    @property
    def report(self) -> Report:
        called = {verdict.step for verdict in self.verdicts}
        idle = [step for step in judged_steps(self.backend) if step not in called]
        notes = [f"Never called, so not judged: {', '.join(idle)}."] if idle else []
        notes += left_out(self.backend)
        return self.judge.report(self.verdicts, notes)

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
    backend: object, precision: str = "float64", tol: Tol = None, max_samples: int | None = None,
) -> Watched:
    """A backend that calls `backend`, judges each call as `check` does, and raises WrongStep at the first wrong one."""
    return Watched(named(backend), Judge.named(precision, tol, max_samples))
