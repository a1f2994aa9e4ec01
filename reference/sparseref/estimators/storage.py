"""Saved models: one .npz without pickle. reference/README.md describes the format."""

import inspect
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import ZipFile

import numpy as np

from sparseref.estimators.base import Estimator
from sparseref.plumbing.atomic import whole_file

FORMAT, VERSION = "sparseref model", 2  # 2 adds arguments and fields, and opens 1 as it is
CODE = ("kernel", "backend", "loss")  # arguments that can hold code, which a file without pickle cannot
ESTIMATORS: dict[str, type["Storable"]] = {}

# A field's name in the file, and its shape in letters: "" for a number, and None for no array of numbers.
Fields = dict[str, str | None]
SHARED: Fields = {"n_features_in_": "", "n_iter_": "", "history_": None}
OPTIONAL: Fields = {
    "feature_names_in_": "f", "_sklearn_output_config": None,
    "_landmarks_": "L f", "_landmark_labels_": "L", "_diagonal_": "", "_digests_": None, "_seen_": "k f",
}
LABELS = ("classes_", "feature_names_in_")  # fields that need not hold numbers


class Storable(Estimator):
    """An estimator that `load` can restore."""

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("sparseref."):
            ESTIMATORS[cls.__name__] = cls

    def _fields(self) -> Fields:
        """What a model with these arguments has learned. The letter f is the number of features."""
        raise NotImplementedError

    def _check_arguments(self) -> None:
        raise NotImplementedError

    def _sizes(self) -> dict[str, int]:
        """The letters whose values the model's numbers imply. Raises ValueError if those contradict each other."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to exactly this path. The file appears whole or not at all."""
        model = self._as_fitted()
        cls = next(cls for cls in type(self).__mro__ if cls in ESTIMATORS.values())  # a user's subclass saves as ours
        params = {name: getattr(model, name) for name in inspect.signature(cls).parameters}
        needs = [name for name in CODE if not isinstance(params.get(name, ""), str)]
        if not isinstance(params.get("random_state"), int | np.integer):
            params["random_state"] = None  # a generator has been used up, and no prediction depends on it
        fields = [*SHARED, *model._fields(), *(name for name in OPTIONAL if hasattr(model, name))]
        arrays: dict[str, Any] = {}
        header = {
            "format": FORMAT,
            "version": VERSION,
            "estimator": cls.__name__,
            "needs": needs,
            "params": {name: pack(value, name, arrays) for name, value in params.items() if name not in needs},
            "learned": {name: pack(getattr(model, name), name, arrays) for name in fields},
        }
        with whole_file(path) as file:
            np.savez(file, header=json.dumps(header), **arrays)


def pack(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    """The value in JSON's types. Its arrays move to `arrays`, and leave their names behind."""
    if isinstance(value, range) or (hasattr(value, "__array__") and not isinstance(value, np.generic)):
        value = np.asarray(value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.ndarray | list | tuple):
        kind = "objects" if isinstance(value, np.ndarray) else "list" if isinstance(value, list) else "tuple"
        return {kind: [pack(item, f"{name}.{i}", arrays) for i, item in enumerate(value)]}
    if isinstance(value, dict):
        return {"dict": {key: pack(item, f"{name}.{key}", arrays) for key, item in value.items()}}
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"cannot save {name} = {value!r} without pickle: use numbers or text, or pickle the model")


def unpack(value: Any, arrays: Any) -> Any:
    """The inverse of `pack`."""
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "bytes":
        return bytes.fromhex(content)
    if kind == "dict":
        return {key: unpack(item, arrays) for key, item in content.items()}
    items = [unpack(item, arrays) for item in content]
    return {"list": items, "tuple": tuple(items), "objects": np.fromiter(items, dtype=object)}[kind]


def check_fields(model: Storable) -> None:
    """Raise ValueError unless the model's arrays fit together."""
    fields = SHARED | model._fields()
    for name in fields:
        if not hasattr(model, name):
            raise ValueError(f"it lacks {name}")
    model._check_arguments()
    sizes = {"f": model.n_features_in_, **model._sizes()}
    for name, letters in (fields | OPTIONAL).items():
        if letters is None or not hasattr(model, name):
            continue
        value = np.asarray(getattr(model, name))
        expected = tuple(sizes.setdefault(letter, n) for letter, n in zip(letters.split(), value.shape, strict=False))
        if value.ndim != len(letters.split()) or value.shape != expected:
            raise ValueError(f"{name} has shape {value.shape}, which does not fit the other arrays")
        if name not in LABELS and not (value.dtype.kind in "iuf" and np.isfinite(value).all()):
            raise ValueError(f"{name} does not hold finite numbers")


def load(path: str | os.PathLike[str], *, kernel: Any = None, backend: Any = None, loss: Any = None) -> Any:
    """The model that `save` wrote. One that had a callable kernel, a backend object or a Loss needs it again here."""
    given = {name: value for name, value in zip(CODE, (kernel, backend, loss), strict=True) if value is not None}
    with open(path, "rb") as file:
        with blaming(path, "is truncated, damaged or no .npz file"):
            arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
            if entry := ZipFile(file).testzip():  # numpy would trust an array's header before it has seen the checksum
                raise ValueError(f"{entry} fails its checksum")
        with blaming(path):
            header = json.loads(str(arrays["header"]))
            if header["format"] != FORMAT:
                raise KeyError("format")
            newer = header["version"] > VERSION
        if newer:
            raise ValueError(f"{path} has the newer format version {header['version']}: upgrade sparseref")
        with blaming(path):
            params, learned = (unpack({"dict": header[part]}, arrays) for part in ("params", "learned"))
            needs = [name for name in CODE if name in header["needs"]]
    if set(needs) - set(given):
        call = ", ".join(f"{name}=..." for name in needs)
        raise ValueError(f"{path} cannot hold the model's own {' and '.join(needs)}: call load(path, {call})")
    for name in given.keys() - {"backend", *needs}:
        raise ValueError(f"{name} cannot be given: {path} was not trained with a {name} of the user's own")
    with blaming(path, f"does not fit the {' and '.join(given)} given, or is damaged") if given else blaming(path):
        model = ESTIMATORS[header["estimator"]](**params | given)
        vars(model).update(learned)
        check_fields(model)
    model._fix_arguments()
    return model


@contextmanager
def blaming(path: object, fault: str = "is not a model saved by sparseref, or is damaged") -> Iterator[None]:
    """The readers of zip, .npy and JSON raise errors of a dozen types. Make them one, which names the file."""
    try:
        yield
    except MemoryError as error:
        raise MemoryError(f"memory ran out while reading {path}: {error}") from None
    except Exception as error:
        raise ValueError(f"{path} {fault}: {error}") from None
