"""The search: cases whose sizes and traits are each drawn independently, so that bugs turn up which nobody named.

A drawn case follows from its step, the seed and its index alone, and its name holds all three.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from zlib import crc32

import numpy as np
from numpy.random import RandomState

from sparseref.oracle.contract import STEPS, WITH_ALPHA, arguments_of
from sparseref.oracle.suite import traits
from sparseref.oracle.suite.building import CHANGES, PLAIN_WEIGHTS
from sparseref.oracle.suite.dealer import Dealer
from sparseref.oracle.suite.recipe import Change, Layout, Recipe
from sparseref.oracle.suite.sizes import STRETCH, drawn_sizes, is_giant
from sparseref.oracle.suite.traits import Defect
from sparseref.oracle.verdict import Verdict

DEFAULT_SEARCH = STRETCH  # cases for each step
JUDGED_SAMPLES = 160  # of a drawn case, in full. The others meet quick checks.
SEEDS = 2**32  # how many numpy takes
NAME = re.compile(r"(?P<step>\w+)_drawn_(?P<seed>0|[1-9][0-9]{0,9})_(?P<index>0|[1-9][0-9]{0,8})")

# Evenly spaced on a logarithmic scale, with the values that code treats specially, 0 and 1, more often.
WEIGHTS = (0, 0, 0, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 1, 3, 10, 100)
LASSO_WEIGHTS = (1e-3, 3e-3, 0.01, 0.01, 0.03, 0.1, 0.1, 0.3, 1, 3, 30)  # large ones leave most codes zero
ALPHAS = (0, 0, 0.01, 0.25, 0.5, 1, 2, 6, 100)
SCALES = (1e-8, 1e-6, 1e-3, 1e3, 1e6, 1e8)  # their fourth powers still fit into float32
MILD_SCALES = (1e-6, 1e-3, 1e3, 1e6)  # for a unit that multiplies another
KERNEL_SCALES = (1e-15, 1e-12, 1e-6, 1e6, 1e12, 1e15)  # a kernel has the square of the data's unit
ORDERS = ("fortran", "fortran", "strided", "padded", "padded_fortran")  # of arrays in memory


def drawn(step: str, seed: int, index: int) -> Recipe:
    dealer = Dealer(step, seed, index)
    rng = RandomState([crc32(step.encode()), seed, index])
    sizes = drawn_sizes(dealer, rng)
    chosen = {}
    for trait, chance, options in candidates(step):
        value = dealer.dealt(trait, list(options), chance)
        if isinstance(value, Defect):
            value = value._replace(place=list(traits.PLACES)[rng.randint(len(traits.PLACES))])
        if value is not None:
            chosen[trait] = value
    if is_giant(dealer):
        chosen.pop("second call", None)
    if is_giant(dealer) and "K" in STEPS[step][0]:  # large kernels get approximate solvers, which a slow decay exposes
        chosen["kernel"] = "radial and narrow"
    recipe = Recipe(step, sizes, chosen, seed, index)
    return recipe if recipe.is_possible() else recipe.resized({"N": recipe.fewest_samples()})


def candidates(step: str) -> Iterator[tuple[str, float, Iterable[Any]]]:
    """Each trait that this step can have, the chance that a case has it, and its values."""
    arguments = STEPS[step][0]
    matrices = [name for name, shape in arguments.items() if len(shape) == 2]
    has_kernel = "K" in arguments
    has_mrc_codes = arguments.get("X") == "KN"
    has_codes = has_mrc_codes or "S" in arguments
    if step != "ridge":
        yield "values", 0.6, traits.VALUES
        own_scales = KERNEL_SCALES if has_kernel else SCALES
        yield "scale", 0.25, MILD_SCALES if has_codes else own_scales
    if has_kernel:
        yield "kernel", 0.7, traits.KERNELS
    elif step != "ridge":
        yield "samples", 0.35, traits.SAMPLES
    if "D" in arguments or "B" in arguments:
        yield "lengths", 0.45, ["1", "1", "1", *traits.LENGTHS]
    if "D" in arguments:
        yield "atom scale", 0.15, MILD_SCALES
    if "Y" in arguments:
        yield "targets", 0.55, traits.TARGETS
        yield "target scale", 0.15, MILD_SCALES
    if has_codes:
        yield "codes", 0.65, traits.CODES
    if has_codes and not has_kernel:
        yield "fit", 0.25, traits.FITS
    if "S" in arguments:
        yield "code scale", 0.15, MILD_SCALES
    if has_mrc_codes:
        yield "own codes", 0.1, ["only atoms of its own class"]
    for name in matrices:
        if name != "A":
            yield f"defect of {name}", 0.4, defects(name, arguments[name])
    for name in ("labels", "atom_labels"):
        if name in arguments:
            yield f"shares of {name}", 0.5, traits.SHARES
            yield f"order of {name}", 0.6, ["sorted", "sorted", "sorted", *traits.ORDERS]
    for name in PLAIN_WEIGHTS:
        if name in arguments:
            is_lasso = name in ("lambda_c", "lam") and not has_codes
            yield name, 0.75, LASSO_WEIGHTS if is_lasso else WEIGHTS
    if step in WITH_ALPHA:
        yield "alpha", 0.4, ALPHAS
    yield "layout", 0.4, [Layout(order, name) for order in ORDERS for name in ["", "", *matrices]]
    yield "second call", 0.35, changes(step)


def defects(name: str, shape: str) -> Iterator[Defect]:
    """Those that a matrix can have, each still without its place."""
    for axis in ["column"] if name == "K" else ["column", "row"]:
        flaws = ["zero", "zero", "a copy of another", *traits.FLAWS]
        is_sample = axis == "column" and shape[1] in "Nn"
        if not is_sample:  # atoms that nearly repeat are ill-conditioned, which is the hard cases' job
            flaws.remove("nearly a copy of another")
        if name == "K":  # one long sample would leave the other eigenvalues in its rounding
            flaws.remove("far longer than the rest")
        for flaw in flaws:
            yield Defect("some", axis, flaw)


def changes(step: str) -> Iterator[Change]:
    yield Change("no argument")
    yield Change("every argument")
    for name, shape in arguments_of(step, ["alpha"]).items():
        if len(shape) == 2:
            ways: Iterable[str] = CHANGES
        elif name in ("T0", "d"):
            ways = ["", "", ""]
        else:
            ways = ["wholly", "wholly", "slightly"]
        for way in ways:
            yield Change(name, way)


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
