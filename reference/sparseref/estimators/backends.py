"""Turn an estimator's `backend` argument into the steps that a training loop calls."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from sparseref import fast, steps
from sparseref.arrays import dense
from sparseref.backend import Step

NAMED = {"fast": fast, "literal": steps}
PAIRS = ("mrc_transform", "printed_transform", "lcc_basis", "ridge")  # the steps with two results


def adapt(name: str, step: Step) -> Any:
    """Give a step dense arrays, and make dense float64 arrays of what it returns. The fast steps need neither."""
    if step is vars(fast).get(name):
        return step

    def received(value: Any) -> Any:
        array = np.asarray(dense(value), dtype=float)
        if not np.isfinite(array).all():
            raise ValueError(f"the backend's {name} returned NaN or infinity; oracle.watch(backend) can tell more")
        return array

    def adapted(**arguments: Any) -> Any:
        result = step(**{key: dense(value) for key, value in arguments.items()})
        return tuple(map(received, result)) if name in PAIRS else received(result)

    return adapted


def resolve(backend: Any, names: list[str]) -> SimpleNamespace:
    """The steps with these names. Those that a backend object lacks are fast ones, or literal if there are none."""
    source = NAMED.get(backend) if isinstance(backend, str) else backend
    own = {name: getattr(source, name) for name in names if callable(getattr(source, name, None))}
    if not own:
        raise ValueError(
            f"backend must be 'fast', 'literal', or an object with at least one of the steps that this estimator uses "
            f"({', '.join(names)}), but is {backend!r}"
        )
    ours = {name: getattr(fast, name, getattr(steps, name)) for name in names}
    return SimpleNamespace(**{name: adapt(name, step) for name, step in (ours | own).items()})


def is_literal(backend: Any) -> bool:
    return backend is steps or (isinstance(backend, str) and backend == "literal")
