"""Saved models: one .npz without pickle. reference/estimators.md describes the format, and what a file reveals."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, BinaryIO, TypeVar
from zipfile import ZipFile

import numpy as np

from sparseref.estimators.base import Estimator
from sparseref.estimators.conventions import constructor_arguments
from sparseref.plumbing.atomic import whole_file

FORMAT = "sparseref model"
VERSION = 3  # version 2 added arguments and fields, and 3 leaves some out, so older files open as they are
CODE = ("kernel", "backend", "loss")  # arguments that can hold code, which a file without pickle cannot
ESTIMATORS: dict[str, type["Storable"]] = {}  # the classes that a file can name

# A field's name in the file, and its shape in letters: "" for a number, and None for no array of numbers.
Fields = dict[str, str | None]
SHARED: Fields = {"n_features_in_": "", "n_iter_": "", "history_": None}
OPTIONAL: Fields = {
    "feature_names_in_": "f",
    "_sklearn_output_config": None,
    "_landmarks_": "L f",
    "_landmark_labels_": "L",
    "_diagonal_": "",
    "A_": "N d",  # of a linear MRC, in files before version 3
}
LABELS = ("classes_", "feature_names_in_")  # fields that need not hold numbers
NEVER_READ = ("_digests_", "_seen_")  # in files before version 3. Training rows can be recovered from the digests
FOREIGN = "is not a model saved by sparseref, or is damaged"

Stored = TypeVar("Stored", bound="Storable")


def loadable(cls: type[Stored]) -> type[Stored]:
    """Let files name this class. A user's subclass of it is saved under its name too."""
    ESTIMATORS[cls.__name__] = cls
    return cls


class Storable(Estimator):
    """An estimator that `load` can restore."""

    def _in_memory_only(self) -> set[str]:
        """What would reveal the training rows, and no prediction needs. No file or pickle gets it."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        left_out = self._in_memory_only().union(NEVER_READ)
        return {name: value for name, value in super().__getstate__().items() if name not in left_out}

    def __copy__(self: Stored) -> Stored:
        """A copy stays in memory, so it keeps what a pickle leaves out."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self: Stored, memo: dict[int, Any]) -> Stored:
        twin = object.__new__(type(self))
        vars(twin).update(deepcopy(super().__getstate__(), memo))
        return twin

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
        cls = next(cls for cls in ESTIMATORS.values() if isinstance(model, cls))
        params = {name: getattr(model, name) for name in constructor_arguments(cls)}
        needs = [name for name in CODE if name in params and not isinstance(params[name], str)]
        if not isinstance(params.get("random_state"), int | np.integer):
            params["random_state"] = None  # a generator has been used up, and no prediction depends on it
        optional = [name for name in OPTIONAL if hasattr(model, name) and name not in model._in_memory_only()]
        fields = [*SHARED, *model._fields(), *optional]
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

    def items() -> list[Any]:
        return [pack(item, f"{name}.{i}", arrays) for i, item in enumerate(value)]

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, range) or hasattr(value, "__array__"):
        value = np.asarray(value)
        if value.dtype.hasobject:
            return {"objects": items()}
        arrays[name] = value
        return {"array": name}
    if isinstance(value, list):
        return {"list": items()}
    if isinstance(value, tuple):
        return {"tuple": items()}
    if isinstance(value, dict):
        return {"dict": {key: pack(item, f"{name}.{key}", arrays) for key, item in value.items()}}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"cannot save {name} = {value!r} without pickle: use numbers or text, or pickle the model")


def unpack(value: Any, arrays: Any) -> Any:
    """The inverse of `pack`."""
    if not isinstance(value, dict):
        return value
    [(kind, content)] = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "bytes":
        return bytes.fromhex(content)
    if kind == "dict":
        return {key: unpack(item, arrays) for key, item in content.items()}
    items = [unpack(item, arrays) for item in content]
    containers = {"list": items, "tuple": tuple(items), "objects": np.fromiter(items, dtype=object)}
    return containers[kind]


