"""Calls a port's step, and judges its conduct with its result: what it raises, changes, and keeps between calls."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sparseref.oracle.contract import Values, read_outputs
from sparseref.oracle.judge import Judge
from sparseref.oracle.verdict import Condition, Verdict

AroundCall = Callable[[], AbstractContextManager[object]]  # is entered for each call of a port, and for nothing else

STARVED = re.compile("out ?of ?memory|allocate memory", re.IGNORECASE)  # GPU libraries raise errors of their own
NO_MEMORY = "running out of memory is no mistake; free some, or check the step at smaller sizes"


def laid_out(inputs: Values, layout: str) -> Values:
    """A copy of the inputs. The layout is "" or one of LAYOUTS, which may go on to name the only array with it."""
    order, _, only = layout.partition(" ")
    copies = deepcopy(inputs)
    for name, value in inputs.items():
        if order in LAYOUTS and isinstance(value, np.ndarray) and only in ("", name):
            copies[name] = LAYOUTS[order](value)
    return copies


def inside_larger(array: NDArray[Any], stride: int, order: Literal["C", "F"] = "C") -> NDArray[Any]:
    """The same values as a view of a larger array, whose other entries are wrong."""
    larger = np.full([stride * size + 1 for size in array.shape], array.max(initial=0), order=order)
    view = larger[(slice(1, None, stride),) * array.ndim]
    view[...] = array
    return view


LAYOUTS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "fortran": lambda array: np.array(array, order="F"),
    "strided": lambda array: inside_larger(array, stride=2),
    "padded": lambda array: inside_larger(array, stride=1),
    "padded_fortran": lambda array: inside_larger(array, stride=1, order="F"),
}


def refill(given: Values, inputs: Values) -> None:
    """Puts other values into the very arrays of an earlier call, as a loop does that updates them in place."""
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            given[name][...] = value
        else:
            given[name] = value


def attempt(
    function: Callable[..., Any], step: str, inputs: Values, given: Values, judge: Judge,
) -> tuple[Verdict, Any, BaseException | None]:
    """Calls a step on `given`, a copy of the inputs. Returns the verdict, its result, and what it raised."""
    try:
        returned = function(**given)
    except (Exception, SystemExit) as error:
        raised = f"the step raised {type(error).__name__}: {error}"
        starved = isinstance(error, MemoryError) or STARVED.search(raised)
        return judge.refusal(step, Condition(raised, doubt=NO_MEMORY if starved else "")), None, error
    changed = [name for name in inputs if not np.array_equal(inputs[name], given[name])]
    if changed:
        return judge.refusal(step, Condition(f"the step changed its input {', '.join(changed)}")), returned, None
    del given  # K may be large
    return judge.verdict(step, inputs, returned), returned, None


def attempt_again(
    function: Callable[..., Any], step: str, inputs: Values, given: Values, judge: Judge, first: Any, layout: str
) -> tuple[Verdict, Any]:
    """A second call, in the arrays that were `given` to a first. It must leave alone that one's result, `first`."""
    earlier = given.copy()
    refill(given, inputs)
    before = outputs_of(step, first, earlier)
    verdict, second, _ = attempt(function, step, inputs, given, judge)
    after = outputs_of(step, first, earlier)
    if not all(np.array_equal(value, after.get(name, ()), equal_nan=True) for name, value in before.items()):
        overwrote = judge.refusal(step, Condition("the second call overwrote the result of the first"))
        return replace(overwrote, mistake="a reused buffer"), second
    if verdict.status == "wrong":
        second = outputs_of(step, second, inputs)  # a copy, which the third call cannot overwrite
        quiet = replace(judge, explains=False)
        in_fresh_arrays, _, _ = attempt(function, step, inputs, laid_out(inputs, layout), quiet)
        if in_fresh_arrays.ok:
            verdict = replace(verdict, mistake="a stale cache, since the same values pass in fresh arrays", suspects=())
    return verdict, second


def outputs_of(step: str, returned: Any, inputs: Values) -> Values:
    """A copy of what a step returned, by name, or nothing if that is not arrays."""
    try:
        return deepcopy(read_outputs(step, returned, inputs))
    except ValueError:
        return {}
