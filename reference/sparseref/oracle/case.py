"""One call of one step, which can be run, judged, saved and loaded."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from sparseref.oracle import files
from sparseref.oracle.calls import AroundCall, attempt, attempt_again, laid_out, outputs_of, refill
from sparseref.oracle.contract import STEPS, Values, arguments_of, read_inputs, real_array, result_shapes, row_major
from sparseref.oracle.judge import Judge
from sparseref.oracle.promises import judged_steps
from sparseref.oracle.verdict import Condition, Tol, Verdict
from sparseref.plumbing.backend import Step

WORDS = ("step", "name", "catches", "layout")
AFTER_EARLIER_CALLS = "The case made earlier calls first, since the failure depends on them"


class Source(Protocol):
    """A case, or what determines one and builds it only when asked."""

    @property
    def step(self) -> str: ...

    @property
    def name(self) -> str: ...

    def case(self) -> "Case": ...


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """A step's inputs and outputs, by name. A test vector holds one right answer and the mistake that it `catches`."""

    step: str
    inputs: Values
    outputs: Values = field(default_factory=dict)
    name: str = ""
    catches: str = ""
    float32: bool = True  # whether single precision can decide it
    layout: str = ""  # how the step is given its arrays: see `laid_out`
    earlier: Values | None = None  # the inputs of a call that comes first, with the same shapes
    history: tuple[Source, ...] = ()  # earlier cases, of any step, whose calls a failure needs

    def __repr__(self) -> str:
        return self.name or self.step

    def case(self) -> "Case":
        """Itself, so that a case is a `Source` too."""
        return self

    def check(self, precision: str = "float64", tol: Tol = None, max_samples: int | None = None) -> Verdict:
        """Judges the outputs that the case holds."""
        judge = Judge.named(precision, tol, max_samples)
        return replace(judge.verdict(self.step, read_inputs(self.step, self.inputs), self.outputs), case=self.name)

    def run(self, backend: object, precision: str = "float64", tol: Tol = None) -> Verdict:
        """Calls the backend on the inputs, and judges what it returns."""
        return self.tried(backend, Judge.named(precision, tol))

    def tried(self, backend: object, judge: Judge, around_call: AroundCall = nullcontext) -> Verdict:
        return self.tried_on(wrapped(judged_steps(backend), around_call), judge)

    def tried_on(self, functions: Mapping[str, Step], judge: Judge) -> Verdict:
        if self.step not in functions:
            lacking = Condition("the backend", doubt="it lacks this step")
            return replace(judge.refusal(self.step, lacking), case=self.name)
        for source in self.history:
            if source.step in functions:
                source.case().rehearse(functions[source.step])

        function = functions[self.step]
        inputs = read_inputs(self.step, self.inputs)
        if self.earlier is None:
            verdict, returned, _ = attempt(function, self.step, inputs, laid_out(inputs, self.layout), judge)
            return self.concluded(verdict, returned, inputs)
        earlier = read_inputs(self.step, self.earlier)
        given = laid_out(earlier, self.layout)
        verdict, first, _ = attempt(function, self.step, earlier, given, judge)
        if verdict.status == "wrong":
            return replace(self, inputs=earlier, earlier=None).concluded(verdict, first, earlier)
        verdict, second = attempt_again(function, self.step, inputs, given, judge, first, self.layout)
        return self.concluded(verdict, second, inputs)

    def concluded(self, verdict: Verdict, returned: Any, inputs: Values) -> Verdict:
        """The verdict with this case's name. A failure keeps the case and the wrong result as its example."""
        if verdict.status != "wrong":
            return replace(verdict, case=self.name)
        example = replace(self, outputs=outputs_of(self.step, returned, inputs))
        if self.history:  # a diagnosis sees only the last call, and would blame its data
            verdict = replace(verdict, mistake="", suspects=(), needs=(AFTER_EARLIER_CALLS,))
        return replace(verdict, case=self.name, example=example)

    def rehearse(self, function: Step) -> None:
        """Makes the case's calls only for what they leave behind in the port."""
        calls = [read_inputs(self.step, call) for call in (self.earlier, self.inputs) if call is not None]
        given = laid_out(calls[0], self.layout)
        for call in calls:
            refill(given, call)
            with suppress(Exception, SystemExit):
                function(**given)

    def save(self, path: str | Path) -> None:
        """Writes one file: .mat if the name ends so, otherwise in the .npz format."""
        files.write(Path(path), self.variables())

    def variables(self) -> Values:
        """What the case's file holds, by name."""
        values = {"step": self.step, "name": self.name, "catches": self.catches} | read_inputs(self.step, self.inputs)
        values |= {f"output_{name}": real_array(name, value) for name, value in self.outputs.items()}
        values |= {f"earlier_{name}": value for name, value in (self.earlier or {}).items()}
        if self.layout:
            values["layout"] = self.layout
        for number, source in enumerate(self.history, start=1):
            call = replace(source.case(), outputs={})
            values |= {f"history_{number}_{name}": value for name, value in call.variables().items()}
        return values

    @classmethod
    def load(cls, path: str | Path) -> "Case":
        """Reads a saved case or an exported vector, also from a folder or a zip archive that holds only it."""
        return cls.read(str(path), files.Variables.at(Path(path)))

    @classmethod
    def read(cls, name: str, values: Mapping[str, Any]) -> "Case":
        step, title, catches, layout = (text(values.get(key, "")) for key in WORDS)
        if step not in STEPS:
            raise ValueError(f"{name} is not a saved case: its step is {step!r}, and the steps are {', '.join(STEPS)}")
        arguments = STEPS[step][0]
        try:
            inputs = arguments_in(values, step, "")
            has_earlier = any(f"earlier_{key}" in values for key in arguments)
            earlier = arguments_in(values, step, "earlier_") if has_earlier else None
        except ValueError as error:
            raise ValueError(f"{name} is not a saved case: {error}") from error
        outputs = {}
        for key, shape in result_shapes(step, inputs).items():
            may_be_plain = key not in arguments and f"output_{key}" not in values
            stored = key if may_be_plain else f"output_{key}"
            if stored in values:
                outputs[key] = files.reshaped(values[stored], shape) if len(shape) == 1 else values[stored]
        history = tuple(history_in(name, values))
        return cls(step, inputs, outputs, title, catches, layout=layout, earlier=earlier, history=history)


def wrapped(functions: Mapping[str, Step], around_call: AroundCall) -> dict[str, Step]:
    def call(function: Step, /, **arguments: Any) -> Any:
        with around_call():
            return function(**arguments)

    return {step: partial(call, function) for step, function in functions.items()}


def history_in(name: str, values: Mapping[str, Any]) -> Iterator[Case]:
    for number in count(1):
        prefix = f"history_{number}_"
        if f"{prefix}step" not in values:
            return
        yield Case.read(name, {key.removeprefix(prefix): values[key] for key in values if key.startswith(prefix)})


def text(value: Any) -> str:
    """A string from a file. A writer that has only arrays of bytes may use those."""
    array = np.ravel(value)
    is_bytes = array.dtype.char in "SBb"
    letters = array.tobytes().decode("latin-1") if is_bytes else "".join(map(str, array))
    return letters.strip("\0 ")


def arguments_in(values: Mapping[str, Any], step: str, prefix: str) -> Values:
    inputs = {}
    for key, letters in arguments_of(step, values).items():
        if prefix + key in values:
            array = real_array(key, values[prefix + key])
            inputs[key] = array if len(letters) == 2 else files.reshaped(array, (array.size,) * len(letters))
    return row_major(read_inputs(step, inputs))
