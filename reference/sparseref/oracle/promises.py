"""Which promise each step of a backend is held to. What counts as a step is for sparseref/backend.py to say."""

from collections.abc import Iterator

from sparseref.mrc import variants
from sparseref.plumbing.backend import STEPS, Backend, Step, Steps, function_of, given, near_misses

JUDGED = [name for name, entry in STEPS.items() if entry.judged]
STAND_INS = {"mrc_init": "printed_init", "mrc_transform": "printed_transform", "mrc_code": "l1_code"}
NEVER_JUDGED = {*variants.__all__, "loss_head"}.difference(JUDGED)


def promise(backend: Backend, place: str) -> str | None:
    """The step as which the function in this place is judged, or None if the oracle has no certificate for it.

    A `Steps` puts variants in the place of other steps on purpose. In a module, that is a known mistake.
    """
    steps = given(backend)
    name, variant = getattr(function_of(steps[place]), "__name__", ""), STAND_INS.get(place, "")
    if place not in JUDGED or name in NEVER_JUDGED:
        return None
    stands_in = isinstance(backend, Steps) and variant and (name == variant or steps[place] is steps.get(variant))
    return variant if stands_in else place


def judged_steps(backend: Backend) -> dict[str, Step]:
    """The backend's functions that the oracle can judge, by their promises."""
    return {step: function for place, function in given(backend).items() if (step := promise(backend, place))}


def left_out(backend: Backend) -> Iterator[str]:
    """The steps that a backend lacks, those that are not judged, and functions that were probably meant as steps."""
    steps = given(backend)
    missing = [step for step in JUDGED if step not in steps and step not in STAND_INS.values()]
    if missing:
        yield f"{'Not in the backend' if steps else 'The backend has no known step'}: {', '.join(missing)}."
    if passed := [place for place in steps if promise(backend, place) is None]:
        yield f"Not judged, since the oracle has no certificate for them: {', '.join(passed)}."
    for name, meant in near_misses(backend):
        yield f"{name} is not judged, since it is no step. Did you mean to call it {meant}?"
