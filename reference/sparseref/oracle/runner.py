"""`run`, which tries a backend on the cases of the suite."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from sparseref.memory import memory_limit
from sparseref.oracle.contract import absent_notes, steps_of
from sparseref.oracle.judge import Judge
from sparseref.oracle.suite import planned, vectors
from sparseref.oracle.suite.generated import TWISTS, Recipe, described
from sparseref.oracle.verdict import Condition, Report, Verdict

COPIES = 4  # of a case's arrays, between the oracle and the port
TRIALS, TRIAL_FLOATS = 60, 2e7  # the most calls, and numbers in them, that the search for a smaller failure spends


def run(
    backend: object, precision: str = "float64", tol: float | None = None, *, quick: bool = False,
    sizes: Mapping[str, int] | None = None, progress: Callable[[str], object] | None = None,
) -> Report:
    """Tries each step that `backend` has on the stored vectors, and then, unless `quick`, on generated cases.

    `sizes` adds a case at your own sizes, such as {"N": 70000}. `progress` is given a line before each generated case.
    """
    judge, steps = Judge.named(precision, tol), steps_of(backend)
    plan = planned(steps, sizes, quick)
    verdicts = [case.tried(backend, judge) for case in vectors(precision=precision) if case.step in steps]
    passed = []
    for number, recipe in enumerate(plan, start=1):
        if any(verdict.step == recipe.step and verdict.status == "wrong" for verdict in verdicts):
            continue
        if progress:
            progress(f"generated case {number} of {len(plan)}: {recipe.name}")
        verdicts.append(generated_verdict(backend, recipe, judge))
        if verdicts[-1].ok:
            passed.append(recipe)
    notes = [*coverage(passed), *absent_notes(backend)]
    if quick:
        notes.append("Quick: the stored vectors are small and contiguous, and miss the bugs of tiled or batched code.")
    return Report(tuple(verdicts), judge.precision.name, judge.precision.tol, tuple(notes))


def generated_verdict(backend: object, recipe: Recipe, judge: Judge) -> Verdict:
    needed = 8 * COPIES * recipe.floats()
    if needed > memory_limit():
        doubt = f"it needs {needed / 1e9:,.0f} GB of memory; check this step at smaller sizes"
        return replace(judge.refusal(recipe.step, Condition("the case", doubt=doubt)), case=recipe.name)
    quiet = replace(judge, explains=False)
    first = recipe.case().tried(backend, quiet)
    if first.status != "wrong":
        return first
    smallest = shrunk(recipe, lambda trial: trial.case().tried(backend, quiet).status == "wrong")
    verdict = smallest.case().tried(backend, judge)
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
