"""Finds, reads and writes the oracle's files, in folders and zip archives as people really have them."""

import os
import weakref
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import scipy.sparse

from sparseref.oracle import formats
from sparseref.oracle.contract import STEPS, Values, real_array
from sparseref.oracle.formats import listed
from sparseref.oracle.verdict import cause
from sparseref.plumbing.atomic import whole_file

Opener = Callable[[], IO[Any]]
Archives = Callable[[Path], zipfile.ZipFile]
Found = dict[str, Opener]  # for the path of each file, the function that opens it

SCHEMA = 1  # the version of our formats
SUFFIXES = (".npz", ".mat", ".npy", ".zip")


def write(path: Path, values: Mapping[str, Any]) -> None:
    """Writes the file whole or not at all: as .mat if its name ends so, and otherwise as .npz."""
    writer = formats.write_mat if path.suffix.lower() == ".mat" else formats.write_npz
    with whole_file(path) as stream:
        writer(stream, {"schema": SCHEMA, **values})


def write_folder(folder: Path, values: Mapping[str, Any]) -> None:
    """Writes an .npy file for each variable but those of text, which the readers of most languages reject.

    A single number becomes a vector of length 1, since some of them reject an array without dimensions too.
    """
    folder.mkdir(exist_ok=True)
    for name, value in {"schema": SCHEMA, **values}.items():
        if not isinstance(value, str):
            with whole_file(folder / f"{name}.npy") as stream:
                formats.write_npy(stream, np.atleast_1d(value))


def words_of_folder(name: str) -> dict[str, str]:
    """The text that `write_folder` left out. The folder is named after its case, and a case after its step."""
    for step in STEPS:
        if name.lower().startswith(f"{step}_"):
            return {"step": step, "name": name.lower()}
    return {}


def find(root: Path) -> Found:
    """The files at any depth of a folder or a zip archive. Hidden files and hidden folders inside it are skipped."""
    if not root.exists():
        raise FileNotFoundError(f"{root} does not exist")
    if root.suffix.lower() == ".zip" and root.is_file() and not zipfile.is_zipfile(root):
        raise ValueError(f"{root} is damaged or truncated, or not a zip archive")
    archives = lru_cache(maxsize=1)(zipfile.ZipFile)  # the last stays open: to open one is to read its whole index
    return dict(walk(root, archives, above=()))


def walk(path: Path, archives: Archives, above: tuple[Path, ...]) -> Iterator[tuple[str, Opener]]:
    """`above` holds the folders that led here, since a link may lead back to one of them."""
    if path.is_dir():
        if path.resolve() not in above:
            for inner in sorted(path.iterdir()):  # which raises on a folder that we may not read; a glob would skip it
                if not is_hidden(inner.name):
                    yield from walk(inner, archives, (*above, path.resolve()))
    elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        yield from members(path, archives)
    elif path.is_file() or not path.exists():  # a broken link is reported, and a pipe would block
        yield str(path), partial(path.open, "rb")


def members(path: Path, archives: Archives) -> Iterator[tuple[str, Opener]]:
    def open_member(member: zipfile.ZipInfo) -> IO[bytes]:
        return archives(path).open(member)

    try:
        archive = archives(path)
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is damaged or truncated ({error})") from error
    for member in archive.infolist():
        if not member.is_dir() and not any(map(is_hidden, as_path(member.filename).parts)):
            yield f"{path}/{member.filename}", partial(open_member, member)


def is_hidden(name: str) -> bool:
    return name.startswith(".") and name != ".."


def as_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def holds_arrays(name: str, opener: Opener) -> bool:
    """By its name or its first bytes: Octave's `save case` adds no suffix. A file that we cannot open may hold some."""
    if as_path(name).suffix.lower() in SUFFIXES:
        return True
    try:
        with opener() as stream:
            return formats.begins_as_arrays(stream.read(formats.HEAD))
    except Exception:  # a damaged or encrypted member of an archive raises one of many kinds
        return True


