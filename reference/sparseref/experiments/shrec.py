"""SHREC'11 as people have it: as published, with a .cla file of the classes, or with a folder for each class."""

import re
from collections import deque
from pathlib import Path, PurePosixPath

from sparseref.experiments.files import File, read_classes, read_files
from sparseref.experiments.readers import MESH_FILE, integers, lines
from sparseref.plumbing.arrays import Labels

WHERE = "https://www.dropbox.com/s/w16st84r6wc57u7/shrec_16.tar.gz"


def read_shapes(data: Path | None) -> tuple[list[File], Labels, list[str]]:
    """The name and content of each mesh file, its label, and the names of the classes."""
    files = list(read_files(data, rf"shrec.*{MESH_FILE}|/t\d+\.off$|\.cla$", "shrec"))
    lists = {content: name for name, content in files if ".cla" in PurePosixPath(name.lower()).suffixes}
    meshes = [(name, content) for name, content in files if content not in lists]
    if len(lists) > 1:
        raise ValueError(f"{' and '.join(lists.values())} list different classes. Keep one of them.")
    for content, name in lists.items():
        meshes = into_folders(meshes, name, read_cla(name, content))
    shapes, labels, classes = read_classes(meshes)
    if len(classes) < 2:
        raise FileNotFoundError(
            "Pass --data a folder that holds SHREC'11, packed or unpacked: T0.off, T1.off, ... beside test.cla, or OBJ "
            f"or OFF files in a folder for each class, under a name with 'shrec' in it. A coarse copy is at {WHERE}."
        )
    return shapes, labels, classes


def read_cla(name: str, content: bytes) -> dict[int, str]:
    """Each shape's class, from the Princeton Shape Benchmark's format.

    That is "PSB 1", the numbers of classes and of shapes, and for each class "name parent count" and its shapes.
    """
    words = deque((where, word) for where, line in lines(name, content).items() for word in line.split())

    def text() -> str:
        _, word = words.popleft()
        return word

    def number() -> int:
        where, word = words.popleft()
        return integers(where, [word])[0]

    classes: dict[int, str] = {}
    try:
        if text().upper() != "PSB":
            raise ValueError(f"{name}: a .cla file starts with PSB.")
        number()  # the format's version
        n_classes = number()
        n_shapes = number()
        for _ in range(n_classes):
            label = text()
            text()  # its parent class
            count = number()
            shapes = [number() for _ in range(count)]
            for shape in shapes:
                if classes.setdefault(shape, label) != label:
                    raise ValueError(f"{name} puts shape {shape} in both {classes[shape]} and {label}.")
    except IndexError:
        raise ValueError(f"{name} ends before the classes that it promises do.") from None
    if words or len(classes) != n_shapes:
        raise ValueError(f"{name} promises {n_classes} classes of {n_shapes} shapes in all, but lists others.")
    return classes


def into_folders(meshes: list[File], cla: str, classes: dict[int, str]) -> list[File]:
    """The listed shapes, each named as if it lay in its class's folder. OFF files win over OBJ copies."""
    found: dict[int, File] = {}
    for name, content in sorted(meshes, key=lambda file: ".off" in file[0].lower()):
        folder, _, file = name.rpartition("/")
        digits = re.search(r"\d+", file)
        if digits is None:
            continue
        shape = int(digits[0])
        if shape in classes:
            found[shape] = f"{folder}/class {classes[shape]}/{file}", content
    missing = sorted(classes.keys() - found.keys())
    if missing:
        raise ValueError(f"{cla} lists {len(missing)} shapes that have no file, such as T{missing[0]}.off.")
    return list(found.values())
