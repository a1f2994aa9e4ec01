"""The arguments and results of the steps, and their conversion to arrays that the certificates can trust."""

import inspect
import math
from collections.abc import Container, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator

from sparseref.plumbing import table
from sparseref.plumbing.arrays import Matrix

Values = dict[str, Any]

# The arguments and the results of each step that has a certificate.
STEPS = {name: (entry.arguments, entry.results) for name, entry in table.STEPS.items() if entry.judged}
WITH_ALPHA = ("mrc_code", "mrc_dictionary", "l1_code")  # they may also be given the scalar `alpha`
INTEGERS = ("T0", "d", "labels", "atom_labels")
LARGEST_INTEGER = 2**31 - 1  # a larger T0 means no more, and would not fit into a port's int


def arguments_of(step: str, given: Container[str]) -> dict[str, str]:
    """The step's arguments with their shapes, and `alpha` too if the step has it and it is among the names given."""
    arguments = dict(STEPS[step][0])
    if step in WITH_ALPHA and "alpha" in given:
        arguments["alpha"] = ""
    return arguments


def takes_alpha(step: str, function: Any) -> bool:
    """Does its signature name `alpha`? A wrapper's **keywords say nothing of the function inside."""
    try:
        return step in WITH_ALPHA and "alpha" in inspect.signature(function).parameters
    except (TypeError, ValueError):  # compiled functions often have no signature
        return False


def letters_of(step: str) -> list[str]:
    """The sizes that a call has."""
    arguments, results = STEPS[step]
    letters = list(dict.fromkeys("".join([*arguments.values(), *results.values()])))
    if "atom_labels" in arguments and "C" not in letters:
        letters.append("C")
    if "T0" in arguments and "lam" not in arguments:  # l1 codes are given T0, but lam decides their length
        letters.append("T0")
    return letters


def sample_count(step: str, inputs: Values) -> int:
    sizes = dimensions(step, inputs)
    return sizes.get("N", sizes.get("n", 0))


def real_array(name: str, value: Any) -> Matrix:
    try:
        if scipy.sparse.issparse(value):
            sparse: Any = deepcopy(value)
            if hasattr(sparse, "check_format"):  # toarray would follow a one-based index out of bounds
                sparse.check_format(full_check=True)
            value = sparse.toarray()
        elif isinstance(value, LinearOperator):
            value = value @ np.eye(value.shape[1])
        array = np.asarray(value)
        if array.dtype.kind in "SU" or value is None:
            raise TypeError(f"it is {value!r:.40}")
        if np.iscomplexobj(array) and array.imag.any():
            raise TypeError("it is complex")
        return np.asarray(array.real, dtype=float)
    except MemoryError:
        raise
    except Exception as error:  # a device array may raise anything
        raise ValueError(f"{name} is not an array of real numbers: {error}") from error


def require_finite(name: str, array: Matrix) -> None:
    if not np.isfinite(array).all():
        first = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name} holds NaN or infinity" + (f", first at index {first}" if first else ""))


def read_inputs(step: str, inputs: Mapping[str, Any]) -> Values:
    """The arguments as float64 arrays, integer labels and Python numbers. A ValueError if they break the contract."""
    if step not in STEPS:
        raise ValueError(f"unknown step {step!r}; the steps are {', '.join(STEPS)}")
    if not isinstance(inputs, Mapping):
        keys = list(STEPS[step][0])
        raise ValueError(f"the inputs of {step} are a dict with the keys {keys}; got {type(inputs).__name__}")
    given = [name for name in inputs if name != "alpha" or inputs[name] is not None]
    arguments = arguments_of(step, given)
    if set(given) != set(arguments):
        raise ValueError(f"the inputs of {step} are a dict with the keys {list(arguments)}; got {given}")

    values: Values = {}
    sizes: dict[str, int] = {}
    for name, letters in arguments.items():
        array = real_array(name, inputs[name])
        require_finite(name, array)
        if not has_shape(array, letters, sizes):
            wanted = ", ".join(f"{letter}={sizes[letter]}" if letter in sizes else letter for letter in letters)
            raise ValueError(f"{name} has shape {array.shape}, where {step} takes ({wanted}); samples are columns")
        values[name] = typed(name, array)
    if "labels" in values and values["labels"].max(initial=0) > values["atom_labels"].max(initial=0):
        raise ValueError("labels must lie in 0..C-1, where C = max(atom_labels) + 1; are they one-based?")
    return values


