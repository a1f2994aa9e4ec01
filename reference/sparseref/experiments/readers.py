"""The file formats of the benchmarks. Each reader takes a file's name, for its errors, and the file's content."""

import io
import math
import re
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sparseref.plumbing.arrays import Labels, Matrix

Pixels: TypeAlias = NDArray[np.uint8]

IMAGE_FILE = r"\.(jpe?g|png|bmp|tiff?|p[gp]m)$"
MESH_FILE = r"\.(obj|off)$"
# A # begins a comment, except in 1.#INF, #DIV/0! and #N/A, which stand where a number was meant.
COMMENT = r"#(?<!\d\.#)(?![A-Z/0]+[!?]|N/A)"
# No header counts the rows of an .amat file, so a row taken for a comment would be lost in silence. There a # also
# begins none inside a word, or as a #word that numbers follow.
AMAT_COMMENT = COMMENT + r"(?<!\S#)(?!\S+\s+[\d.#-])"


class Mesh(NamedTuple):
    vertices: Matrix  # (V, 3)
    triangles: Labels  # (F, 3), numbers of vertices from 0


def read_amat(name: str, content: bytes) -> tuple[Matrix, Labels]:
    """The images (n, 784) and labels of an MNIST variation: a line holds 784 pixels in [0, 1], then the digit."""
    rows = lines(name, content, AMAT_COMMENT)
    if not rows:
        raise ValueError(f"{name} holds no digits.")
    places = list(rows)
    unread = iter(rows.values())
    try:
        table = np.loadtxt(unread, [("pixels", float, 784), ("label", float)], comments=None, quotechar='"', ndmin=1)
    except ValueError as error:
        where = places[-1 - len(list(unread))]  # the last line that numpy read
        cause = str(error).partition(" at row")[0]  # its rows are not the file's lines
        raise ValueError(f"{where}: expected 784 pixels and a label, with spaces between them; {cause}.") from None
    X = table["pixels"]
    y = table["label"]
    outside = np.abs(X - 0.5) > 0.501  # beyond 0 or 1 by more than rounding
    for wrong, rule in [
        (~np.isin(y, range(10)), "the last number is not a digit, 0 to 9. The label comes last"),
        (~np.isfinite(X).all(axis=1), "a number is NaN or infinite"),
        (outside[:, 1:].any(axis=1), "pixels must lie between 0 and 1. If they reach 255, divide them by it"),
        (outside[:, 0], "the first pixel is not between 0 and 1. The label comes last, not first"),
    ]:
        if wrong.any():
            raise ValueError(f"{places[wrong.argmax()]}: {rule}.")
    return np.ascontiguousarray(X), y.astype(np.intp)


def read_idx(name: str, content: bytes) -> Pixels:
    """An array of bytes in MNIST's IDX format: 0, 0, 8, the number of axes, each axis's length, the values."""
    if len(content) < 4 or content[:3] != b"\x00\x00\x08":
        raise ValueError(f"{name} is not an IDX file of bytes: it starts with {content[:4]!r}.")
    start = 4 + 4 * content[3]
    if len(content) < start:
        raise ValueError(f"{name} ends inside its header. Download it again.")
    shape = np.frombuffer(content[4:start], ">u4").tolist()
    if math.prod(shape) != len(content) - start:
        raise ValueError(
            f"{name}: the header promises {math.prod(shape)} values, but the file holds {len(content) - start}. "
            "Download it again."
        )
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)


def read_image(name: str, content: bytes, size: int | None = None) -> Pixels:
    """An upright RGB image (height, width, 3), on white where it is transparent, resized to a square if asked."""
    try:
        from PIL import Image, ImageOps, UnidentifiedImageError
    except ImportError:
        raise ImportError("Reading images needs pillow: pip install pillow") from None
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
        if image.mode.startswith(("I", "F")):  # more than 8 bits a pixel, which `convert` would clip
            wide = np.asarray(image)
            is_16_bit = image.mode != "F" and wide.min() >= 0 and wide.max() <= 65535
            may_be_8_bit = 0 < wide.max() < 256
            if may_be_8_bit or not is_16_bit:
                raise TypeError(f"its pixels are {wide.dtype} numbers, from {wide.min():g} to {wide.max():g}")
            image = Image.fromarray((wide >> 8).astype(np.uint8))
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    except UnidentifiedImageError:
        raise ValueError(f"{name} is not an image.") from None
    except TypeError as error:
        raise ValueError(f"{name} does not say which value is white: {error}. Save it with 8 bits a pixel.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{name} is a damaged image: {error}") from None
    return np.asarray(image if size is None else image.resize((size, size), Image.Resampling.BICUBIC))


