"""Checks on X and y, beyond those of checks.py. Some messages hold phrases that scikit-learn's suite looks for."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparseref.estimators.conventions import sklearn_exception
from sparseref.plumbing.arrays import Labels, Matrix, Vector
from sparseref.plumbing.checks import as_floats, complete, is_arrow, warn
from sparseref.plumbing.memory import require_memory

POLARS_TIMES = ("Date", "Duration", "Time")
ARROW_TIMES = ("date32", "date64", "duration", "time32", "time64", "timestamp")
TIMES = POLARS_TIMES + ARROW_TIMES  # how the names of the types of dates and time spans begin


def as_numbers(name: str, values: Any) -> Matrix:
    """`as_floats` in one layout, so that every container gives the same bits."""
    for column_type in column_types(values):
        if column_type.startswith(TIMES):  # beside numbers, they could be handed over as counts of some unit
            raise ValueError(f"{name} holds dates or time spans, as {column_type}: convert them to numbers in one unit")
    if isinstance(values, np.ndarray):  # bytes in a mapped file, say, take eight times as much as floats
        require_memory(values.size, f"{name}, as float64,", "pass fewer rows at a time")
    return np.asarray(as_floats(name, values), order="C")


def column_types(table: Any) -> list[str]:
    """The names of the types of a table's columns, in the words of its own library."""
    if not hasattr(table, "columns"):
        return []
    types = table.schema.types if is_arrow(table) else getattr(table, "dtypes", [])
    return [str(column_type) for column_type in types]


def as_samples(X: Any) -> Matrix:
    """X as a float64 matrix with a row for each sample."""
    array = as_numbers("X", X)
    if array.ndim != 2:
        raise ValueError(
            f"X must be 2-D, with a row for each sample, but has shape {array.shape}. "
            "Reshape your data, for example with X.reshape(n_samples, -1)."
        )
    for size, what in zip(array.shape, ["sample", "feature"], strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {what}(s) (shape={array.shape}) while a minimum of 1 is required.")
    return array


def require_same_columns(names: NDArray[Any], fitted_names: NDArray[Any] | None, width: int) -> None:
    """A table's columns must be those of the fit, in order. If the fit saw no names, they were 0, 1, 2, ..."""
    expected = [str(j) for j in range(width)] if fitted_names is None else list(fitted_names)
    if list(names) == expected:
        return
    new = sorted(set(names) - set(expected))
    missing = sorted(set(expected) - set(names))
    if not new and not missing:
        raise ValueError("The columns of X are those seen in fit, but their order differs")
    if fitted_names is not None:
        raise ValueError(f"The columns of X are not those seen in fit: {new} are new, {missing} are missing")


def as_targets(y: Any, n_samples: int) -> NDArray[Any]:
    """y as an array of any type, with an entry or a row for each sample."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None")
    array = complete("y", y)
    if array.ndim not in (1, 2) or len(array) != n_samples or array.size == 0:
        raise ValueError(f"y must have an entry for each of the {n_samples} rows of X, but has shape {array.shape}")
    return array


def as_quantities(y: Any, n_samples: int) -> Matrix:
    """A regressor's y as columns, (q, n)."""
    as_targets(y, n_samples)
    return as_numbers("y", y).reshape(n_samples, -1).T


def as_weights(sample_weight: Any, n_samples: int) -> Vector:
    weights = np.ones(n_samples) if sample_weight is None else as_floats("sample_weight", sample_weight)
    if weights.shape != (n_samples,) or weights.min() < 0 or not weights.any():
        raise ValueError(f"sample_weight must be {n_samples} numbers, none negative and not all zero")
    return weights


def label_types(labels: Any) -> set[str]:
    """The names of the labels' types, where all real numbers count as one, and numpy's `str_` as `str`."""
    types = {type(label) for label in np.asarray(labels, dtype=object).flat}
    return {"number" if issubclass(each, Real | np.bool_) else each.__name__.rstrip("_") for each in types}


def as_labels(y: Any, n_samples: int, classes: NDArray[Any] | None = None) -> NDArray[Any]:
    """y as a vector of class labels, in the user's own type, which must be that of the `classes` if there are any."""
    array = as_targets(y, n_samples)
    if array.ndim == 2 and array.shape[1] != 1:
        raise ValueError(f"y must hold one label for each sample, but has shape {array.shape}")
    if array.ndim == 2:
        category = sklearn_exception("DataConversionWarning", UserWarning)
        warn("A column-vector y was passed when a 1d array was expected: using y.ravel()", category)
    if array.dtype == float and isinstance(y, list | tuple) and np.abs(array).max() >= 2**53:
        array = np.array(y, dtype=object)  # as floats, such integers would merge
    types = label_types(y if array.dtype.kind in "OUS" else array[:1])  # numpy would turn [1, "a"] into text
    if len(types) > 1:
        raise ValueError(f"y mixes types: it holds {' and '.join(sorted(types))}")
    if array.dtype.kind in "fcO" and types <= {"number", "complex"}:
        require_whole_numbers(array)
    labels = array.ravel()
    if classes is not None:
        differing_types = types ^ label_types(classes)
        if differing_types & {"str", "bytes"}:  # text equals nothing of another type, so every label would be wrong
            raise ValueError(f"y holds labels like {labels[:1].tolist()[0]!r}, but the model's classes are like "
                             f"{classes.tolist()[0]!r}: give them in the type that fit saw")
    return labels


def require_whole_numbers(labels: NDArray[Any]) -> None:
    floats = [0 if isinstance(label, Integral) else label for label in labels.flat]  # an integer may outgrow a float
    if (as_floats("y", floats) % 1).any():
        raise ValueError("Unknown label type: y holds continuous values, and a classifier needs class labels")


def encode_labels(y: Any, n_samples: int) -> tuple[NDArray[Any], Labels]:
    """The sorted classes, and each sample's index among them."""
    classes, labels = np.unique(as_labels(y, n_samples), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}, and a classifier needs at least two")
    if n_samples > 20 and len(classes) > round(n_samples / 2):  # scikit-learn's rule
        warn(f"y has {len(classes):,} classes in {n_samples:,} samples, so this looks like a regression problem")
    return classes, labels
