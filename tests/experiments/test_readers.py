import gzip
import io
import struct
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from sparseref.experiments.files import read_classes, read_files
from sparseref.experiments.readers import IMAGE_FILE, MESH_FILE, read_amat, read_idx, read_image, read_mesh
from sparseref.experiments.shrec import read_shapes

VERTICES = [[0, 0, 0], [1, 0, 0], [1, 1.5, 0], [0, 1, -2]]
OBJ = "v 0 0 0\nv 1 0 0\nv 1 1.5 0\nv 0 1 -2\nf 1 2 3\nf 1 3 4\n"
OFF = "OFF\n4 2 0\n0 0 0\n1 0 0\n1 1.5 0\n0 1 -2\n3 0 1 2\n3 0 2 3\n"
AMAT = " ".join(["0.25"] * 784) + " 7.0e+00\n" + " ".join(["1"] * 784) + " 0\n"
SPREADSHEET_ERRORS = ["#DIV/0!", "#N/A", "#NV", "#ЗНАЧ!", "#####"]
SQUARE = [(0, 0), (2, 1), (1, 3), (-1, 2)]
HABITS = {
    "clean": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "comments and blank lines": lambda text: "#café au lait\n\n" + text.replace("\n", " # note\n \n"),
    "tabs and no last newline": lambda text: text.replace(" ", " \t").rstrip(),
}


@pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
def test_text_files_are_read_however_they_were_saved(habit):
    for name, text in [("a.obj", OBJ), ("A.OFF", OFF)]:
        mesh = read_mesh(name, habit(text).encode())
        assert (mesh.vertices.tolist(), mesh.triangles.tolist()) == (VERTICES, [[0, 1, 2], [0, 2, 3]])
    X, y = read_amat("a.amat", habit(AMAT).encode())
    assert (X.tolist(), y.tolist()) == ([[0.25] * 784, [1] * 784], [7, 0])


@pytest.mark.parametrize(("name", "text"), [
    ("a.obj", OBJ.replace("f 1 2 3\nf 1 3 4", "vn 0 0 1\ng part\nf 1/1/1 2//1 3/2 4")),
    ("a.obj", OBJ.replace("f 1 3 4", "f -4 -2 -1")),
    ("a.obj", OBJ.replace("v 1 0 0", "v 1 0 0 0.5 0.5 0.5")),
    ("a.obj", OBJ.replace("f 1 2 3", "f 1 \\\n 2\\\r\n3").replace("v 1 0 0", "v 1 0 \\\n0")),
    ("a.off", OFF.replace("OFF\n4", "OFF4")),
    ("a.off", OFF.replace("OFF\n", "")),
    ("a.off", OFF.replace("OFF", "COFF").replace("-2", "-2 255 0 0 255").replace("0 2 3", "0 2 3 0.5 0.5 0.5")),
    ("a.off", OFF.replace("4 2 0", "4 1 0").replace("3 0 1 2\n3 0 2 3", "4 0 1 2 3")),
])
def test_polygons_normals_colours_and_relative_indices_give_the_same_mesh(name, text):
    mesh = read_mesh(name, text.encode())
    assert (mesh.vertices.tolist(), mesh.triangles.tolist()) == (VERTICES, [[0, 1, 2], [0, 2, 3]])


