"""Checks on X and y. Some messages hold phrases that scikit-learn's conformance suite looks for."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from sparseref.arrays import Labels, Matrix
from sparseref.estimators.conventions import sklearn_exception
from sparseref.estimators.doubts import warn

LARGEST = 1e100  # squares of larger numbers, summed and multiplied, overflow


def column_names(X: Any) -> NDArray[Any] | None:
    """A data frame's column names, as text. The default names 0, 1, 2, ... are an array's, and count as none."""
    names = list(getattr(X, "columns", []))
    return None if names == list(range(len(names))) else np.array([str(name) for name in names], dtype=object)


def place(values: Any, index: Any) -> str:
    """Where an entry is, by position and in words."""
    index, names = [int(i) for i in index] or [0], column_names(values)
    if len(index) != 2:
        return f"index {index} (row {index[0]})"
    return f"index {index} (row {index[0]}, column {index[1] if names is None else repr(names[index[1]])})"


def is_missing(value: Any) -> bool:
    """None, NaN and NaT, and pandas's NA, which is neither equal nor unequal to itself."""
    unequal = value != value
    return value is None or unequal is True or unequal is np.True_ or type(value).__name__ == "NAType"


def complete(name: str, values: Any) -> NDArray[Any]:
    """The values as an array of any type, or an error that names the first missing one."""
    if issparse(values):
        raise TypeError(f"{name} is sparse, and dense data is required: pass {name}.toarray()")
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries, first at {place(values, np.argwhere(values.mask)[0])}")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: {error}") from None
    entries = np.asarray(values, dtype=object) if array.dtype.kind in "OUST" else array  # numpy turns NaN into "nan"
    missing = np.vectorize(is_missing, [bool])(entries) if entries.dtype == object else entries != entries
    if missing.any():
        index = np.argwhere(missing)[0]
        value = entries[tuple(index)]
        shown = "NaN" if isinstance(value, Real) and not isinstance(value, np.timedelta64) else value
        raise ValueError(f"{name} contains {shown}, first at {place(values, index)}: fill in or drop missing values")
    return array


def as_floats(name: str, values: Any) -> Matrix:
    """Finite float64 numbers, in the shape given. The result may share memory with the input: never write to it."""
    given = complete(name, values)
    if np.iscomplexobj(given):
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    try:
        array = np.asarray(given, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError):
        array = one_by_one(name, values, given)
    if array.size and max(-array.min(), array.max()) > LARGEST:
        index = np.argwhere(np.abs(array) > LARGEST)[0]
        cause = "infinity" if np.isinf(array[tuple(index)]) else f"a number beyond ±{LARGEST:g}"
        raise ValueError(f"{name} contains {cause}, first at {place(values, index)}")
    return array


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


def as_samples(X: Any) -> Matrix:
    """X as a float64 matrix with a row for each sample."""
    array = as_floats("X", X)
    if array.ndim != 2:
        raise ValueError(
            f"X must be 2-D, with a row for each sample, but has shape {array.shape}. "
            "Reshape your data, for example with X.reshape(n_samples, -1)."
        )
    for size, what in zip(array.shape, ["sample", "feature"], strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {what}(s) (shape={array.shape}) while a minimum of 1 is required.")
    return array


def as_targets(y: Any, n_samples: int) -> NDArray[Any]:
    """y as an array of any type, with an entry or a row for each sample."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None")
    array = complete("y", y)
    if array.ndim not in (1, 2) or len(array) != n_samples:
        raise ValueError(f"y must have an entry for each of the {n_samples} rows of X, but has shape {array.shape}")
    return array


def label_types(labels: Any) -> set[str]:
    entries = np.asarray(labels, dtype=object).ravel()
    return {"number" if isinstance(label, Real | np.bool_) else type(label).__name__.rstrip("_") for label in entries}


def as_labels(y: Any, n_samples: int, classes: NDArray[Any] | None = None) -> NDArray[Any]:
    """y as a vector of class labels, in the user's own type, which must be that of the `classes` if there are any."""
    array = as_targets(y, n_samples)
    if array.ndim == 2 and array.shape[1] != 1:
        raise ValueError(f"y must hold one label for each sample, but has shape {array.shape}")
    if array.ndim == 2:
        category = sklearn_exception("DataConversionWarning", UserWarning)
        warn("A column-vector y was passed when a 1d array was expected: using y.ravel()", category)
    types = label_types(y if array.dtype.kind in "OUS" else array[:1])  # numpy would turn [1, "a"] into text
    if len(types) > 1:
        raise ValueError(f"y mixes types: it holds {' and '.join(sorted(types))}")
    if array.dtype.kind in "fcO" and types <= {"number", "complex"} and (as_floats("y", array) % 1).any():
        raise ValueError("Unknown label type: y holds continuous values, and a classifier needs class labels")
    if classes is not None and (types ^ label_types(classes)) & {"str", "bytes"}:
        raise ValueError(f"y holds labels like {array.ravel()[:1].tolist()[0]!r}, but the model's classes are like "
                         f"{classes.tolist()[0]!r}: give them in the type that fit saw")
    return array.ravel()


def encode_labels(y: Any, n_samples: int) -> tuple[NDArray[Any], Labels]:
    """The sorted classes, and each sample's index among them."""
    classes, labels = np.unique(as_labels(y, n_samples), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}, and a classifier needs at least two")
    return classes, labels
