"""Calls a port's step, and judges its conduct with its result: what it raises, changes, and keeps between calls."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from sparseref.oracle.contract import Values, read_outputs
from sparseref.oracle.judge import Judge
from sparseref.oracle.verdict import Condition, Verdict

AroundCall = Callable[[], AbstractContextManager[object]]  # is entered for each call of a port, and for nothing else

STARVED = re.compile("out ?of ?memory|allocate memory", re.IGNORECASE)  # GPU libraries raise errors of their own
NO_MEMORY = "running out of memory is no mistake; free some, or check the step at smaller sizes"


def laid_out(inputs: Values, layout: str) -> Values:
    """A copy of the inputs. A strided array is every other entry of a larger one, whose other entries are wrong."""
    copies = deepcopy(inputs)
    for name, value in inputs.items():
        if isinstance(value, np.ndarray) and layout == "fortran":
            copies[name] = np.array(value, order="F")
        if isinstance(value, np.ndarray) and layout == "strided":
            larger = np.full([2 * size + 1 for size in value.shape], value.max(initial=0))
            copies[name] = larger[(slice(1, None, 2),) * value.ndim]
            copies[name][...] = value
    return copies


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


def attempt_twice(
    function: Callable[..., Any], step: str, earlier: Values, inputs: Values, judge: Judge
) -> tuple[Verdict, Any]:
    """The second call gets the very arrays of the first, with other values, as in a loop that updates in place."""
    given = deepcopy(earlier)
    verdict, first, _ = attempt(function, step, earlier, given, judge)
    if verdict.status == "wrong":
        return verdict, None
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            given[name][...] = value
        else:
            given[name] = value
    before = outputs_of(step, first, earlier)
    verdict, second, _ = attempt(function, step, inputs, given, judge)
    if any(not np.array_equal(value, outputs_of(step, first, earlier).get(name, ())) for name, value in before.items()):
        overwrote = judge.refusal(step, Condition("the second call overwrote the result of the first"))
        return replace(overwrote, mistake="a reused buffer"), second
    if verdict.status == "wrong":
        second = outputs_of(step, second, inputs)  # a copy, which the third call cannot overwrite
        if attempt(function, step, inputs, deepcopy(inputs), replace(judge, explains=False))[0].ok:
            verdict = replace(verdict, mistake="a stale cache, since the same values pass in fresh arrays")
    return verdict, second


def outputs_of(step: str, returned: Any, inputs: Values) -> Values:
    """A copy of what a step returned, by name, or nothing if that is not arrays."""
    try:
        return deepcopy(read_outputs(step, returned, inputs))
    except ValueError:
        return {}