def without_arrays(root: Path, found: Found) -> str:
    """Says what a folder or an archive holds, if none of its files is a file of arrays."""
    if not found:
        return f"{root} is empty, or holds only hidden files and folders"
    return f"{root} holds no .npy, .npz or .mat file, but {listed(as_path(name).name for name in found)}"


class File:
    """One open file of arrays. A ValueError names the file, and says what it holds or that it is damaged."""

    def __init__(self, name: str, opener: Opener) -> None:
        self.name = name
        with self.errors_explained():
            stream = opener()
            weakref.finalize(self, stream.close)
            self.readers = formats.readers(stream, as_path(name).stem)
            read_schema = self.readers.pop("schema", lambda: SCHEMA)
            schema = real_array("schema", read_schema()).item()
        if schema > SCHEMA:
            raise ValueError(f"{name} has schema {schema:g}, newer than this release's {SCHEMA}; upgrade sparseref")

    def read(self, variable: str) -> Any:
        with self.errors_explained():
            return self.readers[variable]()

    @contextmanager
    def errors_explained(self) -> Iterator[None]:
        try:
            yield
        except (formats.OtherContent, FileNotFoundError, PermissionError) as error:
            raise ValueError(f"cannot read {self.name}: {error}") from error
        except Exception as error:  # the parsers raise many kinds of error on a damaged file
            raise ValueError(f"cannot read {self.name}: it is damaged or truncated ({cause(error)})") from error


def read(name: str, opener: Opener) -> Values:
    """All the variables of one file."""
    file = File(name, opener)
    return {variable: file.read(variable) for variable in file.readers}


class Variables(Mapping[str, Any]):
    """The variables of some files. Each is read when asked for, so the others may be anything."""

    def __init__(self, found: Found) -> None:
        self.found = found
        self.last: File | None = None  # one file stays open, so that its index is not read for each variable
        self.places: dict[str, str] = {}
        self.words: dict[str, str] = {}
        for name in found:
            for variable in self.file(name).readers:
                if self.places.setdefault(variable, name) != name:
                    raise ValueError(f"the variable {variable} is in both {self.places[variable]} and {name}; keep one")
            if as_path(name).name == "schema.npy":
                self.words = words_of_folder(Path(os.path.abspath(as_path(name))).parent.stem)

    @classmethod
    def at(cls, path: Path) -> "Variables":
        """Those of one file under any name, or of all the files of arrays in a folder or a zip archive."""
        found = find(path)
        arrays = {name: opener for name, opener in found.items() if name == str(path) or holds_arrays(name, opener)}
        if not arrays:
            raise ValueError(without_arrays(path, found))
        return cls(arrays)

    def file(self, name: str) -> File:
        if self.last is None or self.last.name != name:
            self.last = File(name, self.found[name])
        return self.last

    def __getitem__(self, variable: str) -> Any:
        if variable not in self.places:
            return self.words[variable]
        return self.file(self.places[variable]).read(variable)

    def __contains__(self, variable: object) -> bool:
        return variable in self.places or variable in self.words

    def __iter__(self) -> Iterator[str]:
        return iter(self.places | self.words)

    def __len__(self) -> int:
        return len(self.places | self.words)


def contents(values: Mapping[str, Any]) -> str:
    """Names the variables, for a message. A lone one may be a struct or a dict that holds what we look for."""
    if len(values) == 1:
        (name,) = values
        return f"only {name}, of shape {np.shape(values[name])}"  # or reading it raises, and says what it is
    return listed(values) or "no variable"


def reshaped(value: Any, shape: tuple[int, ...]) -> Any:
    """Restores the dimensions of length 1 that MATLAB adds or squeezes. Any other shape stays, to be judged."""
    fits = [size for size in np.shape(value) if size != 1] == [size for size in shape if size != 1]
    if not fits or np.shape(value) == shape:
        return value
    if scipy.sparse.issparse(value):
        value = real_array("a sparse vector", value)
    return np.reshape(value, shape)
