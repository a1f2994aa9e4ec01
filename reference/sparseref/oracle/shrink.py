"""Finds a smaller failure than a generated one, and says which of its sizes and traits it needs.

Each trial has numbers of its own. So a port's cache cannot answer it, and a trait is kept only if it is what fails.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from sparseref.oracle.suite.recipe import Change, Recipe, described
from sparseref.oracle.suite.traits import Defect
from sparseref.oracle.verdict import Verdict

ROUNDS = 3  # over all sizes and traits, since lowering one may free another
LARGE_CASE = 100_000  # numbers, beyond which chance matters little and one trial must do
MOST_FLOATS = 5e7  # in all trials together
OFTEN = 1 / 6  # a failure that comes in a smaller share of the trials cannot show what it needs
PATIENCE = 10  # times the usual repeats, for a failure that does not come in every trial
TRIVIAL = 4  # that a failure needs a size to be at least this much is not worth saying


class Effort(NamedTuple):
    trials: int  # the most in all
    repeats: int  # of one recipe, before it counts as always or never failing


THOROUGH = Effort(trials=800, repeats=4)


class Spent(Exception):
    """No more trials may be made."""


def shrunk(
    recipe: Recipe, failure: Verdict, attempt: Callable[[Recipe], Verdict], effort: Effort = THOROUGH
) -> Verdict:
    """The verdict on the smallest failure found. `failure` is that on the recipe, and `attempt` tries another."""
    shrinker = Shrinker(recipe, failure, attempt, effort)
    needs: list[str] = []
    with suppress(Spent):
        shrinker.shrink()
        needs.extend(shrinker.needs())
    smallest = shrinker.recipe
    others = [sentence for sentence in smallest.sentences().values() if sentence not in needs]
    found = f"{described(smallest.sizes)}, the smallest failure found"
    if others:
        found += f", where {' and '.join(others)}"
    sentences = (f"With the rest as it is, it fails only when {' and '.join(needs)}",) if needs else ()
    return replace(shrinker.failure, found=found, needs=sentences)


class Shrinker:
    """Holds the smallest recipe that has failed so far, and its verdict."""

    def __init__(self, recipe: Recipe, failure: Verdict, attempt: Callable[[Recipe], Verdict], effort: Effort) -> None:
        self.recipe = recipe
        self.failure = failure
        self.attempt = attempt
        self.effort = effort
        self.repeats = effort.repeats
        self.trials = 0
        self.floats = 0
        self.latest = (recipe, failure)  # the last trial that failed
        # If only the second of two calls failed, the first stays. Without it the case might fail only here and now,
        # through what the trials have left in the port.
        self.keeps_first_call = failure.example is not None and failure.example.earlier is not None

    def outcomes(self, recipe: Recipe) -> Iterator[str]:
        """The statuses of a few trials of this recipe, each made only when it is asked for."""
        for _ in range(self.repeats if recipe.floats() < LARGE_CASE else 1):
            if not recipe.is_possible():
                yield "impossible"
                return
            self.trials += 1
            self.floats += recipe.floats()
            if self.trials > self.effort.trials or self.floats > MOST_FLOATS:
                raise Spent
            trial = replace(recipe, variation=self.trials)
            verdict = self.attempt(trial)
            if verdict.status == "wrong":
                self.latest = (trial, verdict)
            yield verdict.status

    def always_fails(self, recipe: Recipe) -> bool:
        return all(status == "wrong" for status in self.outcomes(recipe))

    def ever_fails(self, recipe: Recipe) -> bool:
        return "wrong" in self.outcomes(recipe)

    def never_fails(self, recipe: Recipe) -> bool:
        return all(status in ("right", "unjudged") for status in self.outcomes(recipe))

    def adopt(self) -> None:
        """Takes the last trial that failed as the smallest failure, unless it lacks the first call that must stay."""
        recipe, failure = self.latest
        if self.keeps_first_call and failure.example is not None and failure.example.earlier is None:
            failure = replace(failure, example=replace(recipe.case(), outputs={}))
        self.recipe = recipe
        self.failure = failure

    def shrink(self) -> None:
        for _ in range(ROUNDS):
            before = self.recipe
            # A failure that comes every time is kept so, since only such a one can show what it needs.
            fails = self.always_fails if self.always_fails(before) else self.ever_fails
            for letters in groups(before):
                self.lower(letters, fails)
            for trait in before.traits:
                self.simplify(trait)
            if (self.recipe.sizes, self.recipe.traits) == (before.sizes, before.traits):
                return

    def lower(self, letters: Sequence[str], fails: Callable[[Recipe], bool]) -> None:
        """Lowers these sizes together, by bisection along each of some ladders."""
        def fails_at(size: int) -> bool:
            failed = fails(self.recipe.resized(dict.fromkeys(letters, size)))
            if failed:
                self.adopt()
            return failed

        for ladder in ladders(self.size_of(letters)):
            rungs = ladder[:bisect_left(ladder, self.size_of(letters))]
            if rungs and fails_at(rungs[-1]):
                bisect_left(rungs[:-1], True, key=fails_at)

    def size_of(self, letters: Sequence[str]) -> int:
        return min(self.recipe.sizes[letter] for letter in letters)

    def simplify(self, trait: str) -> None:
        """Drops a trait, or else makes it less particular."""
        may_drop = trait != "second call" or not self.keeps_first_call
        if may_drop and self.ever_fails(self.recipe.without(trait)):
            self.adopt()
            return
        value = self.recipe.traits[trait]
        plainer = replace(self.recipe, traits={**self.recipe.traits, trait: less_particular(value)})
        if less_particular(value) != value and self.always_fails(plainer):
            self.adopt()

    def needs(self) -> Iterator[str]:
        """What the smallest failure cannot do without, in words."""
        is_sure = self.always_fails(self.recipe)
        if not is_sure:  # it needs luck too, so more trials must pass before they show anything
            self.repeats *= PATIENCE
            failures = list(self.outcomes(self.recipe)).count("wrong")
            if failures < OFTEN * self.repeats:
                return
        for trait, sentence in self.recipe.sentences().items():
            if self.never_fails(self.recipe.without(trait)):
                yield sentence
        said = set()
        for letter in self.recipe.sizes:
            sentence = self.need_of(letter) if is_sure else self.least_size(letter)
            if sentence and sentence not in said:
                said.add(sentence)
                yield sentence

    def moved(self, distance: int, *letters: str) -> Recipe:
        return self.recipe.resized({letter: self.recipe.sizes[letter] + distance for letter in letters})

    def need_of(self, letter: str) -> str:
        if self.never_fails(self.moved(1, letter)):
            return self.relation(letter) or self.period(letter) or self.exact_size(letter)
        least = self.least_size(letter)
        batch = self.recipe.sizes[letter] - 1
        if least and self.never_fails(self.moved(batch - 1, letter)) and self.always_fails(self.moved(batch, letter)):
            return f"{letter} is above {batch} and no multiple of it"
        return least

    def least_size(self, letter: str) -> str:
        size = self.recipe.sizes[letter]
        if size > TRIVIAL and self.never_fails(self.moved(-1, letter)):
            return f"{letter} is at least {size}"
        return ""

    def relation(self, letter: str) -> str:
        """Does the failure come back if another size grows along with this one?"""
        sizes = self.recipe.sizes
        for other in sizes:
            if other == letter or sizes[other] < sizes[letter]:
                continue
            if not all(self.always_fails(self.moved(distance, letter, other)) for distance in (1, 4)):
                continue
            if sizes[other] > sizes[letter]:
                return f"{letter} is less than {other}"
            if self.never_fails(self.moved(1, other)):
                return " equals ".join(sorted([letter, other]))
            return f"{letter} is at most {other}"
        return ""

    def period(self, letter: str) -> str:
        """Does the failure come back at even distances?"""
        size = self.recipe.sizes[letter]
        round_numbers = [2**k for k in range(1, size.bit_length() + 1)] + [10**k for k in range(1, len(str(size)))]
        for period in sorted({*round_numbers, size} - {1}):
            remainder = size % period
            if remainder not in (0, 1, period - 1):
                continue
            if all(self.always_fails(self.moved(times * period, letter)) for times in (1, 2, 3)):
                multiple = f"a multiple of {period}"
                sentence = f"{letter} is {remainder} more than {multiple}" if remainder else f"{letter} is {multiple}"
                return f"{sentence}, from {size} up" if size > period + 1 else sentence
        return ""

    def exact_size(self, letter: str) -> str:
        is_alone = all(self.never_fails(self.moved(distance, letter)) for distance in (2, 3))
        return f"{letter} is {self.recipe.sizes[letter]}" if is_alone else ""


def groups(recipe: Recipe) -> list[list[str]]:
    """The sizes to lower together, the largest first: those that are equal, and then each by itself."""
    found = []
    for size in sorted(set(recipe.sizes.values()), reverse=True):
        equal = [letter for letter in recipe.sizes if recipe.sizes[letter] == size]
        if len(equal) > 1:
            found.append(equal)
        found += [[letter] for letter in equal]
    return found


def ladders(size: int) -> list[Sequence[int]]:
    """Rising sequences of sizes. Along one of them, a bug of tiles or batches shows from some rung on."""
    twos = [2**k for k in range(size.bit_length() + 1)]
    tens = [10**k for k in range(len(str(size)) + 1)]
    return [[1], [2], twos, [two + 1 for two in twos], [two - 1 for two in twos[1:]], tens, range(1, size)]


def less_particular(value: Any) -> Any:
    if isinstance(value, Defect):
        return value._replace(place="some")
    if isinstance(value, Change) and value.how:
        return value._replace(how="wholly")
    return value
