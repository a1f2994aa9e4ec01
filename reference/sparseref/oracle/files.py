"""Reads and writes the oracle's .npz and .mat files, as people really have them. Nothing is ever unpickled."""

import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import scipy.io

from sparseref.atomic import whole_file
from sparseref.oracle.contract import Values, real_array

Opener = Callable[[], AbstractContextManager[IO[Any]]]

SCHEMA = 1
FORMATS = (".npz", ".mat")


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


def find(root: Path) -> dict[str, Opener]:
    """The .npz and .mat files at any depth of a folder or a zip archive, each with a function that opens it."""
    if not root.exists():
        raise FileNotFoundError(f"{root} does not exist")
    found: dict[str, Opener] = {}
    for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
        if is_wanted(path.name, FORMATS) and path.is_file():
            found[str(path)] = opener(path)
        elif is_wanted(path.name, (".zip",)) and path.is_file():
            try:
                with zipfile.ZipFile(path) as archive:
                    members = [member for member in archive.namelist() if is_wanted(member, FORMATS)]
            except zipfile.BadZipFile as error:
                if path == root:
                    raise ValueError(f"{path} is truncated or not a zip archive") from error
                continue
            found |= {f"{path}/{member}": partial(open_member, path, member) for member in members}
    return found


def base_name(name: str) -> PurePosixPath:
    return PurePosixPath(PurePosixPath(name.replace("\\", "/")).name.lower())


def is_wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    return base_name(name).suffix in suffixes and not base_name(name).name.startswith(".")


def opener(path: Path) -> Opener:
    return partial(path.open, "rb")


@contextmanager
def open_member(path: Path, member: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
        yield stream


def read(name: str, opener: Opener, wanted: Collection[str] | None = None) -> Values:
    """The variables in a file; those that are not `wanted` are None. A ValueError names the file and the cause."""
    try:
        with opener() as stream:
            values = parse(stream, None if wanted is None else {"schema", *wanted})
        schema = real_array("schema", values.pop("schema", SCHEMA)).item()
    except Exception as error:  # the parsers raise many kinds of error on a damaged file
        raise ValueError(f"cannot read {name}: {error}") from error
    if schema > SCHEMA:
        raise ValueError(f"{name} has schema {schema:g}, newer than this release's {SCHEMA}; upgrade sparseref")
    return values


def parse(stream: Any, wanted: set[str] | None) -> Values:
    start = stream.read(520)
    stream.seek(0)
    if start.startswith((b"# Created by Octave", b"# name:", b"Octave-1", b"MATLAB 7.3")) or b"\x89HDF\r\n" in start:
        raise ValueError("it is in Octave's own format or in HDF5; write it with save('-v7', ...)")
    try:
        if start.startswith(b"PK"):
            with np.load(stream, allow_pickle=False) as archive:
                return {name: archive[name] if wanted is None or name in wanted else None for name in archive}
        names = [name for name, *_ in scipy.io.whosmat(stream)]
        stream.seek(0)
        variables = scipy.io.loadmat(stream, variable_names=[name for name in names if not wanted or name in wanted])
    except Exception as error:
        raise ValueError(f"it is truncated, or not an .npz or .mat file of plain arrays ({error})") from error
    return {name: variables.get(name) for name in names}


def reshaped(name: str, value: Any, shape: tuple[int, ...]) -> Any:
    """Restores the dimensions of length 1 that MATLAB adds or squeezes. Any other shape stays, to be judged."""
    try:
        array = real_array(name, value)
    except ValueError:
        return value
    fits = [size for size in array.shape if size != 1] == [size for size in shape if size != 1]
    return array.reshape(shape) if fits else array
