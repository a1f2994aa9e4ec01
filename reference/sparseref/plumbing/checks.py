"""Checks on what comes in, for `mrc.fit`, `lcc.fit` and the estimators alike. Each error names the argument.

Some messages hold phrases that scikit-learn's conformance suite looks for.
"""

import sys
import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sparseref.plumbing.arrays import Labels, Matrix, dense, first_masked, largest_entry

__all__: list[str] = []

LARGEST = 1e100    # squares of larger numbers, summed and multiplied, overflow
SQUARABLE = 1e150  # `mrc.fit` and `lcc.fit` scale nothing, and take any number whose square is finite


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, and point at the user's line."""
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("sparseref."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


# Numbers and choices


def check_integer(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, but is {value!r}")
    return int(value)


def check_real(name: str, value: Any, positive: bool = False) -> float:
    """A finite number that is not negative, or on request positive."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    infinite = sys.float_info.max if isinstance(value, int) else np.inf  # Python's integers outgrow a float
    in_range = is_number and 0 <= value < infinite
    if not in_range or (positive and value == 0):
        limit = "above 0" if positive else "of at least 0"
        raise ValueError(f"{name} must be a finite number {limit}, but is {value!r}")
    return float(value)


def check_choice(name: str, value: Any, choices: list[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, but is {value!r}")
    return value


def number(value: Any) -> Any:
    """A number as files and other languages hold it: inside an array, or a whole one as a float."""
    if hasattr(value, "item") and np.size(value) == 1:
        value = value.item()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def check_callback(callback: Any) -> bool:
    """Refuse a callback that is no function, and say whether there is one."""
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function, but is {callback!r}")
    return callback is not None


def check_iterations(iterations: Any, can_stop: bool) -> int | None:
    """None is no limit, for a loop that its callback can stop."""
    if iterations is None and can_stop:
        return None
    return check_integer("iterations", number(iterations), least=0)


def says_stop(answer: Any) -> bool:
    """Only True stops a loop: a callback may well return a score."""
    return answer is True or answer is np.True_


def as_generator(random_state: Any, name: str = "random_state") -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} must be None, an integer of at least 0 or a numpy generator, but is {random_state!r}"
        ) from None


# Arrays


def is_arrow(table: Any) -> bool:
    """An Arrow table keeps its names in `column_names`, and has the data in `columns`."""
    return hasattr(type(table), "column_names")  # of the type, since pandas shows each column as an attribute


def column_names(X: Any) -> NDArray[Any] | None:
    """A table's column names, as text. The default names 0, 1, 2, ... are an array's, and count as none."""
    names = list(X.column_names if is_arrow(X) else getattr(X, "columns", []))
    if names == list(range(len(names))):
        return None
    return np.array([str(name) for name in names], dtype=object)


def place(values: Any, index: Any) -> str:
    """Where an entry is, by position and in words."""
    index = [int(i) for i in index] or [0]
    if len(index) != 2:
        return f"index {index} (row {index[0]})"
    row, column = index
    names = column_names(values)
    shown = column if names is None else repr(names[column])
    return f"index {index} (row {row}, column {shown})"


def is_missing(value: Any) -> bool:
    """None, NaN and NaT, and pandas's NA, which is neither equal nor unequal to itself."""
    unequal = value != value
    return value is None or unequal is True or unequal is np.True_ or type(value).__name__ == "NAType"


def complete(name: str, values: Any) -> NDArray[Any]:
    """The values as an array of any type, or an error that names the first missing one."""
    if issparse(values):
        raise TypeError(f"{name} is sparse, and dense data is required: pass {name}.toarray()")
    masked = first_masked(values)
    if masked is not None:
        raise ValueError(f"{name} has masked entries, first at {place(values, masked)}: fill them in or drop them")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: {error}") from None
    if array.dtype.kind in "OUST":
        entries = np.asarray(values, dtype=object)  # among text, numpy has turned NaN into "nan"
        missing = np.vectorize(is_missing, [bool])(entries)
    else:
        entries = array
        missing = entries != entries
    if missing.any():
        index = np.argwhere(missing)[0]
        value = entries[tuple(index)]
        is_nan = isinstance(value, Real) and not isinstance(value, np.timedelta64)
        shown = "NaN" if is_nan else value
        raise ValueError(f"{name} contains {shown}, first at {place(values, index)}: fill in or drop missing values")
    return array


def as_floats(name: str, values: Any, largest: float = LARGEST) -> Matrix:
    """Finite float64 numbers, in the shape given. The result may share memory with the input: never write to it."""
    given = complete(name, values)
    if np.iscomplexobj(given):
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    if holds_times(given):
        raise ValueError(f"{name} holds dates or time spans, whose numbers depend on a unit: "
                         "convert them first, as in spans / np.timedelta64(1, 's')")
    try:
        array = np.asarray(given, dtype=float)
    except (TypeError, ValueError, OverflowError):
        array = one_by_one(name, values, given)
    if array.size and not largest_entry(array) <= largest:  # true of NaN too
        complete(name, array)  # the text "nan" has only now become one
        index = np.argwhere(np.abs(array) > largest)[0]
        cause = "infinity" if np.isinf(array[tuple(index)]) else f"a number beyond ±{largest:g}"
        raise ValueError(f"{name} contains {cause}, first at {place(values, index)}")
    return array


def holds_times(array: NDArray[Any]) -> bool:
    if array.dtype == object:
        return any(isinstance(entry, np.timedelta64 | np.datetime64) for entry in array.flat)
    return array.dtype.kind in "mM"


def one_by_one(name: str, values: Any, given: NDArray[Any]) -> Matrix:
    """Convert slowly, so as to name the entry that is no number."""
    array = np.empty(given.shape)
    for index, value in np.ndenumerate(given.astype(object)):
        try:
            array[index] = float(value)
        except (TypeError, ValueError, OverflowError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{name} must be an array of real numbers, but has {value!r:.40} at {place(values, index)}. "
                       f"Encode text and dates as numbers first ({error})") from None
    return array


def as_array(name: str, values: Any, largest: float = SQUARABLE) -> Matrix:
    """`as_floats` for `mrc.fit` and `lcc.fit`, which also take sparse matrices."""
    return as_floats(name, dense(values), largest)


def as_matrix(name: str, values: Any, shape: str, largest: float = SQUARABLE) -> Matrix:
    """`shape` says in words what the two dimensions are."""
    array = as_array(name, values, largest)
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"{name} must be a matrix {shape}, but has shape {array.shape}")
    return array


def as_columns(name: str, values: Any, rows: int, meaning: str, largest: float = SQUARABLE) -> Matrix:
    """New samples as columns of this length. A vector of that length is one sample."""
    array = as_array(name, values, largest)
    if array.ndim == 1 and rows in (1, len(array)):
        array = array.reshape(rows, -1)
    if array.ndim != 2 or len(array) != rows:
        raise ValueError(f"{name} must have {rows} rows, {meaning}, but has shape {array.shape}: samples are columns")
    return array


def as_classes(name: str, values: Any, count: int, of: str) -> Labels:
    """A vector of `count` whole numbers, none negative."""
    advice = f"{name} must be 0, 1, ..., as np.unique(y, return_inverse=True) gives"
    if complete(name, values).dtype.kind in "SUT":
        raise ValueError(f"{advice}, but holds text")
    array = as_floats(name, values)
    is_vector = max(array.shape, default=1) == array.size  # a row or a column will do
    if array.size != count or not is_vector:
        raise ValueError(f"there are {count} {of}, but {name} has shape {array.shape}")
    wrong = (array < 0) | (array % 1 != 0) | (array > 2**31)
    if wrong.any():
        raise ValueError(f"{advice}, but holds {array[wrong][0]:g}")
    return array.ravel().astype(np.intp)


def refuse_tiny(name: str, array: Matrix, least: float) -> None:
    size = largest_entry(array)
    if 0 < size < least:
        raise ValueError(f"{name} has no entry beyond ±{size:.0e}, so products of its entries vanish: scale it up")
