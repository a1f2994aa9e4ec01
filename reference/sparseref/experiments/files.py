"""Find data files in folders and archives, without unpacking anything to disk."""

import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import numpy as np

from sparseref.plumbing.arrays import Labels

File: TypeAlias = tuple[str, bytes]    # its path and its content
Opener: TypeAlias = Callable[[], Any]  # returns an open binary stream

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)
DOWNLOAD_MARKS = r"(\?|%3f|@)[^/]*=[^/]*$| ?\(\d+\)|\.\d$"  # what browsers and wget add: "?download=1", " (1)", ".1"
EXPANSION = 100  # unpacked, a file may be so many times the size of its archive
SMALL = 2**26    # or have so many bytes, whatever its archive
CHUNK = 2**20    # bytes that are read at a time
GZIP = b"\x1f\x8b"  # how such a file begins


def read_files(root: Path | None, pattern: str, archives: str) -> Iterator[File]:
    """The path and the content of each file at or under `root` whose path, in lower case, matches `pattern`.

    An archive counts as a folder if it is the root or its name matches `archives`; a .gz file counts as its content.
    Hidden files are passed over, and what a download adds to a name is ignored.
    Paths start at the root's own name. What cannot be opened is an error if its path matches `archives`.
    """

    def visit(name: str, open_file: Opener, limit: int, is_root: bool) -> Iterator[File]:
        path = PurePosixPath(re.sub(DOWNLOAD_MARKS, "", name.lower()))
        if any(part.startswith(".") or part == "__macosx" for part in path.parts[1:]):
            return
        try:
            if path.name.endswith(ARCHIVES):
                if is_root or re.search(archives, path.name):
                    for member, open_member in members(open_file, path.suffix):
                        inner = member.replace("\\", "/")  # as some Windows programs write them
                        yield from visit(str(PurePosixPath(f"{name}/{inner}")), open_member, limit, is_root=False)
            elif re.search(pattern, str(path).removesuffix(".gz")):
                with open_file() as stream:
                    content = read_at_most(name, stream, limit)
                if content.startswith(GZIP):  # browsers unpack .gz files without renaming them
                    content = read_at_most(name, gzip.GzipFile(fileobj=io.BytesIO(content)), limit)
                yield name, content
        except DAMAGE as error:
            cause = str(error).partition(":\n")[0]  # tarfile lists every compression that it tried
            raise ValueError(f"{name} is damaged or incomplete ({cause}). Download it again.") from None
        except RuntimeError as error:  # a password, or the Deflate64 that Windows uses for large files
            raise ValueError(f"{name} cannot be read in its archive ({error}). Unpack it first.") from None

    def walk(file: Path, name: str, above: list[Path]) -> Iterator[File]:
        """`above` holds the folders that led here."""
        try:
            limit = max(SMALL, EXPANSION * file.stat().st_size)
            inside = sorted(file.iterdir()) if file.is_dir() else None
        except OSError as error:
            if above and not re.search(archives, name.lower()):
                return  # no part of this data set
            raise OSError(f"{file} cannot be read ({error.strerror}), so data would be missing.") from None
        if inside is None:
            yield from visit(name, partial(file.open, "rb"), limit, is_root=not above)
        elif not any(folder.is_relative_to(file.resolve()) for folder in above):  # a link back up adds nothing
            here = [*above, file.resolve()]
            for entry in inside:
                if not entry.name.startswith("."):
                    yield from walk(entry, f"{name}/{entry.name}", here)

    if root is not None:
        yield from walk(root, Path(os.path.abspath(root)).name, [])


def chunks(stream: Any) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK), b"")


def read_at_most(name: str, stream: Any, limit: int) -> bytes:
    content = io.BytesIO()
    for chunk in chunks(stream):
        content.write(chunk)
        if content.tell() > limit:
            raise ValueError(f"{name} unpacks to over {limit / 1e6:,.0f} MB, more than {EXPANSION} times its archive. "
                             "No data set does that. If it is yours, unpack it first.")
    return content.getvalue()


def members(open_archive: Opener, suffix: str) -> Iterator[tuple[str, Opener]]:
    with open_archive() as stream:
        if suffix == ".zip":
            with zipfile.ZipFile(stream) as zipped:
                for entry in zipped.infolist():
                    if not entry.is_dir():
                        yield entry.filename, partial(zipped.open, entry)
        else:
            with tarfile.open(fileobj=stream) as tar:
                for member in tar:
                    if member.isfile():
                        yield member.name, partial(tar.extractfile, member)
                # tarfile takes a cut or broken header for the end, and stops before gzip's checksum.
                source: Any = tar.fileobj
                data_follows = any(chunk.strip(b"\0") for chunk in chunks(source))
                lacks_end_mark = source.tell() < tar.offset + tarfile.BLOCKSIZE
                if data_follows or lacks_end_mark:
                    raise EOFError("its last files are missing")


def read_classes(files: Iterable[File]) -> tuple[list[File], Labels, list[str]]:
    """The files, their labels, and the names of the classes. A file's folder is its class.

    Folders called train and test are looked through. The order does not depend on how the files were packed, and a
    file met twice, in an archive and unpacked beside it, counts once: a twin would leak into the test set.
    """
    found: dict[tuple[str, str, int], File] = {}
    for name, content in files:
        *folders, file = [part for part in name.split("/") if part.lower() not in ("train", "test")]
        class_name = folders[-1] if folders else ""
        key = class_name, file.lower(), zlib.crc32(content)
        found.setdefault(key, (name, content))
    keys = sorted(found)
    classes, labels = np.unique([class_name for class_name, _, _ in keys], return_inverse=True)
    return [found[key] for key in keys], labels, classes.tolist()
