"""What a backend is: a module or an object with some of the steps of table.py."""

import inspect
from collections.abc import Callable, Collection, Iterator
from copy import copy, deepcopy
from difflib import get_close_matches
from functools import cache, partial
from importlib import import_module
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np

from sparseref.plumbing.arrays import Matrix, dense
from sparseref.plumbing.checks import as_floats, warn
from sparseref.plumbing.table import STEPS

__all__: list[str] = []

Step: TypeAlias = Callable[..., Any]
Backend: TypeAlias = object
S = TypeVar("S", bound="Steps")

NAMED = {"fast": "sparseref.fast", "literal": "sparseref.steps"}
OUR_MODULES = [*NAMED.values(), "sparseref.mrc.variants", "sparseref.lcc.risk"]  # each lists its steps in __all__
NEARLY = 0.8  # the share of letters that a function's name must have in common with a step's, to count as a typo


class Steps:
    """Some steps of one paper. It holds only those that it was given; any other reads as the literal one."""

    literal: ClassVar[dict[str, Step]] = {}
    called: ClassVar[list[str]] = []  # by `fit` and `predict`; the other steps wait to be put in the place of these
    is_resolved = False               # whether `resolve` made it, so that its steps may be called as they are

    def __init__(self, **steps: Step) -> None:
        for name, step in steps.items():
            if name not in self.literal:
                raise TypeError(f"there is no step {name!r}; the steps are {', '.join(self.literal)}")
            if not callable(step):
                raise TypeError(f"the step {name} must be a function, but is {step!r:.60}")
        vars(self).update(steps)

    @property
    def own(self) -> dict[str, Step]:
        return {name: step for name, step in vars(self).items() if name in self.literal}

    @classmethod
    def of(cls: type[S], backend: Backend) -> S:
        """The steps of this paper that a backend has."""
        backend = named(backend)
        for name, meant in near_misses(backend):
            if meant in cls.literal:
                warn(f"the backend's {name} is not used, since it is no step. Did you mean to call it {meant}?")
        own = {name: step for name, step in given(backend).items() if name in cls.literal}
        if not own and type(backend) is not cls:
            raise NoSteps(f"a backend must be 'fast', 'literal', or a module or object with at least one of the steps "
                          f"{', '.join(cls.literal)}, but is {backend!r:.80}")
        return cls(**own)

    def _replace(self: S, **steps: Step) -> S:
        replaced = copy(self)
        vars(replaced).update(type(self)(**steps).own)
        return replaced

    def __getattr__(self, name: str) -> Step:
        if name not in self.literal:
            raise AttributeError(f"there is no step {name!r}")
        return self.literal[name]

    def __repr__(self) -> str:
        return f"Steps({', '.join(f'{name}={step!r}' for name, step in self.own.items())})"


class NoSteps(TypeError, ValueError):
    """A backend has no step that would be called."""


def resolve(backend: Backend, fallback: S, called: Collection[str] | None = None) -> S:
    """The backend's steps, ready to be called, and the fallback's for the rest.

    `called` names the steps that the fit and its predictions will call. A backend with none of them is an error.
    """
    if isinstance(backend, type(fallback)) and backend.is_resolved:
        return backend
    own = fallback.of(backend).own
    called = fallback.called if called is None else called
    if own and own.keys().isdisjoint(called):
        raise NoSteps(f"the backend's {' and '.join(own)} would never be called. A fit with these settings, and its "
                      f"predictions, call only the steps {', '.join(called)}, and our steps never call yours")
    steps = fallback._replace(**{name: step if is_ours(step) else Adapted(name, step) for name, step in own.items()})
    steps.is_resolved = True
    return steps


def named(backend: Backend) -> Backend:
    """The module that "fast" or "literal" stands for. Any other backend stays as it is."""
    if isinstance(backend, str) and backend in NAMED:
        return import_module(NAMED[backend])
    return backend


def given(backend: Backend) -> dict[str, Step]:
    """The steps that a backend has, of either paper, as they are."""
    backend = named(backend)
    if isinstance(backend, Steps):
        return backend.own
    return {name: getattr(backend, name) for name in STEPS if callable(getattr(backend, name, None))}


def near_misses(backend: Backend) -> Iterator[tuple[str, str]]:
    """Each function of a backend whose name is nearly that of a step which it lacks, with that step's name."""
    own = given(backend)
    for name in dir(backend):
        if name in STEPS or name.startswith("_"):
            continue
        meant = nearest_step(name)
        if meant and meant not in own and callable(getattr(backend, name, None)):
            yield name, meant


@cache  # a backend is resolved at every prediction
def nearest_step(name: str) -> str | None:
    matches = get_close_matches(name.lower(), STEPS, n=1, cutoff=NEARLY)
    return matches[0] if matches else None


def function_of(step: Step) -> Step:
    """A step without the arguments that were bound onto it."""
    return function_of(step.func) if type(step) is partial else step


def our_name(step: Step) -> str | None:
    """The name under which we export this very function object, or None if it is not one of our steps."""
    function = function_of(step)
    for module in map(import_module, OUR_MODULES):
        for name in module.__all__:
            if getattr(module, name) is function:
                return str(name)
    return None


def is_ours(step: Step) -> bool:
    """Our steps take sparse codes and change no argument, so they need no copies."""
    return our_name(step) is not None


def takes(step: Step, argument: str) -> bool:
    """Whether a step has this optional argument, as far as its signature tells."""
    function = step.step if isinstance(step, Adapted) else step
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # compiled functions may have none
        return True
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return argument in parameters or takes_any


class Adapted:
    """A user's step. It receives dense copies of the arrays, and may return anything that numpy or scipy can hold."""

    def __init__(self, name: str, step: Step) -> None:
        self.name = name
        self.step = step

    def __call__(self, **arguments: Any) -> Any:
        result = self.step(**{key: dense_copy(value) for key, value in arguments.items()})
        if len(STEPS[self.name].results) == 1:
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
