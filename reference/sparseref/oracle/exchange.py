"""The cases as files, for programs in other languages: `export` writes them, and grading.py judges the answers."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sparseref.oracle import files
from sparseref.oracle.case import WORDS, Case, Source
from sparseref.oracle.certificates.tolerance import DOUBLE
from sparseref.oracle.contract import STEPS, Values
from sparseref.oracle.suite import vectors
from sparseref.oracle.suite.generated import on_file
from sparseref.oracle.suite.hard import hard_recipes
from sparseref.oracle.suite.recipe import Recipe
from sparseref.oracle.suite.search import for_files, named, search_length
from sparseref.plumbing.arrays import Matrix
from sparseref.plumbing.atomic import whole_file

FORMATS = ("npz", "mat", "npy")


@dataclass(frozen=True)
class Drawn:
    """A drawn case on file. Its name says how many were exported with it, so that a missing answer is noticed."""

    recipe: Recipe
    total: int

    @classmethod
    def named(cls, name: str) -> "Drawn | None":
        start, _, total = name.rpartition("_of_")
        recipe = named(start)
        if recipe is None or not total.isdecimal():
            return None
        drawn = cls(recipe, int(total))
        return drawn if drawn.name == name and drawn.index < drawn.total else None

    @property
    def step(self) -> str:
        return self.recipe.step

    @property
    def index(self) -> int:
        return self.recipe.index or 0

    @property
    def name(self) -> str:
        return self.name_at(self.index)

    def name_at(self, index: int) -> str:
        """The name of another case of the same export."""
        return f"{replace(self.recipe, index=index).name}_of_{self.total}"

    def case(self) -> Case:
        return replace(self.recipe.case(), name=self.name)


def listed_cases() -> dict[str, list[Any]]:
    """The three kinds of cases that have fixed names."""
    return {"stored": vectors(), "hard": hard_recipes(dict.fromkeys(STEPS)), "generated": list(on_file().values())}


def export(
    folder: str | Path, format: str = "npz", *, generated: bool = False, search: int | None = 0, seed: int = 0,
    steps: Collection[str] | None = None,
) -> None:
    """Writes the stored vectors and the hard cases, and manifest.json, which lists them.

    Each case is an .npz or a .mat file, or with `format="npy"` a folder of .npy files that hold only numbers.
    `generated` adds the generated cases, and `search` adds so many drawn cases for each step; None means as many as
    `run` draws. `steps` leaves out the cases of all other steps.
    """
    if format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}; got {format!r}")
    sources = chosen_cases(generated, search, seed, STEPS if steps is None else steps)
    folder = Path(folder)
    suffix = "" if format == "npy" else f".{format}"
    paths = [folder / f"{source.name}{suffix}" for source in sources]

    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / "manifest.json"
    if manifest.exists() and b'"catches"' not in manifest.read_bytes():
        raise FileExistsError(f"{manifest} exists and does not list test vectors; choose another folder")
    for source, path in zip(sources, paths, strict=True):
        if not may_replace(path, source):
            raise FileExistsError(f"{path} exists and is not a test vector; choose another folder")

    write = files.write_folder if format == "npy" else files.write
    entries = []
    for source, path in zip(sources, paths, strict=True):
        case = source.case()  # one at a time, since all of them together may not fit in memory
        write(path, case.variables())
        entries.append({"name": case.name, "file": path.name, "step": case.step, "catches": case.catches,
                        "float32": case.float32, "inputs": list(case.inputs), "outputs": list(STEPS[case.step][1])})
    with whole_file(manifest) as file:
        file.write(f"{json.dumps({'schema': files.SCHEMA, 'vectors': entries}, indent=1)}\n".encode())


def chosen_cases(generated: bool, search: int | None, seed: int, steps: Collection[str]) -> list[Source]:
    if isinstance(steps, str) or not steps or not set(steps) <= STEPS.keys():
        raise ValueError(f"steps must be a list of some of {', '.join(STEPS)}; got {steps!r}")
    total = search_length(search, seed)
    listed = listed_cases()
    if not generated:
        del listed["generated"]
    sources = [source for kind in listed.values() for source in kind if source.step in steps]
    for step in STEPS:
        if step in steps:
            sources += [Drawn(recipe, total) for recipe in for_files(step, total, seed)]
    return sources


def may_replace(path: Path, source: Source) -> bool:
    """Only an earlier export may be written over, and not once it holds an answer."""
    if not path.exists() or (path.is_dir() and not files.find(path)):
        return True
    try:
        return answer_in(files.Variables.at(path), source.case()) is None
    except ValueError:
        return False


def answer_in(values: Mapping[str, Any], case: Case) -> Values | None:
    """The results that a program put into a file, which may hold the exported case too. None if it holds only that."""
    results = STEPS[case.step][1]
    is_exported = "step" in values

    def is_an_input(name: str, value: Any) -> bool:
        """Some results have the name of an argument."""
        return is_exported and name in case.inputs and is_rounding_of(value, case.inputs[name])

    def is_our_answer(name: str, value: Any) -> bool:
        return np.array_equal(np.ravel(value), np.ravel(case.outputs.get(name, ())))

    plain = {name: values[name] for name in results if name in values}
    if not all(is_an_input(name, value) for name, value in plain.items()):
        return plain
    marked = {name: values[f"output_{name}"] for name in results if f"output_{name}" in values}
    if not all(is_our_answer(name, value) for name, value in marked.items()):
        return marked
    ours = {*WORDS, *case.inputs, *(f"output_{name}" for name in results)}
    return None if is_exported and ours.issuperset(values) else plain


def is_rounding_of(value: Any, drawn: Matrix) -> bool:
    """A generated case is drawn again to be graded, and its last digits depend on the BLAS and its threads."""
    comparable = isinstance(value, np.ndarray) and value.shape == drawn.shape and value.dtype == drawn.dtype
    return comparable and np.allclose(value, drawn, rtol=0, atol=DOUBLE.stop * np.abs(drawn).max())
