"""The one description of a generated case: its step, its sizes, its traits, and the seed of its numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from sparseref.oracle.case import Case
from sparseref.oracle.contract import STEPS, Values, row_major
from sparseref.oracle.suite import draws
from sparseref.oracle.suite.building import Builder, earlier_call


class Change(NamedTuple):
    """What differs between a call and the one before it."""

    argument: str
    how: str = ""

    def __str__(self) -> str:
        return f"{self.argument} changes {self.how}".strip()


class Layout(NamedTuple):
    order: str  # one of calls.LAYOUTS
    argument: str = ""  # the only one that has it, if not all do

    def __str__(self) -> str:
        words = LAYOUT_WORDS[self.order]
        return f"{self.argument} is {words}" if self.argument else f"the arrays are {words}"


LAYOUT_WORDS = {
    "fortran": "in Fortran order",
    "strided": "strided",
    "padded": "cut from a larger array",
    "padded_fortran": "cut from a larger array in Fortran order",
}
# How a report words each trait. Some are about one argument, as in "defect of D".
SENTENCES = {
    "values": "the data are {value}",
    "samples": "the samples are {value}",
    "lengths": "the atoms' lengths are {value}",
    "targets": "the targets are {value}",
    "codes": "the codes are {value}",
    "own codes": "each sample uses {value}",
    "fit": "the codes explain the data {value}",
    "kernel": "the kernel is {value}",
    "scale": "the data are scaled by {value:g}",
    "atom scale": "the atoms are scaled by {value:g}",
    "target scale": "the targets are scaled by {value:g}",
    "code scale": "the codes are scaled by {value:g}",
    "defect": "in {argument} {value}",
    "shares": "{argument} has {value}",
    "order": "{argument} is {value}",
    "layout": "{value}",
    "second call": "it is a second call, in which {value}",
}
# The traits of the listed cases, by the word that ends their names, with what their files say that they catch.
TWISTS: dict[str, tuple[dict[str, Any], str]] = {
    "": ({}, "awkward sizes"),
    "fortran": ({"layout": Layout("fortran")}, "Fortran order"),
    "strided": ({"layout": Layout("strided")}, "strided views"),
    "empty_class": ({"shares of labels": "an empty class"}, "a class without samples"),
    "again": ({"second call": Change("every argument")}, "a repeated call with other values"),
    "same_atoms": (
        {"second call": Change("all but one matrix")}, "a repeated call in which only some arguments change",
    ),
}


@dataclass(frozen=True)
class Recipe:
    """A case is *drawn* if the search chose its sizes and traits, and *listed* if generated.py did."""

    step: str
    sizes: Mapping[str, int]
    traits: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    index: int | None = None  # its place in the search with this seed, if it is drawn
    variation: int = 0  # each trial for a smaller failure has its own, and so numbers that the port has never seen

    @property
    def is_drawn(self) -> bool:
        return self.index is not None

    @property
    def twist(self) -> str:
        return next((word for word, (traits, _) in TWISTS.items() if traits == self.traits), "")

    @property
    def name(self) -> str:
        """In lower case, since some file systems ignore the difference."""
        if self.is_drawn:
            words = [self.step, "drawn", str(self.seed), str(self.index)]
        else:
            words = [self.step, *(f"{letter.lower()}{size}" for letter, size in self.sizes.items()), self.twist]
        if self.variation:
            words.append(f"shrunk_{self.variation}")
        return "_".join(word for word in words if word)

    def sentences(self) -> dict[str, str]:
        """Each trait in words."""
        found = {}
        for trait, value in self.traits.items():
            kind, _, argument = trait.partition(" of ")
            sentence = SENTENCES.get(kind, "{trait} is {value:g}")  # a weight, such as lambda_c
            found[trait] = sentence.format(trait=trait, argument=argument, value=value)
        return found

    def summary(self) -> str:
        if self.is_drawn:
            return "; ".join([described(self.sizes), *self.sentences().values()])
        return f"{TWISTS[self.twist][1]}: {described(self.sizes)}"

    def resized(self, sizes: Mapping[str, int]) -> "Recipe":
        return replace(self, sizes={letter: sizes.get(letter, size) for letter, size in self.sizes.items()})

    def without(self, *traits: str) -> "Recipe":
        return replace(self, traits={trait: value for trait, value in self.traits.items() if trait not in traits})

    def is_possible(self) -> bool:
        """Does it keep the steps' contract? Above all, a kernel's rank must leave room for d."""
        sizes = self.sizes
        if min(sizes.values()) < 1 or sizes.get("C", 2) < 2:
            return False
        if not self.is_drawn and sizes.get("C", 0) > sizes.get("K", 0):
            return False
        return "K" not in STEPS[self.step][0] or sizes["N"] >= self.fewest_samples()

    def fewest_samples(self) -> int:
        """For a step that takes a kernel. A defect may cost the kernel half of its rank, and centring one more."""
        d = self.sizes["d"]
        if "defect of K" in self.traits:
            return 2 * d + 4
        is_start = "A" not in STEPS[self.step][0]
        return d if is_start and self.is_drawn and self.traits.get("kernel") != "centred" else d + 1

    def floats(self) -> int:
        """How many numbers its arguments and results hold."""
        arguments, results = STEPS[self.step]
        shapes = [*arguments.values(), *results.values()]
        return sum(math.prod(int(self.sizes[letter]) for letter in shape) for shape in shapes)

    def case(self) -> Case:
        inputs, earlier = self.drawn_calls() if self.is_drawn else self.listed_calls()
        layout = " ".join(self.traits.get("layout", ())).strip()
        return Case(self.step, row_major(inputs), name=self.name, catches=self.summary(), layout=layout,
                    earlier=earlier and row_major(earlier))

    def generator(self, call: int) -> np.random.RandomState:
        return np.random.RandomState(crc32(f"{self.name} {call}".encode()))  # numpy never changes this stream

    def drawn_calls(self) -> tuple[Values, Values | None]:
        """The arguments, and those of the call before, if there is one."""
        builder = Builder(self.step, self.sizes, self.traits, self.generator(0))
        inputs = builder.arguments()
        change = self.traits.get("second call")
        if change is None or (change.argument == "alpha" and "alpha" not in inputs):
            return inputs, None
        return inputs, earlier_call(builder, inputs, *change)

    def listed_calls(self) -> tuple[Values, Values | None]:
        inputs = self.listed_inputs(0)
        if "second call" not in self.traits:
            return inputs, None
        earlier = self.listed_inputs(1)
        if self.twist == "same_atoms":
            kept = next(name for name in ("K", "D", "B", "S") if name in inputs)
            earlier[kept] = inputs[kept]
            if "d" in earlier:
                earlier["d"] += 1
        return inputs, earlier

    def listed_inputs(self, call: int) -> Values:
        values = draws.drawer(self.step)(self.generator(call), **self.sizes)
        if self.twist == "empty_class":
            values["labels"] = np.where(values["labels"] == 1, 0, values["labels"])
        return {name: values[name] for name in STEPS[self.step][0]}


def described(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{letter}={size}" for letter, size in sizes.items())
