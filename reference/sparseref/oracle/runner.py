"""`run`, which tries a backend on the cases of the suite, and then searches for a failure."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sparseref.oracle.calls import NO_MEMORY, AroundCall
from sparseref.oracle.case import Case, Source, wrapped
from sparseref.oracle.certificates.diagnosis import corroborated
from sparseref.oracle.certificates.objective import set_aside
from sparseref.oracle.contract import STEPS, takes_alpha
from sparseref.oracle.judge import PER_SAMPLE, Judge
from sparseref.oracle.promises import judged_steps, left_out
from sparseref.oracle.repeat import repeatable_in_place
from sparseref.oracle.shrink import shrunk
from sparseref.oracle.suite import planned, vectors
from sparseref.oracle.suite.hard import TRIES, Hard
from sparseref.oracle.suite.recipe import Recipe, described
from sparseref.oracle.suite.search import JUDGED_SAMPLES, drawn, search_length, undecidable
from sparseref.oracle.verdict import Condition, Report, Tol, Verdict
from sparseref.plumbing.backend import Step
from sparseref.plumbing.memory import memory_limit

COPIES = 4  # of a case's arrays, between the oracle and the port
MOST_IN_A_ROW = 30  # undecidable draws. So many are no chance: something keeps the oracle from judging this step.
QUICK = "Quick: the stored vectors are small and easy, and miss the bugs of tiles, batches and shortcuts."


class Trial(NamedTuple):
    """A case that is about to be tried, and the verdicts before it."""

    source: Source
    total: int
    verdicts: list[Verdict]

    def __str__(self) -> str:
        return f"case {len(self.verdicts) + 1} of at most {self.total}: {self.source.name}"


def run(
    backend: object, precision: str = "float64", tol: Tol = None, *, quick: bool = False,
    sizes: Mapping[str, int] | None = None, search: int | None = None, seed: int = 0,
    steps: Collection[str] | None = None, keep_going: bool = False, repeat: bool = True,
    progress: Callable[[Trial], object] | None = None, around_call: AroundCall = nullcontext,
) -> Report:
    """Tries each step that `backend` has on the stored vectors, and then on hard, generated and drawn cases.

    `quick` stops after the stored vectors, but for the `sizes` and the `search` that you ask for.
    `sizes` adds a case at your own sizes, such as {"N": 70000}.
    `search` is how many cases to draw for each step: None for the default number, 0 for none. `seed` says which.
    `steps` names the only steps to try. With `keep_going`, a step that has failed is tried further.
    `repeat=False` skips the check whether a failure needs an earlier call, for a caller that makes its own.
    `progress=print` names each case before it is tried.
    `around_call` makes a context manager that is entered for each call of the port, as to time it.
    """
    judge = Judge.named(precision, tol)
    draws = search_length(0 if quick and search is None else search, seed)
    functions = chosen_steps(backend, steps)
    stored = [case for case in vectors(precision=precision) if case.step in functions]
    plan = planned(functions, judge.precision.name, sizes, quick)
    total = len(stored) + len(plan) + draws * len(functions)

    current = Run(wrapped(functions, around_call), judge, keep_going, total, progress, memory_limit())
    for case in stored:
        current.record(with_purpose(current.tried(case, judge), case))
    for source in plan:
        if not current.is_open(source.step):
            continue
        if isinstance(source, Hard):
            current.record(replace(current.tried(source, judge), found=TRIES[source.structure]))
        else:
            current.record(current.generated_verdict(source, judge))
    for step, function in functions.items():
        current.search(step, draws, int(seed), with_alpha=takes_alpha(step, function))

    notes = [*current.coverage(seed), *left_out(backend)]
    if quick and not draws:
        notes.append(QUICK)
    report = judge.report(corroborated(current.verdicts), notes)
    report = set_aside(report, [source.name for source in plan if isinstance(source, Hard)])
    if not repeat:
        return report
    quiet = replace(judge, explains=False)
    return repeatable_in_place(report, current.history.copy(), lambda case: current.tried(case, quiet))


def chosen_steps(backend: object, steps: Collection[str] | None) -> dict[str, Step]:
    functions = judged_steps(backend)
    if steps is None:
        return functions
    names = [steps] if isinstance(steps, str) else list(steps)
    for name in names:
        if name not in STEPS:
            raise ValueError(f"unknown step {name!r}; the steps are {', '.join(STEPS)}")
        if name not in functions:
            raise ValueError(f"the backend lacks the step {name}; it has {', '.join(functions) or 'none'}")
    return {step: function for step, function in functions.items() if step in names}


@dataclass
class Run:
    """The state of one `run`."""

    functions: Mapping[str, Step]
    judge: Judge
    keep_going: bool
    total: int
    progress: Callable[[Trial], object] | None
    memory: float  # the bytes that it may use
    verdicts: list[Verdict] = field(default_factory=list)
    history: list[Source] = field(default_factory=list)  # all that was tried, also to shrink a failure
    failed_steps: set[str] = field(default_factory=set)
    passed: list[Recipe] = field(default_factory=list)
    replaced: Counter[str] = field(default_factory=Counter)  # each step's undecidable draws

    def tried(self, source: Source, judge: Judge) -> Verdict:
        self.history.append(source)
        if self.progress:
            self.progress(Trial(source, self.total, self.verdicts.copy()))
        try:
            return source.case().tried_on(self.functions, judge)
        except MemoryError:
            return replace(judge.refusal(source.step, Condition("the case", doubt=NO_MEMORY)), case=source.name)

    def record(self, verdict: Verdict) -> None:
        if verdict.status == "wrong":
            self.failed_steps.add(verdict.step)
        self.verdicts.append(verdict)

    def is_open(self, step: str) -> bool:
        return self.keep_going or step not in self.failed_steps

    def search(self, step: str, draws: int, seed: int, with_alpha: bool) -> None:
        """Draws cases until so many are decided."""
        judge = replace(self.judge, max_samples=JUDGED_SAMPLES)
        decided = 0
        in_a_row = 0
        while decided < draws and self.is_open(step):
            recipe = drawn(step, seed, index=decided + self.replaced[step])
            verdict = self.generated_verdict(recipe if with_alpha else recipe.without("alpha"), judge)
            if undecidable(verdict) and in_a_row < MOST_IN_A_ROW:
                self.replaced[step] += 1
                in_a_row += 1
                continue
            self.record(replace(verdict, unjudged=""))  # one note says it for all of them
            if undecidable(verdict):
                return
            decided += 1
            in_a_row = 0

    def generated_verdict(self, recipe: Recipe, judge: Judge) -> Verdict:
        """A step's first failure is shrunk."""
        needed = 8 * COPIES * recipe.floats()
        if needed > self.memory:
            doubt = f"it needs {needed / 1e9:,.0f} GB of memory; check this step at smaller sizes"
            return replace(judge.refusal(recipe.step, Condition("the case", doubt=doubt)), case=recipe.name)
        is_first = recipe.step not in self.failed_steps
        quiet = replace(judge, explains=False)
        verdict = self.tried(recipe, quiet if is_first else judge)
        if verdict.ok:
            self.passed.append(recipe)
        if verdict.status != "wrong":
            return verdict
        if not is_first:
            example = None if recipe.is_drawn else verdict.example  # thousands of them would fill the memory
            return replace(verdict, found=recipe.summary(), example=example)
        return explained(shrunk(recipe, verdict, lambda trial: self.tried(trial, quiet)), judge)

    def coverage(self, seed: int) -> Iterator[str]:
        if self.passed:
            yield "Generated cases passed with each size, in turn, up to:"
        for step in dict.fromkeys(recipe.step for recipe in self.passed):
            sizes = [recipe.sizes for recipe in self.passed if recipe.step == step]
            largest = {letter: max(each[letter] for each in sizes) for letter in sizes[0]}
            yield f"  {step:<20}{described(largest)}"
        draws = [recipe for recipe in self.passed if recipe.is_drawn]
        if draws:
            yield f"Of these, {len(draws)} were drawn with seed {seed}."
        if any(recipe.step in PER_SAMPLE for recipe in draws):
            yield f"In each drawn case, up to {JUDGED_SAMPLES} codes were judged in full, and the rest by quick checks."
        if self.replaced.total():
            yield f"Drawn cases that could not be judged, and were replaced by others: {self.replaced.total()}."


def with_purpose(verdict: Verdict, vector: Case) -> Verdict:
    if verdict.status != "wrong":
        return verdict
    return replace(verdict, found=f"to catch this mistake, among others: {vector.catches}")


def explained(failure: Verdict, judge: Judge) -> Verdict:
    """With its cause, if the wrong result shows one. The port is not called again: it might answer otherwise."""
    example = failure.example
    if failure.mistake or example is None or not example.outputs:
        return failure
    diagnosed = judge.verdict(example.step, example.inputs, example.outputs)
    if diagnosed.worst.name != failure.worst.name:  # the fault is in the port's conduct
        return failure
    return replace(failure, mistake=diagnosed.mistake, suspects=diagnosed.suspects)
