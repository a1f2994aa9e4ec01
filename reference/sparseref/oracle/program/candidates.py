"""What a program may have used in the place of a right value: another one that it held, or this one mishandled."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np

from sparseref.oracle.certificates.tolerance import lengths, nonzero
from sparseref.oracle.contract import Values
from sparseref.oracle.formats import listed
from sparseref.oracle.program.dump import Dump, symbol_of
from sparseref.oracle.program.failure import Failure
from sparseref.oracle.wording import apart
from sparseref.plumbing.arrays import Labels, Matrix

COUNTS = ("iterations", "d", "T0", "degree")  # the settings that are whole numbers
FARTHER = 8  # in the place of a count, we try all those up to its double and so many more
RECENT = 3  # pairs are made of so many values for each source, since their number grows as the square
CONFIRMING = 3  # the wrong predictions that must agree with a numbering of the classes, beyond those that suggest it

WRONG_INPUT = "a wrong input or setting"
MISWRITTEN = "how the result was written down"


class Substitution(NamedTuple):
    """Its values are made when it is tried, since all of them together may not fit in memory."""

    words: str  # they complete "the result is right with ..."
    sources: Callable[[], Values] = dict
    results: Callable[[], Values] = dict
    fault: str = WRONG_INPUT  # what went wrong, if it explains the result: "a stale D", for one


@dataclass(frozen=True)
class Candidates:
    failure: Failure
    dump: Dump

    def singles(self) -> Iterator[Substitution]:
        """The sources take turns, and the latest values come first, in case the time runs out."""
        others = in_turn(self.other_values(name) for name in self.failure.sources)
        mishandled = in_turn(self.mishandled(name) for name in self.failure.sources)
        return in_turn([others, chain(self.mishandled_results(), mishandled)])

    def pairs(self) -> Iterator[Substitution]:
        """Two settings may be swapped, or a whole model may be stale."""
        recent = [[*islice(self.other_values(name), RECENT), *self.zero(name)] for name in self.failure.sources]
        for firsts, seconds in combinations(recent, 2):
            yield from (together(first, second) for first in firsts for second in seconds)

    def all_column_major(self) -> Substitution:
        """The one mistake that is likely to touch all values at once."""
        def reordered(values: Values) -> Values:
            return {name: read_by_columns(value) if np.ndim(value) == 2 else value for name, value in values.items()}

        return Substitution("every matrix read in column-major order", partial(reordered, self.failure.sources),
                            partial(reordered, self.failure.results), fault="how the dump was written")

    def other_values(self, name: str) -> Iterator[Substitution]:
        given = self.failure.sources[name]
        if isinstance(given, int):
            nearest_first = sorted(range(1, 2 * min(given, 1000) + FARTHER + 1), key=lambda count: abs(count - given))
            return (self.setting(name, count) for count in nearest_first if count != given)
        alike = [stored for stored in reversed(self.failure.held) if self.dump.shapes[stored] == np.shape(given)]
        return self.other_settings(name, alike) if isinstance(given, float) else self.other_arrays(name, alike)

    def other_settings(self, name: str, alike: list[str]) -> Iterator[Substitution]:
        for stored in alike:
            value = float(self.dump.again(stored))
            if symbol_of(stored) not in COUNTS and value not in (self.failure.sources[name], 0):
                yield self.setting(name, value, f" (the value of {stored})")

    def other_arrays(self, name: str, alike: list[str]) -> Iterator[Substitution]:
        def is_given(stored: str) -> bool:
            return np.array_equal(self.dump.again(stored), self.failure.sources[name])

        def load(stored: str) -> Values:
            return {name: self.dump.again(stored)}

        right = next(filter(is_given, alike), "")  # the dump has no name for atoms that the loop has rescaled
        replaced = right or f"the right {name}"
        feeds = self.failure.feeds
        stale = f"a stale {feeds[name]} or {name}" if name in feeds else f"a stale {name}"
        for stored in alike:
            if not is_given(stored):
                yield Substitution(f"{stored} in place of {replaced}{self.where(name)}", partial(load, stored),
                                   fault=stale if symbol_of(stored) == symbol_of(right) else WRONG_INPUT)
        before = self.failure.before.get(name, self.failure.sources[name])
        known = chain([self.failure.sources[name]], map(self.dump.again, alike))
        if np.shape(before) == np.shape(self.failure.sources[name]) and not is_among(before, known):
            yield Substitution(f"the {name} that the step before was given in place of {replaced}",
                               lambda: {name: before}, fault=stale)

    def setting(self, name: str, value: float, remark: str = "") -> Substitution:
        given = self.failure.sources[name]
        shown, right = apart(value, given, digits=4)
        words = f"{name} = {shown}{remark} in place of {right}"
        return Substitution(words + self.where(name), lambda: {name: value})

    def zero(self, name: str) -> Iterator[Substitution]:
        """A term was left out, or an array was never filled."""
        given = self.failure.sources[name]
        if np.asarray(given).dtype == float and np.any(given):
            yield Substitution(f"zero in place of {name}{self.where(name)}", lambda: {name: 0 * given})

    def mishandled(self, name: str) -> Iterator[Substitution]:
        yield from self.zero(name)
        for words, change in mishandlings(self.failure.sources[name]):
            changed = partial(applied, change, name, self.failure.sources)
            yield Substitution(f"{name} {words}{self.where(name)}", sources=changed)

    def mishandled_results(self) -> Iterator[Substitution]:
        """A result may be computed rightly, and spoilt on its way into the dump."""
        if self.failure.classes is not None:
            yield from other_numberings(self.failure.results["predictions"], self.failure.classes)
            return
        for name, result in self.failure.results.items():
            for words, change in mishandlings(result):
                changed = partial(applied, change, name, self.failure.results)
                yield Substitution(f"{name} itself {words}", results=changed, fault=MISWRITTEN)

    def where(self, name: str) -> str:
        return f" (in computing {self.failure.feeds[name]})" if name in self.failure.feeds else ""


def is_among(array: Matrix, arrays: Iterable[Matrix]) -> bool:
    return any(np.array_equal(array, each) for each in arrays)


def mishandlings(value: Any) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    """What can happen to an array, without any other value taking part."""
    if np.ndim(value) == 0:
        return
    if value.dtype != float:
        yield "sorted by class", np.sort
        return
    yield "negated", np.negative
    if value.ndim == 2 and min(value.shape) > 1:
        yield "scaled to columns of length 1", lambda M: M / nonzero(lengths(M))
        yield "read in column-major order", read_by_columns
        if len(value) != len(value.T):  # or else both orders give the transpose
            yield "written in column-major order and read in row-major order", lambda M: M.T.reshape(M.shape)


def read_by_columns(M: Matrix) -> Matrix:
    return M.ravel().reshape(M.shape, order="F")


def other_numberings(predictions: Matrix, classes: Labels) -> Iterator[Substitution]:
    """A program may have numbers of its own for the classes."""
    if np.mean(predictions - 1 == classes) > 1 / 2:  # and not all, since it may break ties otherwise
        yield Substitution("the predictions read as counting from 1, where they must count from 0",
                           results=lambda: {"predictions": predictions - 1}, fault=MISWRITTEN)
        return
    numbers, first, places = np.unique(predictions, return_index=True, return_inverse=True)
    meanings = classes[first]
    renamed = [f"{number:g} read as class {c}" for number, c in zip(numbers, meanings, strict=True) if number != c]
    is_one_to_one = len(set(meanings)) == len(meanings)
    if is_one_to_one and np.count_nonzero(predictions != classes) >= len(renamed) + CONFIRMING:
        yield Substitution(f"the prediction {listed(renamed)}", results=lambda: {"predictions": meanings[places]},
                           fault=MISWRITTEN)


def applied(change: Callable[[Any], Any], name: str, values: Values) -> Values:
    return {name: change(values[name])}


def together(first: Substitution, second: Substitution) -> Substitution:
    fault = WRONG_INPUT if WRONG_INPUT in (first.fault, second.fault) else f"{first.fault} and {second.fault}"
    return Substitution(f"{first.words} and {second.words}", lambda: first.sources() | second.sources(), fault=fault)


def in_turn(streams: Iterable[Iterable[Substitution]]) -> Iterator[Substitution]:
    """The first of each, then the second of each, and so on."""
    for row in zip_longest(*streams):
        yield from filter(None, row)
