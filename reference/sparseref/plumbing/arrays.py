"""Names for the arrays in type annotations, and the rule that every step computes in float64."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator

__all__: list[str] = []

Matrix: TypeAlias = NDArray[np.float64]
Vector: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.intp]
Codes: TypeAlias = Matrix | csr_array     # the fast form keeps OMP's codes sparse
Gram: TypeAlias = Matrix | LinearOperator  # and needs a kernel matrix only as K @ M

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def dense(value: Any) -> Any:
    """Sparse codes and kernel operators as arrays; anything else as it is."""
    return value.toarray() if hasattr(value, "toarray") else value


def largest_entry(X: Matrix) -> float:
    """The largest absolute value, found without a copy of X."""
    return float(max(X.max(), -X.min()))


def first_masked(values: Any) -> tuple[int, ...] | None:
    """The index of the first masked entry, also in a list of masked rows. numpy would read the number beneath it."""
    if np.ma.is_masked(values):
        return tuple(map(int, np.argwhere(np.ma.getmaskarray(values))[0]))
    if not isinstance(values, list | tuple):
        return None
    types = set(map(type, values))  # passes over a row of plain numbers with no loop in Python
    if not any(issubclass(each, (list, tuple, np.ma.MaskedArray)) for each in types):
        return None
    for i, part in enumerate(values):
        index = first_masked(part)
        if index is not None:
            return (i, *index)
    return None


def in_float64(step: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a step receive its numbers as float64, since our thresholds suit no other type.

    Complex and masked ones are refused.
    """
    signature = inspect.signature(step)

    @functools.wraps(step)
    def converting(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        call = signature.bind(*args, **kwargs)
        for name, value in call.arguments.items():
            call.arguments[name] = converted(name, value, signature.parameters[name].annotation)
        return step(*call.args, **call.kwargs)

    return converting


def converted(name: str, value: Any, kind: Any) -> Any:
    """An argument as the `kind` that its annotation names."""
    masked = first_masked(value)
    if masked is not None:
        raise ValueError(f"{name} has masked entries, first at index {list(masked)}: fill them in or drop them")
    if kind == Labels:
        return np.asarray(value)
    if kind == float | None and value is not None:
        kind = float
    if kind not in (Matrix, Codes, Gram, float):
        return value
    if np.iscomplexobj(value):
        raise ValueError(f"{name} is complex, but both papers are about real numbers")
    if kind == Gram and isinstance(value, LinearOperator):
        return value
    if kind == Codes and hasattr(value, "tocsr"):
        return csr_array(value.astype(float, copy=False))
    if kind is float:
        return float(value)
    return np.asarray(dense(value), dtype=float)
