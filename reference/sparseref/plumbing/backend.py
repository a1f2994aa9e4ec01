"""What a backend is: a module or an object with some of the steps. reference/README.md says what each step does."""

import inspect
from collections.abc import Callable, Collection, Iterator
from copy import deepcopy
from difflib import get_close_matches
from functools import cache, partial
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np

from sparseref.plumbing.arrays import Matrix, dense
from sparseref.plumbing.checks import as_floats, warn

__all__: list[str] = []

Step: TypeAlias = Callable[..., Any]
Backend: TypeAlias = object
S = TypeVar("S", bound="Steps")


class Entry(NamedTuple):
    paper: str
    results: int
    judged: bool           # by the oracle
    variant: bool = False  # the loop calls it only when it is put in the place of another step


STEPS = {
    "omp":                 Entry("mrc", 1, judged=True, variant=True),
    "mrc_init":            Entry("mrc", 1, judged=True),
    "mrc_atoms":           Entry("mrc", 1, judged=False),
    "mrc_code":            Entry("mrc", 1, judged=True),
    "mrc_dictionary":      Entry("mrc", 1, judged=True),
    "mrc_transform":       Entry("mrc", 2, judged=True),
    "mrc_unused":          Entry("mrc", 1, judged=False),
    "mrc_coefficients":    Entry("mrc", 1, judged=False),
    "mrc_residuals":       Entry("mrc", 1, judged=True),
    "lcc_atoms":           Entry("lcc", 1, judged=False),
    "lcc_code":            Entry("lcc", 1, judged=True),
    "lcc_supervised_code": Entry("lcc", 1, judged=True),
    "lcc_basis":           Entry("lcc", 2, judged=True),
    "ridge":               Entry("lcc", 2, judged=True),
    "printed_init":        Entry("mrc", 1, judged=True, variant=True),
    "printed_transform":   Entry("mrc", 2, judged=True, variant=True),
    "unit_rows_transform": Entry("mrc", 2, judged=False, variant=True),
    "l1_code":             Entry("mrc", 1, judged=True, variant=True),
}
NAMED = {"fast": "sparseref.fast", "literal": "sparseref.steps"}


class Steps:
    """Some steps of one paper. It holds only those that it was given; any other reads as the literal one."""

    literal: ClassVar[dict[str, Step]] = {}

    def __init__(self, **steps: Step) -> None:
        for name, step in steps.items():
            if name not in self.literal:
                raise TypeError(f"there is no step {name!r}; the steps are {', '.join(self.literal)}")
            if not callable(step):
                raise TypeError(f"the step {name} must be a function, but is {step!r:.60}")
        vars(self).update(steps)

    @classmethod
    def of(cls: type[S], backend: Backend) -> S:
        """The steps of this paper that a backend has."""
        backend = named(backend)
        for name, meant in near_misses(backend):
            if meant in cls.literal:
                warn(f"the backend's {name} is not used, since it is no step. Did you mean to call it {meant}?")
        own = {name: step for name, step in given(backend).items() if name in cls.literal}
        if not own and type(backend) is not cls:
            raise no_steps(backend, cls.literal)
        return cls(**own)

    def _replace(self: S, **steps: Step) -> S:
        return type(self)(**vars(self) | steps)

    def __getattr__(self, name: str) -> Step:
        if name not in self.literal:
            raise AttributeError(f"there is no step {name!r}")
        return self.literal[name]

    def __repr__(self) -> str:
        return f"Steps({', '.join(f'{name}={step!r}' for name, step in vars(self).items())})"


def resolve(backend: Backend, fallback: S, variants: Collection[str] = ()) -> S:
    """The backend's steps, and the fallback's for the rest. `variants` names those that the caller is going to use."""
    own = vars(fallback.of(backend))
    used = [name for name in fallback.literal if not STEPS[name].variant or name in variants]
    if own and own.keys().isdisjoint(used):
        raise no_steps(backend, used)
    return fallback._replace(**{name: step if is_ours(step) else Adapted(name, step) for name, step in own.items()})


def named(backend: Backend) -> Backend:
    return import_module(NAMED[backend]) if isinstance(backend, str) and backend in NAMED else backend


def given(backend: Backend) -> dict[str, Step]:
    """The steps that a backend has, of either paper, as they are."""
    backend = named(backend)
    if isinstance(backend, Steps):
        return dict(vars(backend))
    return {name: getattr(backend, name) for name in STEPS if callable(getattr(backend, name, None))}


def near_misses(backend: Backend) -> Iterator[tuple[str, str]]:
    """Each function of a backend whose name is nearly that of a step which it lacks, with that step's name."""
    own = given(backend)
    for name in dir(backend):
        meant = None if name in STEPS or name.startswith("_") else nearest_step(name)
        if meant and meant not in own and callable(getattr(backend, name, None)):
            yield name, meant


@cache  # a backend is resolved at every prediction
def nearest_step(name: str) -> str | None:
    return next(iter(get_close_matches(name.lower(), STEPS, 1, 0.8)), None)


class NoSteps(TypeError, ValueError):
    """A backend has nothing that its door could use."""


def no_steps(backend: Backend, used: Collection[str]) -> NoSteps:
    return NoSteps(f"a backend must be 'fast', 'literal', or a module or object with at least one of the steps "
                   f"{', '.join(used)}, but is {backend!r:.80}")


def function_of(step: Step) -> Step:
    """A step without the arguments that were bound onto it."""
    return function_of(step.func) if isinstance(step, partial) else step


def is_ours(step: Step) -> bool:
    """Whether a step is a literal, a fast or an adapted one. Those take sparse codes, and change no argument."""
    function = function_of(step)
    # A user's decorator copies the name of the module, but not that of the namespace that the code runs in.
    home = getattr(function, "__globals__", {}).get("__name__", "")
    return isinstance(function, Adapted) or (home.startswith("sparseref.") and not home.startswith("sparseref.oracle"))


def takes(step: Step, argument: str) -> bool:
    """Whether a step has this optional argument, as far as its signature tells."""
    try:
        parameters = inspect.signature(step.step if isinstance(step, Adapted) else step).parameters
    except ValueError:  # compiled functions may have none
        return True
    return argument in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


class Adapted:
    """A user's step. It receives dense copies of the arrays, and may return anything that numpy or scipy can hold."""

    def __init__(self, name: str, step: Step) -> None:
        self.name, self.step = name, step

    def __call__(self, **arguments: Any) -> Any:
        result = self.step(**{key: dense_copy(value) for key, value in arguments.items()})
        if STEPS[self.name].results == 1:
            return self.received(result)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ValueError(f"the backend's {self.name} must return two results as a tuple, not {result!r:.60}")
        return tuple(map(self.received, result))

    def received(self, value: Any) -> Matrix:
        array = np.array(dense(value), order="K")  # a copy, since a port may use its buffer again
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"the backend's {self.name} returned NaN or infinity; oracle.watch(backend) can tell more")
        return as_floats(f"the result of the backend's {self.name}", array, largest=np.inf)


def dense_copy(value: Any) -> Any:
    return value if isinstance(value, np.random.Generator) else deepcopy(dense(value))
