"""Which promise each step of a backend is held to. What counts as a step is for plumbing/backend.py to say."""

from collections.abc import Iterator

from sparseref.plumbing.backend import Backend, Step, Steps, given, near_misses, our_name
from sparseref.plumbing.table import STEPS

JUDGED = [name for name, entry in STEPS.items() if entry.judged]
STAND_INS = {STEPS[name].replaces: name for name in JUDGED if STEPS[name].replaces}  # a place, and its judged variant


def promise(backend: Backend, place: str) -> str | None:
    """The step as which the function in this place is judged, or None if the oracle has no certificate for it.

    A function is held to the promise of its place. There are two exceptions, and both go by the function object, never
    by its name. Our own variants that have no certificate are not judged. And a `Steps` may put a judged variant in
    the place of the step that it replaces: ours, or one that it also holds under the variant's name.
    """
    steps = given(backend)
    function = steps[place]
    ours = our_name(function)
    if place not in JUDGED or (ours is not None and ours not in JUDGED):
        return None
    if isinstance(backend, Steps) and place in STAND_INS:
        variant = STAND_INS[place]
        if ours == variant or function is steps.get(variant):
            return variant
    return place


def judged_steps(backend: Backend) -> dict[str, Step]:
    """The backend's functions that the oracle can judge, by their promises."""
    functions = {}
    for place, function in given(backend).items():
        step = promise(backend, place)
        if step is not None:
            functions[step] = function
    return functions


def left_out(backend: Backend) -> Iterator[str]:
    """The steps that a backend lacks, those that are not judged, and functions that were probably meant as steps."""
    steps = given(backend)
    missing = [step for step in JUDGED if step not in steps and not STEPS[step].replaces]
    if missing:
        heading = "Not in the backend" if steps else "The backend has no known step"
        yield f"{heading}: {', '.join(missing)}."
    unjudged = [place for place in steps if promise(backend, place) is None]
    if unjudged:
        yield f"Not judged, since the oracle has no certificate for them: {', '.join(unjudged)}."
    for name, meant in near_misses(backend):
        yield f"{name} is not judged, since it is no step. Did you mean to call it {meant}?"
