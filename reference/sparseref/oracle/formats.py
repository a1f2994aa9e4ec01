"""The bytes of one .npy, .npz or .mat file. Nothing is ever unpickled."""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import IO, Any

import numpy as np
import scipy.io
import scipy.sparse

Readers = dict[str, Callable[[], Any]]  # for each variable of a file, the function that reads it

HEAD = 520  # the bytes that tell a file's format: MATLAB puts HDF5's signature after 512 of its own
NPY = np.lib.format.MAGIC_PREFIX
ZIP = b"PK"
MAT_HEADER = 128  # the bytes before the first variable of a .mat file. The last two give the byte order.
MAT_TAG = 8  # the bytes before each variable. The last four give its length.
SPARSE_PARTS = {"format.npy", "shape.npy", "data.npy"}  # what `scipy.sparse.save_npz` always writes


class OtherContent(ValueError):
    """The file is whole, but holds something else than plain arrays. The message says what."""


def write_npy(stream: Any, value: Any) -> None:
    """Row-major, since readers in other languages often ignore the flag for Fortran order."""
    np.save(stream, np.asarray(value, order="C"), allow_pickle=False)


def write_npz(stream: Any, values: Mapping[str, Any]) -> None:
    """`numpy.savez` gives every member the sizes of ZIP64, which small readers such as cnpy do not know."""
    with zipfile.ZipFile(stream, "w") as archive:
        for name, value in values.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            entry.file_size = np.asarray(value).nbytes  # so that a member of over 2 GB does get ZIP64
            with archive.open(entry, "w") as member:
                write_npy(member, value)


def write_mat(stream: Any, values: Mapping[str, Any]) -> None:
    """All numbers become doubles: in MATLAB, arithmetic with an integer rounds its result."""
    doubles = {name: value if isinstance(value, str) else np.asarray(value, float) for name, value in values.items()}
    scipy.io.savemat(stream, doubles, do_compression=True, oned_as="column")


def is_foreign(head: bytes) -> bool:
    """Is it in a format that Octave or MATLAB writes unless told otherwise, and that we cannot read?"""
    return head.startswith((b"# Created by Octave", b"Octave-1", b"MATLAB 7.3")) or b"\x89HDF\r\n" in head


def begins_as_arrays(head: bytes) -> bool:
    is_npz = head.startswith(ZIP) and b".npy" in head
    return is_npz or is_foreign(head) or head.startswith((NPY, b"MATLAB 5.0"))


def readers(stream: Any, stem: str) -> Readers:
    """The format is told by the content. A file that holds one array without a name gives it the name `stem`."""
    head = stream.read(HEAD)
    stream.seek(0)
    if not head:
        raise OtherContent("it is empty")
    if is_foreign(head):
        raise OtherContent("it is in Octave's own format or in HDF5; write it with save('-v7', ...)")
    if head.startswith(NPY):
        return {stem: partial(read_npy, stream, stem)}
    if head.startswith(ZIP):
        return npz_readers(stream, stem)
    if head.startswith(b"MATLAB") or head[MAT_HEADER - 2:MAT_HEADER] in (b"IM", b"MI"):
        return mat_readers(stream, head)
    try:  # version 4 of .mat has no signature
        return {name: partial(read_mat, stream, name) for name, *_ in scipy.io.whosmat(stream)}
    except Exception as error:
        kind = "binary data" if b"\0" in head else "text"
        raise OtherContent(f"it is not an .npz, .npy or .mat file, but {kind} that begins {head[:24]!r}") from error


def read_npy(stream: Any, name: str) -> Any:
    stream.seek(0)
    head = stream.read(HEAD)
    if not head.startswith(NPY):
        raise OtherContent(f"{name} is not an array, but data that begins {head[:24]!r}")
    if b"'|O'" in head.partition(b"}")[0]:  # the type of objects, in the header
        raise OtherContent(f"{name} holds pickled Python objects, such as a dict; save plain arrays, each by its name")
    stream.seek(0)
    array = np.lib.format.read_array(stream, allow_pickle=False)
    if stream.read(1):  # as when doubles follow a header that says '<f4'
        raise ValueError(f"more bytes follow than its header's {array.shape} of {array.dtype}")
    return array


def npz_readers(stream: IO[bytes], stem: str) -> Readers:
    archive = zipfile.ZipFile(stream)

    def read_sparse() -> Any:
        stream.seek(0)
        return scipy.sparse.load_npz(stream)

    def read_member(member: str) -> Any:
        with archive.open(member) as part:
            return read_npy(part, member.removesuffix(".npy"))

    if SPARSE_PARTS.issubset(archive.namelist()):
        return {stem: read_sparse}
    return {member.removesuffix(".npy"): partial(read_member, member) for member in archive.namelist()}


def mat_readers(stream: Any, head: bytes) -> Readers:
    """Splits the file once. To ask scipy for one variable after another would scan all of it each time."""
    found: Readers = {}
    for name, part in scipy.io.matlab.varmats_from_mat(stream):
        require_whole(name, part, is_little_endian=head[MAT_HEADER - 2:MAT_HEADER] == b"IM")
        if name:  # the nameless one is MATLAB's own store for objects
            found[name] = partial(read_mat, part, name)
    return found


def require_whole(name: str, part: io.BytesIO, is_little_endian: bool) -> None:
    """Unnoticed, a cut would only make the variables after it seem absent."""
    content = part.getbuffer()
    start = MAT_HEADER + MAT_TAG
    owed = int.from_bytes(content[start - 4:start], "little" if is_little_endian else "big")
    if len(content) - start < owed:
        raise ValueError(f"it ends in the middle of {name}")


def read_mat(stream: Any, name: str) -> Any:
    stream.seek(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # scipy is changing its sparse type, and either will do
        value = scipy.io.loadmat(stream, variable_names=[name])[name]
    if scipy.sparse.issparse(value):
        return value
    dtype = np.asarray(value).dtype
    if dtype.names and not isinstance(value, scipy.io.matlab.MatlabOpaque):
        raise OtherContent(f"{name} is a MATLAB struct with the fields {listed(dtype.names)}; write them as "
                           f"variables, with save('-v7', FILE, '-struct', '{name}')")
    if dtype.kind in "OV":
        raise OtherContent(f"{name} is a MATLAB cell array or object; write plain arrays")
    return value


def listed(names: Iterable[str], most: int = 6) -> str:
    """The first few names, for a message."""
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