def read_mesh(name: str, content: bytes) -> Mesh:
    """An OBJ or OFF mesh. Polygons are cut into triangles.

    trimesh 5.2 and meshio 5.3 both refuse an OFF file without its keyword, and the first misreads 4OFF.
    """
    parse = parse_off if name.lower().removesuffix(".gz").endswith(".off") else parse_obj
    vertices, faces = parse(name, content)
    if not faces:
        raise ValueError(f"{name} holds no faces.")
    points = np.array(vertices)
    triangles = []
    for where, face in faces:
        if len(face) < 3 or not all(0 <= corner < len(vertices) for corner in face):
            raise ValueError(f"{where}: a face needs three or more of the file's {len(vertices)} vertices.")
        triangles += [face] if len(face) == 3 else fan(where, face, points)
    return Mesh(points, np.array(triangles, dtype=np.intp))


def fan(where: str, face: list[int], points: Matrix) -> list[list[int]]:
    """Triangles from the first corner at which none is turned over, for only then do they cover the polygon once."""
    slack = 1e-5 * np.ptp(points[face], axis=0).max() ** 2  # corners on a straight edge are written rounded
    for apex in range(len(face)):
        first, *rest = face[apex:] + face[:apex]
        areas = np.cross(points[rest[:-1]] - points[first], points[rest[1:]] - points[first])
        normal = areas.sum(axis=0)
        if np.all(areas @ normal >= -slack * np.linalg.norm(normal)):
            return [[first, *edge] for edge in pairwise(rest)]
    raise ValueError(f"{where}: the face is so concave that no corner sees all of it. Export the mesh as triangles.")


def parse_obj(name: str, content: bytes) -> tuple[list[list[float]], list[tuple[str, list[int]]]]:
    vertices = []
    faces = []
    continued = ""
    for where, line in lines(name, content).items():
        text = f"{continued} {line}"
        if text.endswith("\\"):
            continued = text[:-1]
            continue
        continued = ""
        keyword, *words = text.split()
        if keyword.lower() == "v":
            vertices.append(point(where, words))
        elif keyword.lower() == "f":
            corners = integers(where, [word.split("/")[0] for word in words])  # vertex/texture/normal
            faces.append((where, [len(vertices) + i if i < 0 else i - 1 for i in corners]))  # from the end, or from 1
    return vertices, faces


def parse_off(name: str, content: bytes) -> tuple[list[list[float]], list[tuple[str, list[int]]]]:
    body = [(where, line.split()) for where, line in lines(name, content).items()]
    if not body:
        raise ValueError(f"{name} is empty.")
    where, words = body.pop(0)
    spelling = "OFF" if "OFF" in words[0] else "off"
    prefix, keyword, rest = " ".join(words).partition(spelling)
    if keyword and not re.fullmatch("(ST)?C?N?", prefix):  # these add columns; 4OFF and nOFF change the coordinates
        raise ValueError(f"{where}: {prefix}OFF is not a format of points in three dimensions.")
    if keyword:  # it is optional, and the counts may share its line
        words = rest.split()
    if body and not words:
        where, words = body.pop(0)
    counts = integers(where, words)
    if len(counts) < 2 or min(counts) < 0:
        raise ValueError(f"{where}: expected the numbers of vertices and of faces.")
    n_vertices, n_faces = counts[:2]
    if n_vertices + n_faces != len(body):
        raise ValueError(
            f"{where}: the header promises {n_vertices} vertices and {n_faces} faces, but {len(body)} lines follow."
        )
    vertices = [point(where, words) for where, words in body[:n_vertices]]
    faces = []
    for where, words in body[n_vertices:]:
        (size,) = integers(where, words[:1])
        if not 0 <= size < len(words):
            raise ValueError(f"{where}: the face promises {size} vertices, but lists {len(words) - 1}.")
        faces.append((where, integers(where, words[1:1 + size])))  # a colour may follow
    return vertices, faces


def lines(name: str, content: bytes, comment: str = COMMENT) -> dict[str, str]:
    """The place and the text of each line that holds more than a comment."""
    found = {}
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace"), start=1):
        if "\0" in line:
            raise ValueError(f"{name}, line {number}: this is not plain text. Save it as ASCII or UTF-8.")
        text = re.split(comment, line, maxsplit=1)[0].strip()
        if text:
            found[f"{name}, line {number}"] = text
    return found


def numbers(where: str, words: list[str]) -> list[float]:
    try:
        values = list(map(float, words))
    except ValueError as error:
        raise ValueError(f"{where}: {str(error)[:80]}") from None
    if not math.isfinite(sum(values)):
        raise ValueError(f"{where}: a number is NaN or infinite.")
    return values


def integers(where: str, words: list[str]) -> list[int]:
    values = numbers(where, words)
    if any(value % 1 for value in values):
        raise ValueError(f"{where}: expected whole numbers, found {' '.join(words)}.")
    return [int(value) for value in values]


def point(where: str, words: list[str]) -> list[float]:
    if len(words) < 3:
        raise ValueError(f"{where}: a vertex needs three coordinates, found {len(words)}.")
    return numbers(where, words[:3])
