"""What a port is, and how a module collects its own."""

from collections.abc import Callable
from typing import NamedTuple


class Port(NamedTuple):
    """`make()` gives the step function with no state behind it. A right port has no witness."""

    step: str
    make: Callable[[], Callable]
    witness: Callable[[Callable], float] | None


def register(ports, step, witness=None):
    """A decorator that enters a step function that keeps no state."""

    def enter(function):
        def make():
            return function

        make.__doc__ = function.__doc__
        ports[function.__name__] = Port(step, make, witness)
        return function

    return enter


def register_factory(ports, step, witness):
    """A decorator that enters a factory, whose step functions each have their own state."""

    def enter(factory):
        def make():
            function = factory()
            function.__doc__ = factory.__doc__
            return function

        make.__doc__ = factory.__doc__
        ports[factory.__name__] = Port(step, make, witness)
        return factory

    return enter
