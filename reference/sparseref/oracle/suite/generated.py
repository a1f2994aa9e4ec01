"""The listed cases: generated ones that every run tries, at sizes that cross the limits of tiles and buffers.

Users keep answers to them, so they never change. New kinds of case belong to the search.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sparseref.oracle.contract import STEPS, letters_of
from sparseref.oracle.suite.recipe import TWISTS, Recipe, described

# What each step is tried at. The sizes are primes, a little above a power of two, so that no tile divides them.
# The first entry is the base, and each of the others changes some of its letters.
PURSUIT = [
    {"d": 19, "K": 37, "N": 67, "T0": 5, "C": 3},
    {"N": 8209, "d": 11, "K": 13, "T0": 3},
    {"K": 4099, "N": 11},
    {"d": 1031, "N": 11},
    {"T0": 131, "d": 263, "K": 521, "N": 3},
]
CLASSES = {"C": 263, "K": 269, "N": 17, "d": 7, "T0": 2}
START = [{"N": 67, "d": 5}, {"N": 2053}, {"N": 521, "d": 131}]
TRANSFORM = [
    {"N": 67, "d": 5, "K": 13, "C": 3}, {"N": 2053}, {"N": 521, "d": 131, "K": 269}, {"K": 1031, "N": 263},
    {"C": 263, "K": 269, "N": 131},
]
CODE = [
    {"d": 19, "m": 13, "n": 67, "q": 3},
    {"n": 8209, "d": 5, "m": 3},
    {"m": 1031, "n": 5, "d": 37},
    {"d": 1031, "n": 11},
    {"d": 263, "m": 131, "n": 3},
]
FIT = [{"d": 19, "m": 13, "n": 67, "q": 3}, {"n": 8209}, {"m": 263, "n": 811}, {"d": 1031, "q": 263}]
SIZES: dict[str, list[dict[str, int]]] = {
    "omp": PURSUIT,
    "mrc_init": START,
    "mrc_code": [*PURSUIT, CLASSES],
    "mrc_dictionary": [
        {"d": 19, "K": 13, "N": 67, "C": 3}, {"N": 8209}, {"K": 1031, "N": 2063, "C": 7}, {"d": 1031},
        {"C": 263, "K": 269, "N": 541},
    ],
    "mrc_transform": TRANSFORM,
    "mrc_residuals": [*PURSUIT, CLASSES],
    "lcc_code": CODE,
    "lcc_supervised_code": [*CODE, {"q": 263, "n": 11}],
    "lcc_basis": FIT,
    "ridge": FIT,
    "printed_init": START,
    "printed_transform": TRANSFORM,
    "l1_code": [
        {"d": 19, "K": 13, "N": 67, "T0": 5, "C": 3}, {"N": 4099, "d": 7, "K": 5}, {"K": 263, "d": 131, "N": 5},
        {"d": 1031, "N": 11}, {"C": 67, "K": 71, "N": 11, "d": 37},
    ],
}


def recipes(step: str) -> list[Recipe]:
    """The default ones, small ones first."""
    first, *others = SIZES[step]
    base = Recipe(step, {letter: first[letter] for letter in letters_of(step)})
    twists = [twist for twist in TWISTS if twist != "empty_class" or "labels" in STEPS[step][0]]
    return [replace(base, traits=TWISTS[twist][0]) for twist in twists] + [base.resized(sizes) for sizes in others]


def on_file() -> dict[str, Recipe]:
    """Those that make sense as files, by name: layouts and repeated calls do not."""
    listed = [recipe for step in STEPS for recipe in recipes(step)]
    return {recipe.name: recipe for recipe in listed if not recipe.traits.keys() & {"layout", "second call"}}


def own_recipes(steps: list[str], sizes: Mapping[str, int]) -> list[Recipe]:
    """One for each step that has some of these letters. Its other sizes grow as far as they must."""
    known = list(dict.fromkeys(letter for step in steps for letter in letters_of(step)))
    for letter, size in sizes.items():
        if steps and letter not in known:
            raise ValueError(f"these steps have no size {letter!r}; theirs are {', '.join(known)}")
        if isinstance(size, bool) or not isinstance(size, int | np.integer) or size < 1:
            raise ValueError(f"the size {letter} must be a positive integer; got {size!r}")
    return [own_recipe(step, sizes) for step in steps if sizes.keys() & set(letters_of(step))]


def own_recipe(step: str, sizes: Mapping[str, int]) -> Recipe:
    grown = {**SIZES[step][0], **sizes}
    picks = grown.get("T0", 0)
    grown["d"] = max(grown["d"], 2 * picks)
    grown["K"] = max(grown.get("K", 0), grown.get("C", 0), 2 * picks)
    for letter in ("N", "n"):
        grown[letter] = max(grown.get(letter, 0), enough_samples(step, grown))
    recipe = recipes(step)[0].resized({**grown, **sizes})
    if not recipe.is_possible():
        raise ValueError(
            f"{step} cannot have {described(recipe.sizes)}: it needs 2 <= C <= K, and the eigen-steps d < N"
        )
    return recipe


def enough_samples(step: str, sizes: Mapping[str, int]) -> int:
    """A step that fits something to the samples is well-conditioned only with some samples for each unknown."""
    if step == "mrc_dictionary":
        return 2 * sizes["K"]
    if step in ("lcc_basis", "ridge"):
        return 3 * sizes["m"]
    if "K" in STEPS[step][0]:
        return 3 * sizes["d"]
    return 0
