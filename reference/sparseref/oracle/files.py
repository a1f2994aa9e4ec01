"""Reads and writes the oracle's .npz, .npy and .mat files, as people really have them. Nothing is ever unpickled."""

import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import scipy.io
import scipy.sparse

from sparseref.oracle.contract import Values, real_array
from sparseref.plumbing.atomic import whole_file

Opener = Callable[[], AbstractContextManager[IO[Any]]]

SCHEMA = 1
WRITTEN = (".npz", ".mat")
READ = (*WRITTEN, ".npy", ".zip")
HEAD = 520  # the bytes that tell a file's format: MATLAB puts HDF5's signature after 512 of its own


def write(path: Path, values: Mapping[str, Any]) -> None:
    """Writes the file whole or not at all."""
    values = {"schema": SCHEMA, **values}
    with whole_file(path) as binary:
        file: Any = binary
        if path.suffix.lower() == ".mat":  # in MATLAB, arithmetic with an integer rounds its result
            doubles = {name: v if isinstance(v, str) else np.asarray(v, float) for name, v in values.items()}
            scipy.io.savemat(file, doubles, do_compression=True, oned_as="column")
        else:  # readers in other languages often ignore the flag for Fortran order
            arrays: Values = {name: np.asarray(value, order="C") for name, value in values.items()}
            np.savez_compressed(file, **arrays)


def find(root: Path, above: tuple[Path, ...] = ()) -> dict[str, Opener]:
    """The files at any depth of a folder or a zip archive, hidden ones aside, each with a function that opens it."""
    if not above and not root.exists():
        raise FileNotFoundError(f"{root} does not exist")
    found: dict[str, Opener] = {}
    if root.is_dir():
        if root.resolve() not in above:  # a link may lead back
            for path in sorted(root.iterdir()):  # which raises on a folder that we may not read; a glob would skip it
                found |= find(path, (*above, root.resolve()))
    elif root.suffix.lower() == ".zip" and zipfile.is_zipfile(root):
        with zipfile.ZipFile(root) as archive:
            found = {f"{root}/{member}": partial(open_member, root, member) for member in archive.namelist()}
    elif root.suffix.lower() == ".zip" and not above:
        raise ValueError(f"{root} is truncated or not a zip archive")
    elif root.is_file() or not root.exists():  # a broken link is reported, and a pipe would block
        found = {str(root): opener(root)}
    return {name: found[name] for name in found if not as_path(name).name.startswith(".")}


def as_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def holds_arrays(name: str, opener: Opener) -> bool:
    """By its name or its first bytes: Octave's `save case` adds no suffix. A file that we cannot open may hold some."""
    if as_path(name).suffix.lower() in READ:
        return True
    try:
        with opener() as stream:
            start = stream.read(HEAD)
    except (OSError, RuntimeError, zipfile.BadZipFile):  # the second is that of an encrypted member
        return True
    is_npz = start.startswith(b"PK") and b".npy" in start
    return is_npz or is_foreign(start) or start.startswith((np.lib.format.MAGIC_PREFIX, b"MATLAB 5.0"))


def is_foreign(start: bytes) -> bool:
    return start.startswith((b"# Created by Octave", b"Octave-1", b"MATLAB 7.3")) or b"\x89HDF\r\n" in start


def opener(path: Path) -> Opener:
    return partial(path.open, "rb")


@contextmanager
def open_member(path: Path, member: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
        yield stream


class Variables(Mapping[str, Any]):
    """The variables of some files. Each is read when asked for, so the others cost nothing and may be anything."""

    def __init__(self, found: Mapping[str, Opener]) -> None:
        self.found = found
        self.places: dict[str, str] = {}
        for name in found:
            for variable in read(name, found[name], wanted=()):
                if self.places.setdefault(variable, name) != name:
                    raise ValueError(f"the variable {variable} is in both {self.places[variable]} and {name}; keep one")

    @classmethod
    def at(cls, path: Path) -> "Variables":
        """Those of one file under any name, or of all the files of arrays in a folder or a zip archive."""
        found = find(path) or ({str(path): opener(path)} if path.is_file() else {})
        return cls({name: found[name] for name in found if name == str(path) or holds_arrays(name, found[name])})

    def __getitem__(self, variable: str) -> Any:
        name = self.places[variable]
        return read(name, self.found[name], [variable])[variable]

    def __contains__(self, variable: object) -> bool:
        return variable in self.places

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


def read(name: str, opener: Opener, wanted: Collection[str] | None = None) -> Values:
    """The variables in a file; those that are not `wanted` are None. A ValueError names the file and the cause."""
    try:
        with opener() as stream:
            values = parse(stream, as_path(name).stem, lambda key: wanted is None or key in wanted or key == "schema")
        schema = real_array("schema", values.pop("schema", SCHEMA)).item()
    except Exception as error:  # the parsers raise many kinds of error on a damaged file
        raise ValueError(f"cannot read {name}: {error}") from error
    if schema > SCHEMA:
        raise ValueError(f"{name} has schema {schema:g}, newer than this release's {SCHEMA}; upgrade sparseref")
    return values


def parse(stream: Any, stem: str, wanted: Callable[[str], bool]) -> Values:
    """A file that holds one array, as `numpy.save` and `scipy.sparse.save_npz` write it, gives it its own name."""
    start = stream.read(HEAD)
    stream.seek(0)
    if is_foreign(start):
        raise ValueError("it is in Octave's own format or in HDF5; write it with save('-v7', ...)")
    try:
        if start.startswith(np.lib.format.MAGIC_PREFIX):
            return {stem: parse_npy(stream) if wanted(stem) else None}
        if not start.startswith(b"PK"):
            return parse_mat(stream, wanted)
        with np.load(stream, allow_pickle=False) as archive:
            if not {"format", "shape", "data"} <= set(archive):
                return {name: archive[name] if wanted(name) else None for name in archive}
        stream.seek(0)
        return {stem: scipy.sparse.load_npz(stream) if wanted(stem) else None}
    except Exception as error:
        raise ValueError(f"it is truncated, or not an .npz, .npy or .mat file of plain arrays ({error})") from error


def parse_npy(stream: Any) -> Any:
    array = np.load(stream, allow_pickle=False)
    if stream.read(1):  # as when doubles follow a header that says '<f4'
        raise ValueError(f"more bytes follow than its header's {array.shape} of {array.dtype}")
    return array


def parse_mat(stream: Any, wanted: Callable[[str], bool]) -> Values:
    try:
        names = [name for name, *_ in scipy.io.whosmat(stream)]
    except TypeError:  # whosmat cannot list an object, such as a MATLAB string
        names = [name for name, _ in scipy.io.matlab.varmats_from_mat(stream)]
    stream.seek(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # scipy is changing its sparse type, and either will do
        variables = scipy.io.loadmat(stream, variable_names=list(filter(wanted, names)))
    for name in filter(wanted, names):
        if np.asarray(variables[name]).dtype.kind in "OV" and not scipy.sparse.issparse(variables[name]):
            raise ValueError(f"{name} is a cell, a struct or an object")
    return {name: variables.get(name) for name in names if name}


def reshaped(value: Any, shape: tuple[int, ...]) -> Any:
    """Restores the dimensions of length 1 that MATLAB adds or squeezes. Any other shape stays, to be judged."""
    fits = [size for size in np.shape(value) if size != 1] == [size for size in shape if size != 1]
    if not fits or np.shape(value) == shape:
        return value
    return np.reshape(real_array("a sparse vector", value) if scipy.sparse.issparse(value) else value, shape)