def has_shape(array: Matrix, letters: str, sizes: dict[str, int]) -> bool:
    """Whether the array agrees with the sizes that are known so far. Those of its new letters are added to them."""
    if array.ndim != len(letters):
        return False
    for letter, size in zip(letters, array.shape, strict=True):
        sizes.setdefault(letter, size)
    return array.shape == tuple(sizes[letter] for letter in letters)


def typed(name: str, array: Matrix) -> Any:
    """Labels and counts become integers, and a scalar becomes a Python number."""
    is_scalar = array.ndim == 0
    if (name in INTEGERS or is_scalar) and (array < 0).any():
        raise ValueError(f"{name} must not be negative")
    if name not in INTEGERS:
        return array.item() if is_scalar else array
    if (array % 1).any():
        raise ValueError(f"{name} must hold whole numbers")
    integers = np.minimum(array, LARGEST_INTEGER).astype(np.intp)
    return integers.item() if is_scalar else integers


def row_major(inputs: Values) -> Values:
    """So that a case gives a port the same arrays however it was drawn or stored, and a saved failure fails again."""
    return {name: np.ascontiguousarray(value) if np.ndim(value) else value for name, value in inputs.items()}


def dimensions(step: str, inputs: Values) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for name, letters in STEPS[step][0].items():
        sizes.update(zip(letters, np.shape(inputs[name]), strict=True))
    if "d" in inputs:
        sizes["d"] = inputs["d"]
    if "atom_labels" in inputs:
        sizes["C"] = int(inputs["atom_labels"].max(initial=0)) + 1
    return sizes


def result_shapes(step: str, inputs: Values) -> dict[str, tuple[int, ...]]:
    sizes = dimensions(step, inputs)
    return {name: tuple(sizes[letter] for letter in letters) for name, letters in STEPS[step][1].items()}


def read_outputs(step: str, returned: Any, inputs: Values | None = None) -> Values:
    """What a step returned, or a dict of the same, as named float64 arrays.

    Shapes are not checked yet, except that `inputs` keep a sparse result from being made dense at too large a size.
    """
    names = list(STEPS[step][1])
    if isinstance(returned, Mapping) and not scipy.sparse.issparse(returned):
        parts = [returned[name] for name in names if name in returned]
    elif len(names) > 1 and isinstance(returned, tuple | list):
        parts = list(returned)
    else:
        parts = [returned]
    if len(parts) != len(names):
        raise ValueError(f"{step} must return {' and '.join(names)}; got {len(parts)} of {len(names)} results")
    for name, part in zip(names, parts, strict=True):
        declared = getattr(part, "shape", ())
        if inputs is not None and (scipy.sparse.issparse(part) or isinstance(part, LinearOperator)):
            shape = result_shapes(step, inputs)[name]
            if math.prod(declared) > math.prod(shape):  # it may be far more entries than memory holds
                raise ValueError(f"{name} has shape {declared}, and must have shape {shape}")
    return {name: real_array(name, part) for name, part in zip(names, parts, strict=True)}


def require_shapes(step: str, inputs: Values, outputs: Values) -> None:
    for name, shape in result_shapes(step, inputs).items():
        if outputs[name].shape != shape:
            raise ValueError(f"{name} has shape {outputs[name].shape}, and must have shape {shape}")
        require_finite(name, outputs[name])


def alpha_of(inputs: Values) -> float:
    """The given α, or Proposition 2's C / (C - 1). With one class there is no wrong class for it to weigh."""
    C = int(inputs["atom_labels"].max()) + 1
    return float(inputs.get("alpha", C / max(C - 1, 1)))
