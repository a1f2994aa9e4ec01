"""The cases that `run` tries: stored vectors, hard and real cases, and generated cases of awkward sizes."""

import json
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

from sparseref.oracle import files
from sparseref.oracle.case import Case
from sparseref.oracle.contract import STEPS, Values, read_inputs, takes_alpha
from sparseref.oracle.judge import Judge
from sparseref.oracle.promises import judged_steps
from sparseref.oracle.suite import hard
from sparseref.oracle.suite.generated import Recipe, own_recipes, recipes

RELEASED = Path(__file__).with_name("vectors.npz")


@cache
def released() -> Values:
    return files.read(str(RELEASED), partial(RELEASED.open, "rb"))


def known_steps(backend: object) -> list[str]:
    steps = list(STEPS) if backend is None else list(judged_steps(backend))
    if not steps:  # an empty list would let a test suite pass
        raise ValueError(f"the backend {backend!r} has none of the steps {', '.join(STEPS)}")
    return steps


def vectors(backend: object = None, precision: str = "float64") -> list[Case]:
    """The stored vectors that `precision` can decide. Given a backend, only those for the steps it has."""
    double = Judge.named(precision, None).precision.name == "float64"
    steps, stored, found = known_steps(backend), released(), []
    for entry in json.loads(stored["manifest"].item()):
        step, name = entry["step"], entry["name"]
        if step in steps and (double or entry["float32"]):
            inputs = read_inputs(step, {key: stored[f"{name}.{key}"].copy() for key in STEPS[step][0]})
            outputs = {key: stored[f"{name}.output_{key}"].copy() for key in STEPS[step][1]}
            found.append(Case(step, inputs, outputs, name, entry["catches"], entry["float32"]))
    return found


def hard_cases(backend: object = None, precision: str = "float64") -> list[Case]:
    """The hard and real cases that `precision` can decide. They set α only for a step whose signature names it."""
    single = Judge.named(precision, None).precision.name == "float32"
    return [case for step in known_steps(backend) for case in hard.cases(step, single, takes_alpha(backend, step))]


def cases(backend: object = None, precision: str = "float64", sizes: Mapping[str, int] | None = None) -> list[Case]:
    """The stored vectors, the hard cases, the generated ones, and one at your own `sizes`: all that `run` tries."""
    sized = [recipe.case() for recipe in planned(known_steps(backend), sizes)]
    return vectors(backend, precision) + hard_cases(backend, precision) + sized


def planned(steps: list[str], sizes: Mapping[str, int] | None, quick: bool = False) -> list[Recipe]:
    default = [] if quick else [recipe for step in steps for recipe in recipes(step)]
    return default + own_recipes(steps, sizes or {})
