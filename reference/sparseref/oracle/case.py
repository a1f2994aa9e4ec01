"""One call of one step, which can be run, judged, saved and loaded."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparseref.oracle import files
from sparseref.oracle.calls import AroundCall, attempt, attempt_twice, laid_out, outputs_of
from sparseref.oracle.contract import STEPS, Values, arguments_of, read_inputs, real_array, result_shapes, row_major
from sparseref.oracle.judge import Judge
from sparseref.oracle.promises import judged_steps
from sparseref.oracle.verdict import Condition, Verdict

WORDS = ("step", "name", "catches", "layout")


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """A step's inputs and outputs, by name. A test vector holds one right answer and the mistake that it `catches`."""

    step: str
    inputs: Values
    outputs: Values = field(default_factory=dict)
    name: str = ""
    catches: str = ""
    float32: bool = True  # whether single precision can decide it
    layout: str = ""  # how the step is given its arrays: as they are, "fortran" or "strided"
    earlier: Values | None = None  # the inputs of a call that comes first, with the same shapes

    def __repr__(self) -> str:
        return self.name or self.step

    def case(self) -> "Case":
        """Itself, so that it can stand wherever the recipe of a generated case does."""
        return self

    def check(self, precision: str = "float64", tol: float | None = None, max_samples: int | None = None) -> Verdict:
        """Judges the outputs that the case holds."""
        judge = Judge.named(precision, tol, max_samples)
        return replace(judge.verdict(self.step, read_inputs(self.step, self.inputs), self.outputs), case=self.name)

    def run(self, backend: object, precision: str = "float64", tol: float | None = None) -> Verdict:
        """Calls the backend on the inputs, and judges what it returns."""
        return self.tried(backend, Judge.named(precision, tol))

    def tried(self, backend: object, judge: Judge, around_call: AroundCall = nullcontext) -> Verdict:
        if (port := judged_steps(backend).get(self.step)) is None:
            lacking = Condition("the backend", doubt="it lacks this step")
            return replace(judge.refusal(self.step, lacking), case=self.name)

        def function(**arguments: Any) -> Any:
            with around_call():
                return port(**arguments)

        inputs = read_inputs(self.step, self.inputs)
        if self.earlier is None:
            verdict, returned, _ = attempt(function, self.step, inputs, laid_out(inputs, self.layout), judge)
        else:
            verdict, returned = attempt_twice(function, self.step, read_inputs(self.step, self.earlier), inputs, judge)
        failed = verdict.status == "wrong"
        example = replace(self, outputs=outputs_of(self.step, returned, inputs)) if failed else None
        return replace(verdict, case=self.name, example=example)

    def save(self, path: str | Path) -> None:
        """Writes one file: .mat if the name ends so, otherwise in the .npz format."""
        values = {"step": self.step, "name": self.name, "catches": self.catches} | read_inputs(self.step, self.inputs)
        values |= {f"output_{name}": real_array(name, value) for name, value in self.outputs.items()}
        values |= {f"earlier_{name}": value for name, value in (self.earlier or {}).items()}
        if self.layout:
            values["layout"] = self.layout
        files.write(Path(path), values)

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
            earlier = arguments_in(values, step, "earlier_") if f"earlier_{next(iter(arguments))}" in values else None
        except ValueError as error:
            raise ValueError(f"{name} is not a saved case: {error}") from error
        outputs = {}
        for key, shape in result_shapes(step, inputs).items():
            stored = key if f"output_{key}" not in values and key not in arguments else f"output_{key}"
            if stored in values:
                outputs[key] = files.reshaped(values[stored], shape) if len(shape) == 1 else values[stored]
        return cls(step, inputs, outputs, title, catches, layout=layout, earlier=earlier)


def text(value: Any) -> str:
    """A string from a file. A writer that has only arrays of bytes may use those."""
    array = np.ravel(value)
    return (array.tobytes().decode("latin-1") if array.dtype.char in "SBb" else "".join(map(str, array))).strip("\0 ")


def arguments_in(values: Mapping[str, Any], step: str, prefix: str) -> Values:
    inputs = {}
    for key, letters in arguments_of(step, values).items():
        if prefix + key in values:
            array = real_array(key, values[prefix + key])
            inputs[key] = array if len(letters) == 2 else files.reshaped(array, (array.size,) * len(letters))
    return row_major(read_inputs(step, inputs))
