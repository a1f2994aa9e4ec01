"""`run`, which tries a backend on the cases of the suite."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

from sparseref.oracle.calls import NO_MEMORY, AroundCall
from sparseref.oracle.case import Case
from sparseref.oracle.certificates.diagnosis import corroborated
from sparseref.oracle.judge import Judge
from sparseref.oracle.promises import judged_steps, left_out
from sparseref.oracle.suite import planned, vectors
from sparseref.oracle.suite.generated import TWISTS, Recipe, described
from sparseref.oracle.suite.hard import TRIES, Hard
from sparseref.oracle.verdict import Condition, Report, Verdict
from sparseref.plumbing.memory import memory_limit

COPIES = 4  # of a case's arrays, between the oracle and the port
TRIALS, TRIAL_FLOATS = 60, 2e7  # the most calls, and numbers in them, that the search for a smaller failure spends


class Trial(NamedTuple):
    """A case that is about to be tried, and the verdicts before it."""

    source: Case | Hard | Recipe
    total: int
    verdicts: list[Verdict]

    def __str__(self) -> str:
        return f"case {len(self.verdicts) + 1} of at most {self.total}: {self.source.name}"


def run(
    backend: object, precision: str = "float64", tol: float | None = None, *, quick: bool = False,
    sizes: Mapping[str, int] | None = None, search: int | None = None, seed: int = 0,
    steps: Collection[str] | None = None, keep_going: bool = False,
    progress: Callable[[Trial], object] | None = None, around_call: AroundCall = nullcontext,
) -> Report:
    """Tries each step that `backend` has on the stored vectors, and then, unless `quick`, on hard and generated cases.

    `sizes` adds a case at your own sizes, such as {"N": 70000}. `progress=print` names each case before it is tried.
    """
    judge = Judge.named(precision, tol)
    steps = {step: function for step, function in judged_steps(backend).items() if steps is None or step in steps}
    stored = [case for case in vectors(precision=precision) if case.step in steps]
    plan = planned(steps, judge.precision.name, sizes, quick)
    verdicts: list[Verdict] = []

    def tried(source: Case | Hard | Recipe, judge: Judge) -> Verdict:
        if progress:
            progress(Trial(source, len(stored) + len(plan), verdicts.copy()))
        try:
            return source.case().tried(backend, judge, around_call)
        except MemoryError:
            return replace(judge.refusal(source.step, Condition("the case", doubt=NO_MEMORY)), case=source.name)

    for case in stored:
        verdicts.append(tried(case, judge))
    passed = []
    for source in plan:
        if not keep_going and any(verdict.step == source.step and verdict.status == "wrong" for verdict in verdicts):
            continue
        if isinstance(source, Hard):
            verdicts.append(replace(tried(source, judge), found=TRIES[source.structure]))
        else:
            verdicts.append(generated_verdict(tried, source, judge))
            passed += [source] if verdicts[-1].ok else []
    notes = [*coverage(passed), *left_out(backend)]
    if quick:
        notes.append("Quick: the stored vectors are small and kind, and miss the bugs of tiles, batches and shortcuts.")
    return Report(corroborated(verdicts), judge.precision.name, judge.precision.tol, tuple(notes))


def generated_verdict(tried: Callable[[Recipe, Judge], Verdict], recipe: Recipe, judge: Judge) -> Verdict:
    needed = 8 * COPIES * recipe.floats()
    if needed > memory_limit():
        doubt = f"it needs {needed / 1e9:,.0f} GB of memory; check this step at smaller sizes"
        return replace(judge.refusal(recipe.step, Condition("the case", doubt=doubt)), case=recipe.name)
    quiet = replace(judge, explains=False)
    first = tried(recipe, quiet)
    if first.status != "wrong":
        return first
    smallest = shrunk(recipe, lambda trial: tried(trial, quiet).status == "wrong")
    verdict = tried(smallest, judge)
    if verdict.status != "wrong":  # a race need not happen twice
        return replace(first, mistake="a result that changes from one call to the next")
    return replace(verdict, found=f"{TWISTS[recipe.twist]}; the smallest failure found has {described(smallest.sizes)}")


def shrunk(recipe: Recipe, fails: Callable[[Recipe], bool]) -> Recipe:
    """Lower each size in turn, the largest first: to its least, or else by bisection to where the failure begins."""
    trials, spent = 0, 0
    for letter in sorted(recipe.sizes, key=lambda letter: -recipe.sizes[letter]):
        passing, size = 1, 2
        while passing < size < recipe.sizes[letter] and trials < TRIALS and spent < TRIAL_FLOATS:
            trial = recipe.resized({letter: size})
            trials, spent = trials + 1, spent + trial.floats()
            if trial.is_possible() and fails(trial):
                recipe = trial
            else:
                passing = size
            size = (passing + recipe.sizes[letter]) // 2
    return recipe


def coverage(passed: list[Recipe]) -> Iterator[str]:
    if passed:
        yield "Generated cases passed with each size, in turn, up to:"
    for step in dict.fromkeys(recipe.step for recipe in passed):
        sizes = [recipe.sizes for recipe in passed if recipe.step == step]
        yield f"  {step:<20}{described({letter: max(each[letter] for each in sizes) for letter in sizes[0]})}"
    if twists := [TWISTS[twist] for twist in TWISTS if twist and any(recipe.twist == twist for recipe in passed)]:
        yield f"Besides row-major arrays and unsorted labels, they had {'; '.join(twists)}."
