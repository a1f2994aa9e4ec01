"""The cases that `run` tries.

    vectors.npz                           the stored vectors, for mistakes in the mathematics
    hard.py, structures.py, real.py       the hard cases, for shortcuts that are exact on easy data
    recipe.py                             the description of a generated case, which is listed or drawn
    generated.py, draws.py                the listed cases, and their numbers
    search.py, sizes.py, dealer.py        how the traits and sizes of a drawn case are chosen
    building.py, traits.py, exact.py      how its numbers are made from those
"""

import json
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

from sparseref.oracle import files
from sparseref.oracle.case import Case
from sparseref.oracle.contract import STEPS, Values, read_inputs
from sparseref.oracle.judge import Judge
from sparseref.oracle.promises import judged_steps
from sparseref.oracle.suite.generated import own_recipes, recipes
from sparseref.oracle.suite.hard import Hard, hard_recipes
from sparseref.oracle.suite.recipe import Recipe

RELEASED = Path(__file__).with_name("vectors.npz")


@cache
def released() -> Values:
    return files.read(str(RELEASED), partial(RELEASED.open, "rb"))


def known_steps(backend: object) -> Mapping[str, object]:
    steps = dict.fromkeys(STEPS) if backend is None else judged_steps(backend)
    if not steps:  # an empty list would let a test suite pass
        raise ValueError(f"the backend {backend!r} has none of the steps {', '.join(STEPS)}")
    return steps


def vectors(backend: object = None, precision: str = "float64") -> list[Case]:
    """The stored vectors that `precision` can decide. Given a backend, only those for the steps it has."""
    is_double = Judge.named(precision, None).precision.name == "float64"
    steps = known_steps(backend)
    stored = released()
    found = []
    for entry in json.loads(stored["manifest"].item()):
        step = entry["step"]
        name = entry["name"]
        if step in steps and (is_double or entry["float32"]):
            inputs = read_inputs(step, {key: stored[f"{name}.{key}"].copy() for key in STEPS[step][0]})
            outputs = {key: stored[f"{name}.output_{key}"].copy() for key in STEPS[step][1]}
            found.append(Case(step, inputs, outputs, name, entry["catches"], entry["float32"]))
    return found


def cases(backend: object = None, precision: str = "float64", sizes: Mapping[str, int] | None = None) -> list[Case]:
    """The stored vectors, the hard cases, the listed ones, and one at your own `sizes`: all but the drawn cases."""
    later = planned(known_steps(backend), Judge.named(precision, None).precision.name, sizes)
    return vectors(backend, precision) + [source.case() for source in later]


def planned(
    steps: Mapping[str, object], precision: str, sizes: Mapping[str, int] | None, quick: bool = False
) -> list[Hard | Recipe]:
    """What comes after the stored vectors."""
    own = own_recipes(list(steps), sizes or {})
    if quick:
        return [*own]
    listed = [recipe for step in steps for recipe in recipes(step)]
    return [*hard_recipes(steps, precision), *listed, *own]
