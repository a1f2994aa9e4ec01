"""`watch`: a backend that judges every call of another."""

import importlib
from copy import deepcopy
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from sparseref.oracle.calls import attempt, outputs_of
from sparseref.oracle.case import Case
from sparseref.oracle.contract import Values, arguments_of, read_inputs
from sparseref.oracle.judge import Judge
from sparseref.oracle.promises import judged_steps, left_out, promise
from sparseref.oracle.verdict import SHOWN, Report, Tol, Verdict
from sparseref.plumbing.backend import Step, given, named, near_misses
from sparseref.plumbing.checks import warn
from sparseref.plumbing.table import STEPS


class WrongStep(AssertionError):
    """The first wrong call of a watched backend. `case` can be saved, and checked again."""

    def __init__(self, verdict: Verdict, case: Case, call: int) -> None:
        super().__init__(verdict, case, call)
        self.verdict = verdict
        self.case = case
        self.step = case.step
        self.call = call

    def __str__(self) -> str:
        return self.verdict.reason


class Watched:
    """Has exactly the steps of `backend`, and a `report` on their calls so far."""

    def __init__(self, backend: object, judge: Judge, stop: bool = True) -> None:
        self.backend = backend
        self.judge = judge
        self.stop = stop
        self.verdicts: list[Verdict] = []

    def __dir__(self) -> list[str]:
        """With the backend's misspelt steps, so that a fit warns of them as it would without us."""
        return [*super().__dir__(), *given(self.backend), *dict(near_misses(self.backend))]

    def __getattr__(self, name: str) -> Any:
        backend = vars(self).get("backend")  # there is none yet while unpickling
        function = given(backend).get(name)
        if function is None:
            is_misspelt = name not in STEPS and not name.startswith("_") and name in dict(near_misses(backend))
            if not is_misspelt:
                raise AttributeError(name)
            return getattr(backend, name)
        step = promise(backend, name)
        if step is None:
            return function
        call = partial(self.call, step, function)
        vars(call)["__wrapped__"] = function  # its signature tells a fit whether it takes alpha
        return call

    def call(self, step: str, function: Step, /, *positional: Any, **keywords: Any) -> Any:
        inputs = inputs_of(step, function, positional, keywords)
        earlier = [verdict for verdict in self.verdicts if verdict.step == step]
        number = len(earlier) + 1
        failures = sum(verdict.status == "wrong" for verdict in earlier)
        judge = replace(
            self.judge,
            seed=number,  # other samples each time
            explains=failures < SHOWN,
            thorough=not self.stop,
        )
        verdict, returned, error = attempt(function, step, inputs, deepcopy(inputs), judge)
        verdict = replace(verdict, case=f"call {number}")
        if verdict.status == "wrong":
            case = Case(step, inputs, outputs_of(step, returned, inputs), verdict.case)
            if self.stop:
                self.verdicts.append(verdict)
                raise WrongStep(verdict, case, number) from error
            if not failures:  # the cases of all failures could fill the memory
                verdict = replace(verdict, example=case)
        self.verdicts.append(verdict)
        if error is not None:  # there is no result to go on with
            raise error
        if verdict.status == "unjudged" and all(each.status != "unjudged" for each in earlier):
            warn(f"{verdict.reason} Later such calls are listed only in .report.")
        return returned

    @property
    def report(self) -> Report:
        called = {verdict.step for verdict in self.verdicts}
        idle = [step for step in judged_steps(self.backend) if step not in called]
        notes = [f"Never called, so not judged: {', '.join(idle)}."] if idle else []
        notes += left_out(self.backend)
        return replace(self.judge.report(self.verdicts, notes), shows_costs=not self.stop)

    def __repr__(self) -> str:
        return f"watch({self.backend!r})"

    def __deepcopy__(self, memo: Any) -> "Watched":
        return self  # clones of an estimator add to one report

    def __getstate__(self) -> dict[str, Any]:
        """A module pickles by its name."""
        if isinstance(self.backend, ModuleType):
            return vars(self) | {"backend": self.backend.__name__}
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(self.backend, str):
            self.backend = importlib.import_module(self.backend)


def inputs_of(step: str, function: Step, positional: tuple[Any, ...], keywords: Values) -> Values:
    names = arguments_of(step, ["alpha"])
    arguments = keywords | dict(zip(names, positional, strict=False))
    # In the place of mrc_code, l1_code has its lam bound onto it.
    if "lam" in names and isinstance(function, partial) and "lam" in function.keywords:
        arguments.setdefault("lam", function.keywords["lam"])
    return read_inputs(step, arguments)


def watch(
    backend: object, precision: str = "float64", tol: Tol = None, max_samples: int | None = None, *, stop: bool = True
) -> Watched:
    """A backend that calls `backend`, judges each call as `check` does, and raises WrongStep at the first wrong one.

    With `stop=False` the fit goes on after a wrong result. The `.report` then says for each step how many calls
    missed, and how far the worst and the median call were above the least objective. Each step's first failure keeps
    its case as `.example`. An error that a step raises still ends the fit.
    """
    return Watched(named(backend), Judge.named(precision, tol, max_samples), stop)
