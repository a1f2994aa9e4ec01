"""The stored vectors and the generated cases, and `run`, which tries a backend on them."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from sparseref.memory import memory_limit
from sparseref.oracle import files
from sparseref.oracle.case import Case
from sparseref.oracle.contract import STEPS, Values, absent_notes, read_inputs, steps_of
from sparseref.oracle.generated import TWISTS, Recipe, described, own_recipes, recipes
from sparseref.oracle.judge import Judge
from sparseref.oracle.verdict import Condition, Report, Verdict

RELEASED = Path(__file__).with_name("vectors.npz")
COPIES = 4  # of a case's arrays, between the oracle and the port
TRIALS, TRIAL_FLOATS = 60, 2e7  # the most calls, and numbers in them, that the search for a smaller failure spends


@cache
def released() -> Values:
    return files.read(str(RELEASED), partial(RELEASED.open, "rb"))


def known_steps(backend: object) -> list[str]:
    steps = list(STEPS) if backend is None else steps_of(backend)
    if not steps:  # an empty list would let a test suite pass
        raise ValueError(f"the backend {backend!r} has none of the steps {', '.join(STEPS)}")
    return steps


def vectors(backend: object = None, precision: str = "float64") -> list[Case]:
    """The stored vectors that `precision` can decide. Given a backend, only those for the steps it has."""
    double = Judge.named(precision, None).precision.name == "float64"
    steps, stored, found = known_steps(backend), released(), []
    for entry in json.loads(stored["manifest"].item()):
        step, name = entry["step"], entry["name"]
        if step in steps and (double or entry["float32"]):
            inputs = read_inputs(step, {key: stored[f"{name}.{key}"].copy() for key in STEPS[step][0]})
            outputs = {key: stored[f"{name}.output_{key}"].copy() for key in STEPS[step][1]}
            found.append(Case(step, inputs, outputs, name, entry["catches"], entry["float32"]))
    return found


def cases(backend: object = None, precision: str = "float64", sizes: Mapping[str, int] | None = None) -> list[Case]:
    """The stored vectors, then the generated cases, then one at your own `sizes`: all that `run` tries."""
    return vectors(backend, precision) + [recipe.case() for recipe in planned(known_steps(backend), sizes)]


def planned(steps: list[str], sizes: Mapping[str, int] | None, quick: bool = False) -> list[Recipe]:
    default = [] if quick else [recipe for step in steps for recipe in recipes(step)]
    return default + own_recipes(steps, sizes or {})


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