@pytest.mark.parametrize(("name", "text", "message"), [
    ("a.obj", OBJ.replace("1.5", "1,5"), "line 3: .*'1,5'"),
    ("a.obj", OBJ.replace("1.5", "nan"), "line 3: .*NaN"),
    ("a.obj", OBJ.replace("1.5 ", ""), "line 3: .*three coordinates"),
    ("a.obj", OBJ.replace("3 4", "3 5"), "line 6: .*4 vertices"),
    ("a.obj", OBJ.replace("f 1 2", "f 0 2"), "line 5: .*4 vertices"),
    ("a.obj", OBJ.replace("f 1 2", "f 1.5 2"), "line 5: .*whole numbers"),
    ("a.obj", "<html>Not found</html>", "no faces"),
    ("a.obj", OBJ.encode("utf-16").decode("latin-1"), "line 1: .*UTF-8"),
    ("a.off", "", "empty"),
    ("a.off", "4" + OFF, "4OFF is not a format of points in three dimensions"),
    ("a.off", "OFF", "line 1: .*numbers of vertices"),
    ("a.off", OFF.replace("4 2 0", "4000000000000 2 0"), "line 2: the header promises 4000000000000 vertices"),
    ("a.off", OFF.replace("3 0 2 3", "4 0 2 3"), "line 8: the face promises 4"),
    ("a.off", OFF.replace("1 1.5", "#REF! 1.5"), "line 5: .*'#REF!'"),
    ("a.obj", OBJ.replace("1 3 4", "1 3 4 #N/A"), "line 6: .*'#N"),
    ("a.obj", OBJ.replace("-2", "-1.#INF"), "line 4: .*'-1.#INF'"),
    *[("a.amat", f"# digits\n\n{AMAT}{value} {'0 ' * 784}\n{AMAT}", "line 5: .*'#") for value in SPREADSHEET_ERRORS],
    *[("a.amat", f"{AMAT}#N/A{rest}\n{AMAT}", "line 3: expected 784") for rest in ["", " NaN" * 784, ",0" * 784]],
    ("a.amat", "0 0\n" + AMAT, "line 1: expected 784 pixels.* 2 were found"),
    ("a.amat", AMAT + "\nnan " + "0 " * 784, "line 4: .*NaN"),
    ("a.amat", AMAT[:-100], "line 2: expected 784 pixels"),
    ("a.amat", AMAT.replace("7.0e+00", "0.5"), "line 1: .*not a digit"),
    ("a.amat", "7 " + "0 " * 784, "line 1: .*label comes last, not first"),
    ("a.amat", "255 " * 784 + "7", "line 1: .*divide them"),
    ("a.amat", "\n", "no digits"),
], ids=lambda text: text[:30])
def test_a_faulty_text_file_gets_its_name_line_and_cause(name, text, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        (read_amat if name.endswith("amat") else read_mesh)(name, text.encode())


def polygon(corners):
    """An OBJ file of one face, in a tilted plane, with six digits a number."""
    points = np.array(corners) @ [[0.6, 0, 0.8], [0, 1, 0]] + np.pi
    text = "".join(f"v {x:.6g} {y:.6g} {z:.6g}\n" for x, y, z in points)
    return f"{text}f {' '.join(str(i + 1) for i in range(len(points)))}".encode()


@pytest.mark.parametrize(("corners", "area"), [
    ([(0, 0), (2, 1), (4, 0), (2, 4)], 6),  # a dart
    ([(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)], 3),  # an L
    (np.linspace(SQUARE, SQUARE[1:] + SQUARE[:1], 7, endpoint=False, axis=1).reshape(-1, 2), 5),  # corners on its edges
    ([(0, 0), (1 / 3, 1 / 7), (2 / 3, 2 / 7), (7 / 3, 1)], 0),
])
def test_a_face_keeps_its_area_from_whichever_corner_it_is_listed(corners, area):
    for shift in range(len(corners)):
        mesh = read_mesh("a.obj", polygon(np.roll(corners, shift, axis=0)))
        a, b, c = mesh.vertices[mesh.triangles.T]
        assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == pytest.approx(area, abs=1e-4)


def test_a_face_that_no_fan_covers_is_named():
    with pytest.raises(ValueError, match=r"a\.obj, line 9: .*concave"):
        read_mesh("a.obj", polygon([(0, 0), (3, 0), (3, 2), (2, 2), (2, 1), (1, 1), (1, 2), (0, 2)]))


def test_quoted_cells_are_numbers():
    X, y = read_amat("a.amat", b'"0.5"\t' * 784 + b'"3"')
    assert (X.tolist(), y.tolist()) == ([[0.5] * 784], [3])


def test_idx_is_big_endian_and_row_major():
    assert read_idx("a", struct.pack(">4B2I6B", 0, 0, 8, 2, 2, 3, *range(6))).tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(("content", "message"), [
    (struct.pack(">4B3I", 0, 0, 8, 3, *3 * [2**32 - 1]) + bytes(9), f"promises {(2**32 - 1) ** 3} values.* holds 9"),
    (b"\0\0\x08\x03\0\0", "inside its header"), (b"<html>", "not an IDX"), (b"", "not an IDX"),
])
def test_a_faulty_idx_file_is_refused(content, message):
    with pytest.raises(ValueError, match=f"digits.*{message}"):
        read_idx("digits", content)


def saved(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def test_every_colour_mode_gives_the_same_pixels():
    Image = pytest.importorskip("PIL.Image")
    gray = np.array([[0, 51, 102], [153, 204, 255]], dtype=np.uint8)
    image = Image.fromarray(gray)
    upside_down = Image.Exif()
    upside_down[0x0112] = 3
    clear = Image.fromarray(np.dstack([gray % 255, 255 * (gray < 255)]).astype(np.uint8))
    files = [saved(image.convert(mode), "TIFF") for mode in ("L", "RGB", "RGBA", "CMYK", "P")] + [
        saved(Image.fromarray(gray.astype(np.uint16) * 257), "PNG"), saved(clear, "PNG"),
        saved(image.rotate(180), "PNG", exif=upside_down),
    ]
    for content in files:
        assert np.array_equal(read_image("a", content), np.dstack([gray] * 3))


def test_a_resized_image_is_squeezed_whole_and_keeps_its_colours():
    Image = pytest.importorskip("PIL.Image")
    wide = np.zeros((8, 64, 3), np.uint8)
    wide[:, :16, 0] = 255
    pixels = read_image("a", saved(Image.fromarray(wide), "PNG"), 16)
    assert pixels[:, [1, 6]].tolist() == 16 * [[[255, 0, 0], [0, 0, 0]]]


def test_a_truncated_foreign_or_overstated_image_is_named():
    Image = pytest.importorskip("PIL.Image")
    jpeg = saved(Image.effect_noise((64, 64), 50), "JPEG")
    for content in [jpeg[:len(jpeg) // 2], b"<html>", b"", b"P5 90000 90000 255 abc", b"P5 900 900 255 abc"]:
        with pytest.raises(ValueError, match=r"cat\.jpg is (not an|a damaged) image"):
            read_image("cat.jpg", content)


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def tarred(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        for name, content in reversed(files.items()):
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


SHAPES = {"shrec/ant/train/1.obj": b"a1", "shrec/ant/test/2.OBJ": b"a2", "shrec/bee/1.obj": b"b1"}
STRAYS = {"shrec/.DS_Store": b"", "shrec/ant/._1.obj": b"", "__MACOSX/shrec/ant/1.obj": b"", "shrec/bee/Thumbs.db": b""}
LAYOUTS = {
    "unpacked": SHAPES,
    "strays": SHAPES | STRAYS | {"holiday.zip": b"not an archive"},
    "deeper": {f"downloads/more/{name}": content for name, content in SHAPES.items()},
    "zip": {"SHREC.ZIP": zipped(SHAPES | STRAYS)},
    "tar": {"shrec.tar.gz": tarred(SHAPES | STRAYS)},
    "fetched by wget": {"shrec.tar?download=1": tarred(SHAPES)},
    "a browser's second copy": {"shrec_16.tar (1).gz": tarred(SHAPES)},
    "tar in zip": {"shrec.zip": zipped({"shrec/shrec.tgz": tarred(SHAPES)})},
    "packed and unpacked": SHAPES | {"shrec.zip": zipped(SHAPES)},
    "each file gzipped": {f"{name}.gz": gzip.compress(content) for name, content in SHAPES.items()},
}


def shapes_in(root):
    files, labels, classes = read_classes(read_files(root, f"shrec.*{MESH_FILE}", "shrec"))
    return [content for _, content in files], labels.tolist(), classes


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_classes_and_nothing_is_unpacked(tmp_path, files):
    write(tmp_path, files)
    assert shapes_in(tmp_path) == ([b"a1", b"a2", b"b1"], [0, 0, 1], ["ant", "bee"])
    assert sum(path.is_file() for path in tmp_path.rglob("*")) == len(files)
    assert list(read_files(tmp_path, IMAGE_FILE, "shrec")) == []


def test_two_files_of_one_name_are_two_samples_if_they_differ(tmp_path):
    write(tmp_path, {"shrec/ant/train/1.obj": b"a", "shrec/ant/test/1.obj": b"b"})
    assert sorted(shapes_in(tmp_path)[0]) == [b"a", b"b"]


def test_links_are_followed_unless_they_lead_back_up(tmp_path):
    write(tmp_path, {"data/shrec/ant/1.obj": b"a", "elsewhere/1.obj": b"b"})
    links = {"shrec/bee": "../../elsewhere", "shrec/ant/here": ".", "shrec/ant/up": "../../..", "unrelated": "nowhere"}
    for link, target in links.items():
        (tmp_path / "data" / link).symlink_to(target)
    assert shapes_in(tmp_path / "data") == ([b"a", b"b"], [0, 1], ["ant", "bee"])


@pytest.mark.parametrize("target", ["unmounted", "cat"])
def test_a_class_whose_link_leads_nowhere_is_an_error(tmp_path, target):
    write(tmp_path, SHAPES)
    (tmp_path / "shrec/cat").symlink_to(target)
    with pytest.raises(OSError, match="cat cannot be read"):
        shapes_in(tmp_path)


def test_a_folder_without_read_permission_is_an_error_if_it_is_part_of_the_data(tmp_path, monkeypatch):
    write(tmp_path, SHAPES | {"lost+found/1": b"", "shrec/.Trash/1": b""})
    iterdir, closed = Path.iterdir, ["lost+found", ".Trash"]

    def guarded(folder):  # chmod does not stop an administrator
        if folder.name in closed:
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    assert shapes_in(tmp_path)[2] == ["ant", "bee"]
    for name in "bee", tmp_path.name:
        closed.append(name)
        with pytest.raises(OSError, match=f"{name} cannot be read .Permission denied"):
            shapes_in(tmp_path)


def test_an_archive_of_any_name_may_be_the_root(tmp_path):
    (tmp_path / "download.zip").write_bytes(zipped(SHAPES))
    assert shapes_in(tmp_path / "download.zip")[2] == ["ant", "bee"]


@pytest.mark.parametrize(("name", "content"), [
    ("shrec.zip", zipped(SHAPES)), ("shrec.tar.gz", tarred(SHAPES)), ("shrec.obj.gz", gzip.compress(OBJ.encode())),
], ids=["zip", "tar", "gz"])
def test_half_a_download_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content[:len(content) // 2])
    with pytest.raises(ValueError, match=f"{name}.* damaged or incomplete"):
        shapes_in(tmp_path)


def changed(content, position, bits):
    content = bytearray(content)
    content[position] ^= bits
    return content


TAR, ZIP = gzip.decompress(tarred(SHAPES)), zipped(SHAPES)
SECOND_HEADER, DIRECTORY = 2 * tarfile.BLOCKSIZE, ZIP.index(b"PK\1\2")


@pytest.mark.parametrize(("name", "content", "message"), [
    ("shrec.tar", TAR[:SECOND_HEADER], "files are missing"),
    ("shrec.tar", TAR[:SECOND_HEADER + 100], "files are missing"),
    ("shrec.tar", changed(TAR, SECOND_HEADER, 1), "files are missing"),
    ("shrec.tar.gz", changed(tarred(SHAPES), -6, 1), "CRC"),
    ("shrec.zip", changed(ZIP, DIRECTORY + 8, 1), "encrypted.*Unpack"),
    ("shrec.zip", changed(ZIP, DIRECTORY + 10, 9), "compression.*Unpack"),
], ids=["cut between files", "cut in a header", "broken header", "checksum", "password", "Deflate64"])
def test_an_archive_that_cannot_give_all_its_files_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        shapes_in(tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_an_image_that_does_not_say_what_white_is_is_refused(dtype):
    Image = pytest.importorskip("PIL.Image")
    with pytest.raises(ValueError, match=r"a\.tif does not say which value is white"):
        read_image("a.tif", saved(Image.fromarray(np.eye(4, dtype=dtype)), "TIFF"))


def test_a_file_that_unpacks_beyond_reason_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("sparseref.experiments.files.SMALL", 10**5)
    (tmp_path / "shrec.obj.gz").write_bytes(gzip.compress(bytes(10**7)))
    with pytest.raises(ValueError, match=r"shrec\.obj\.gz unpacks to over 1 MB, more than 100 times"):
        shapes_in(tmp_path)


CLA = "PSB 1\n3 3\n\nanimal 0 0\n\nant animal 2\n10\n0\n\nbee 0 1\n2\n"
FLAT = {f"T{i}.off": str(i).encode() for i in (0, 2, 10)}


@pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
def test_shrec_is_read_as_published(tmp_path, habit):
    (tmp_path / "SHREC11.zip").write_bytes(zipped(FLAT | {"test.cla": habit(CLA).encode()}))
    shapes, labels, classes = read_shapes(tmp_path)
    assert [content for _, content in shapes] == [b"0", b"10", b"2"]
    assert (labels.tolist(), classes) == ([0, 0, 1], ["class ant", "class bee"])


@pytest.mark.parametrize(("text", "message"), [
    (CLA[:-2], "ends before"), (CLA.replace("3 3", "3 4"), "promises 3 classes of 4"), (CLA[4:], "starts with PSB"),
    (CLA.replace("10", "7"), "no file, such as T7"), (CLA.replace("10", "2"), "shape 2 in both"),
])
def test_a_faulty_list_of_classes_is_named(tmp_path, text, message):
    (tmp_path / "shrec.zip").write_bytes(zipped(FLAT | {"test.cla": text.encode()}))
    with pytest.raises(ValueError, match=f"test.cla.*{message}"):
        read_shapes(tmp_path)
