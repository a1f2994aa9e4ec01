"""The search: cases whose sizes and traits are each drawn independently, so that bugs turn up which nobody named.

A drawn case follows from its step, the seed and its index alone, and its name holds all three.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from zlib import crc32

import numpy as np
from numpy.random import RandomState

from sparseref.oracle.contract import STEPS, WITH_ALPHA
from sparseref.oracle.suite import traits
from sparseref.oracle.suite.building import CHANGES, PLAIN_WEIGHTS
from sparseref.oracle.suite.recipe import Change, Layout, Recipe
from sparseref.oracle.suite.sizes import drawn_sizes
from sparseref.oracle.verdict import Verdict

DEFAULT_SEARCH = 200  # cases for each step
JUDGED_SAMPLES = 200  # of a drawn case, in full. The others meet cheap conditions.
SEEDS = 2**32  # how many numpy takes
NAME = re.compile(r"(?P<step>\w+)_drawn_(?P<seed>0|[1-9][0-9]{0,9})_(?P<index>0|[1-9][0-9]{0,8})")

# Evenly spaced on a logarithmic scale, with the values that code treats specially, 0 and 1, more often.
WEIGHTS = (0, 0, 0, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 1, 3, 10, 100)
LASSO_WEIGHTS = (0, 1e-3, 3e-3, 0.01, 0.01, 0.03, 0.1, 0.1, 0.3, 1, 3, 30)  # large ones leave most codes zero
ALPHAS = (0, 0, 0.01, 0.25, 0.5, 1, 2, 6, 100)
SCALES = (1e-8, 1e-6, 1e-3, 1e3, 1e6, 1e8)  # their fourth powers still fit into float32
ORDERS = ("fortran", "fortran", "strided", "padded", "padded_fortran")  # of arrays in memory
MILD_SCALES = (1e-6, 1e-3, 1e3, 1e6)  # for a unit that multiplies another


def drawn(step: str, seed: int, index: int) -> Recipe:
    rng = RandomState([crc32(step.encode()), seed, index])
    sizes = drawn_sizes(rng, step, index)
    chosen = {trait: value for trait, chance, value in candidates(rng, step) if rng.random_sample() < chance}
    recipe = Recipe(step, sizes, chosen, seed, index)
    return recipe if recipe.is_possible() else recipe.resized({"N": recipe.fewest_samples()})


def candidates(rng: RandomState, step: str) -> Iterator[tuple[str, float, Any]]:
    """Each trait that this step can have, the chance that a case has it, and a random value for it."""
    def one_of(options: Any) -> Any:
        return list(options)[rng.randint(len(options))]

    arguments = STEPS[step][0]
    matrices = [name for name, shape in arguments.items() if len(shape) == 2]
    has_codes = "S" in arguments or arguments.get("X") == "KN"
    if step != "ridge":
        yield "values", 0.6, one_of(traits.VALUES)
        yield "scale", 0.25, one_of(SCALES if "K" not in arguments and not has_codes else MILD_SCALES)
    if "K" in arguments:
        yield "kernel", 0.7, one_of(traits.KERNELS)
    elif step != "ridge":
        yield "samples", 0.35, one_of(traits.SAMPLES)
    if "D" in arguments or "B" in arguments:
        yield "lengths", 0.3, one_of(traits.LENGTHS)
    if "D" in arguments:
        yield "atom scale", 0.15, one_of(MILD_SCALES)
    if "Y" in arguments:
        yield "targets", 0.5, one_of(traits.TARGETS)
        yield "target scale", 0.15, one_of(MILD_SCALES)
    if has_codes:
        yield "codes", 0.65, one_of(traits.CODES)
    if has_codes and "K" not in arguments:
        yield "fit", 0.3, one_of(traits.FITS)
    if "S" in arguments:
        yield "code scale", 0.15, one_of(MILD_SCALES)
    if arguments.get("X") == "KN":
        yield "own codes", 0.1, "only atoms of its own class"
    for name in matrices:
        if name != "A":
            yield f"defect of {name}", 0.35, defect(rng, name, arguments[name])
    for name in ("labels", "atom_labels"):
        if name in arguments:
            yield f"shares of {name}", 0.5, one_of(traits.SHARES)
            yield f"order of {name}", 0.55, one_of(["sorted", "sorted", "sorted", *traits.ORDERS])
    for name in PLAIN_WEIGHTS:
        if name in arguments:
            is_lasso = name in ("lambda_c", "lam") and not has_codes
            yield name, 0.75, one_of(LASSO_WEIGHTS if is_lasso else WEIGHTS)
    if step in WITH_ALPHA:
        yield "alpha", 0.4, one_of(ALPHAS)
    yield "layout", 0.3, Layout(one_of(ORDERS), one_of(["", "", *matrices]))
    yield "second call", 0.35, change(rng, step)


def defect(rng: RandomState, name: str, shape: str) -> traits.Defect:
    """Only samples nearly repeat: atoms that do are ill-conditioned, which is the hard cases' job."""
    axis = "column" if name == "K" or rng.randint(5) < 3 else "row"
    flaws = ["zero", "zero", "a copy of another", *traits.FLAWS]
    if axis == "row" or shape[1] not in "Nn":
        flaws.remove("nearly a copy of another")
    if name == "K":  # one long sample would leave the other eigenvalues in its rounding
        flaws.remove("far longer than the rest")
    return traits.Defect(pick(rng, list(traits.PLACES)), axis, pick(rng, flaws))


def change(rng: RandomState, step: str) -> Change:
    shapes = STEPS[step][0] | ({"alpha": ""} if step in WITH_ALPHA else {})
    matrices = [name for name, shape in shapes.items() if len(shape) == 2]
    argument = pick(rng, ["no argument", "every argument", *shapes, *matrices])
    if argument in matrices:
        return Change(argument, pick(rng, CHANGES))
    if argument in shapes and argument not in ("T0", "d"):
        return Change(argument, pick(rng, ["wholly", "wholly", "slightly"]))
    return Change(argument)


def pick(rng: RandomState, options: Sequence[str]) -> str:
    return options[rng.randint(len(options))]


def search_length(search: int | None, seed: int) -> int:
    """How many cases to draw for each step. It refuses a bad number or seed."""
    if search is not None and not is_count(search):
        raise ValueError(f"search is the number of cases to draw for each step, 0 or more; got {search!r}")
    if not is_count(seed) or seed >= SEEDS:
        raise ValueError(f"seed must be a whole number from 0 to {SEEDS - 1}; got {seed!r}")
    return DEFAULT_SEARCH if search is None else int(search)


def is_count(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and bool(value >= 0)


def as_file(recipe: Recipe) -> Recipe:
    """Without the traits that only a call in Python can have."""
    return recipe.without("layout", "second call", "alpha")


def for_files(step: str, search: int | None, seed: int) -> list[Recipe]:
    return [as_file(drawn(step, seed, index)) for index in range(search_length(search, seed))]


def named(name: str) -> Recipe | None:
    """The drawn case that is exported under this name, if there is one."""
    match = NAME.fullmatch(name)
    if not match or match["step"] not in STEPS or int(match["seed"]) >= SEEDS:
        return None
    return as_file(drawn(match["step"], int(match["seed"]), int(match["index"])))


def undecidable(verdict: Verdict) -> bool:
    """Did the certificate look at the result, and find that it cannot tell? A lack of memory is another matter."""
    return verdict.status == "unjudged" and "memory" not in verdict.worst.doubt