def check_fields(model: Storable) -> None:
    """Raise ValueError unless the model's arrays fit together."""
    required = SHARED | model._fields()
    for name in required:
        if not hasattr(model, name):
            raise ValueError(f"it lacks {name}")
    model._check_arguments()
    sizes = {"f": model.n_features_in_, **model._sizes()}
    for name, letters in (OPTIONAL | required).items():
        if letters is None or not hasattr(model, name):
            continue
        value = np.asarray(getattr(model, name))
        if not has_shape(value, letters.split(), sizes):
            raise ValueError(f"{name} has shape {value.shape}, which does not fit the other arrays")
        if name in LABELS:
            continue
        if value.dtype.kind not in "iuf" or not np.isfinite(value).all():
            raise ValueError(f"{name} does not hold finite numbers")


def has_shape(value: Any, letters: list[str], sizes: dict[str, int]) -> bool:
    """Whether an array has the sizes that its letters stand for. A letter that is new to `sizes` takes this array's."""
    if value.ndim != len(letters):
        return False
    for letter, size in zip(letters, value.shape, strict=True):
        sizes.setdefault(letter, size)
    return bool(value.shape == tuple(sizes[letter] for letter in letters))


def load(path: str | os.PathLike[str], *, kernel: Any = None, backend: Any = None, loss: Any = None) -> Any:
    """The model that `save` wrote. One that had a callable kernel, a backend object or a Loss needs it again here."""
    offered = {"kernel": kernel, "backend": backend, "loss": loss}
    given = {name: value for name, value in offered.items() if value is not None}
    with open(path, "rb") as file:
        arrays, header = opened(file, path)
        with blaming(path):
            params = {name: unpack(value, arrays) for name, value in header["params"].items()}
            fields = {name: value for name, value in header["learned"].items() if name not in NEVER_READ}
            learned = {name: unpack(value, arrays) for name, value in fields.items()}
            needs = [name for name in CODE if name in header["needs"]]

    if any(name not in given for name in needs):
        call = ", ".join(f"{name}=..." for name in needs)
        raise ValueError(f"{path} cannot hold the model's own {' and '.join(needs)}: call load(path, {call})")
    needless = [name for name in given if name not in needs and name != "backend"]  # any model may change its backend
    if needless:
        raise ValueError(f"{needless[0]} cannot be given: {path} was not trained with a {needless[0]} of your own")

    fault = f"does not fit the {' and '.join(given)} given, or is damaged" if given else FOREIGN
    with blaming(path, fault):
        model = ESTIMATORS[header["estimator"]](**params | given)
        vars(model).update(learned)
        check_fields(model)
    model._fix_arguments()
    return model


def opened(file: BinaryIO, path: object) -> tuple[Any, dict[str, Any]]:
    """The entries of a sound file of ours, and its header."""
    with blaming(path, "is truncated, damaged or no .npz file"):
        arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
        damaged = ZipFile(file).testzip()  # numpy would trust an array's header before it has seen the checksum
        if damaged:
            raise ValueError(f"{damaged} fails its checksum")
    with blaming(path):
        header = json.loads(str(arrays["header"]))
        if header["format"] != FORMAT:
            raise KeyError("format")
        is_newer = header["version"] > VERSION
    if is_newer:
        raise ValueError(f"{path} has the newer format version {header['version']}: upgrade sparseref")
    return arrays, header


@contextmanager
def blaming(path: object, fault: str = FOREIGN) -> Iterator[None]:
    """The readers of zip, .npy and JSON raise errors of a dozen types. Make them one, which names the file."""
    try:
        yield
    except MemoryError as error:
        raise MemoryError(f"memory ran out while reading {path}: {error}") from None
    except Exception as error:
        raise ValueError(f"{path} {fault}: {error}") from None
