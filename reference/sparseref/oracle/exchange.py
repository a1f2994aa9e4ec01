"""Files for programs in other languages: `export` writes the cases, and `grade` judges what comes back."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sparseref.oracle import files
from sparseref.oracle.case import WORDS, Case
from sparseref.oracle.certificates.diagnosis import corroborated
from sparseref.oracle.certificates.tolerance import DOUBLE
from sparseref.oracle.contract import STEPS, Values, result_shapes
from sparseref.oracle.judge import Judge
from sparseref.oracle.suite import vectors
from sparseref.oracle.suite.generated import recipes
from sparseref.oracle.suite.hard import Hard, hard_recipes
from sparseref.oracle.suite.recipe import Recipe
from sparseref.oracle.verdict import Condition, Report, Verdict, cause
from sparseref.plumbing.arrays import Matrix
from sparseref.plumbing.atomic import whole_file


def on_file() -> dict[str, Recipe]:
    """The generated cases that make sense as files: layouts and repeated calls do not."""
    in_memory = ("fortran", "strided", "again", "same_atoms")
    return {each.name: each for step in STEPS for each in recipes(step) if each.twist not in in_memory}


def export(folder: str | Path, format: str = "npz", *, generated: bool = False) -> None:
    """Writes manifest.json and a file for each stored vector and hard case, and on request each generated one."""
    if format not in ("npz", "mat"):
        raise ValueError(f'format must be "npz" or "mat"; got {format!r}')
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / "manifest.json"
    if manifest.exists() and b'"catches"' not in manifest.read_bytes():
        raise FileExistsError(f"{manifest} exists and does not list test vectors; choose another folder")
    cases = vectors() + [each.case() for each in hard_recipes(dict.fromkeys(STEPS))]
    cases += [recipe.case() for recipe in on_file().values() if generated]
    for case in cases:
        path = folder / f"{case.name}.{format}"
        if path.exists() and answer_in(files.Variables.at(path), case) is not None:
            raise FileExistsError(f"{path} exists and is not a test vector; choose another folder")
    entries = []
    for case in cases:
        case.save(folder / f"{case.name}.{format}")
        entries.append({"name": case.name, "file": f"{case.name}.{format}", "step": case.step, "catches": case.catches,
                        "float32": case.float32, "inputs": list(case.inputs), "outputs": list(STEPS[case.step][1])})
    with whole_file(manifest) as file:
        file.write(f"{json.dumps({'schema': files.SCHEMA, 'vectors': entries}, indent=1)}\n".encode())


def answer_in(values: Mapping[str, Any], case: Case) -> Values | None:
    """The results that a program put into a file, which may hold the exported case too. None if it holds only that."""
    results, exported = STEPS[case.step][1], "step" in values
    plain = {key: values[key] for key in results if key in values}
    if not all(exported and key in case.inputs and is_rounding_of(plain[key], case.inputs[key]) for key in plain):
        return plain
    marked = {key: values[f"output_{key}"] for key in results if f"output_{key}" in values}
    if not all(np.array_equal(np.ravel(marked[key]), np.ravel(case.outputs.get(key, ()))) for key in marked):
        return marked
    ours = {*WORDS, *case.inputs, *(f"output_{key}" for key in results)}
    return None if exported and ours.issuperset(values) else plain


def is_rounding_of(value: Any, drawn: Matrix) -> bool:
    """A generated case is drawn again to be graded, and its last digits depend on the BLAS and its threads."""
    comparable = isinstance(value, np.ndarray) and value.shape == drawn.shape and value.dtype == drawn.dtype
    return comparable and np.allclose(value, drawn, rtol=0, atol=DOUBLE.stop * np.abs(drawn).max())


def grade(folder: str | Path, precision: str = "float64", tol: float | None = None) -> Report:
    """Judges the files in a folder or a zip archive: answers named after their cases, and whole cases of your own."""
    judge = Judge.named(precision, tol)
    everything = files.find(Path(folder))
    found = {name: opener for name, opener in everything.items() if files.holds_arrays(name, opener)}
    stored, generated = {case.name: case for case in vectors()}, on_file()
    hard = {each.name: each for each in hard_recipes(dict.fromkeys(STEPS))}
    known: dict[str, Case | Hard | Recipe] = {**stored, **hard, **generated}
    is_single = judge.precision.name == "float32"
    too_fine = {name for name, case in (stored | hard).items() if is_single and not case.float32}
    verdicts: dict[str, Verdict] = {}
    passed_over: list[str] = []
    for name, parts in grouped(found, known).items():
        subject = known.get(stem_of(name))
        title = subject.name if subject else name
        if title in too_fine:
            continue
        try:
            values = files.Variables(parts)
            if subject:
                verdict = grade_answer(subject.case(), name, values, judge)
            elif "step" in values:
                verdict = grade_whole_case(name, values, judge, known)
            else:
                require_unrelated(name, values)
                verdict, passed_over = None, [*passed_over, *parts]
        except (ValueError, MemoryError) as error:
            verdict = judge.refusal(subject.step if subject else "a file", Condition("not graded", doubt=cause(error)))
        if verdict is not None:  # of two answers to one case, the worse counts
            verdict = replace(verdict, case=title)
            verdicts[title] = max(verdict, verdicts.get(title, verdict), key=lambda each: each.worst.severity)

    attempted = {*verdicts, *(stem_of(name) for name in everything.keys() - found.keys())}
    missing = Condition("the outputs", doubt="no file of arrays (.npz, .npy or .mat) with this name holds them")
    for kind in stored, hard, generated:
        answered = {case.step for name, case in kind.items() if name in attempted}
        for name in kind.keys() - verdicts.keys() - too_fine:
            if kind[name].step in answered:
                verdicts[name] = replace(judge.refusal(kind[name].step, missing), case=name)
    order = {name: place for place, name in enumerate(known)}
    ordered = [verdicts[name] for name in sorted(verdicts, key=lambda name: order.get(name, len(order)))]
    remarks = list(notes(folder, verdicts, hard, generated, passed_over))
    remarks += ["The cases that float32 cannot decide were left out."] if is_single else []
    return Report(corroborated(ordered), judge.precision.name, judge.precision.tol, tuple(remarks))


def stem_of(name: str) -> str:
    return files.as_path(name).stem.lower()


def grouped(found: dict[str, files.Opener], known: Collection[str]) -> dict[str, dict[str, files.Opener]]:
    """Each file of arrays stands alone, but the .npy files of one folder count as a file with the folder's name."""
    groups: dict[str, dict[str, files.Opener]] = {}
    for name in found:
        is_part = name.lower().endswith(".npy") and stem_of(name) not in known
        groups.setdefault(str(files.as_path(name).parent) if is_part else name, {})[name] = found[name]
    return groups


def notes(
    folder: str | Path, verdicts: dict[str, Verdict], hard: Collection[str], generated: Collection[str],
    passed_over: list[str],
) -> Iterator[str]:
    if missing := [step for step in STEPS if all(verdict.step != step for verdict in verdicts.values())]:
        yield f"{folder} has no answers for: {', '.join(missing)}."
    if passed_over:
        yield f"Not graded, as neither an answer nor a case of your own: {', '.join(passed_over)}."
    for kind, cases, flag in ("hard", hard, ""), ("generated", generated, " --generated"):
        answered = {verdict.step for name, verdict in verdicts.items() if name in cases}
        if rest := [step for step in STEPS if step not in missing and step not in answered]:
            yield f"No {kind} case was answered for {', '.join(rest)}. `sparseref vectors DIR{flag}` writes them."


def grade_answer(case: Case, name: str, values: Mapping[str, Any], judge: Judge) -> Verdict | None:
    shapes = result_shapes(case.step, case.inputs)
    if len(shapes) == 1 and list(values) == [files.as_path(name).stem]:  # one array, without a name of its own
        values = dict(zip(shapes, values.values(), strict=True))
    if (answer := answer_in(values, case)) is None:
        return None
    if answer.keys() != shapes.keys():
        raise ValueError(f"{name} must hold {' and '.join(shapes)}, but holds {', '.join(values) or 'nothing'}")
    return judge.verdict(case.step, case.inputs, {key: files.reshaped(answer[key], shapes[key]) for key in shapes})


def grade_whole_case(
    name: str, values: Mapping[str, Any], judge: Judge, known: Mapping[str, Case | Hard | Recipe]
) -> Verdict | None:
    """None if the file is one that we exported, under another name."""
    case = Case.read(name, values)
    if case.name in known and known[case.name].step == case.step and answer_in(values, known[case.name].case()) is None:
        return None
    if case.outputs.keys() != STEPS[case.step][1].keys():
        raise ValueError(f"{name} must hold {' and '.join(f'output_{key}' for key in STEPS[case.step][1])}")
    return judge.verdict(case.step, case.inputs, case.outputs)


def require_unrelated(name: str, variables: Collection[str]) -> None:
    """A file that is passed over must not be a misnamed answer, a case without its `step`, or a program's dump."""
    words = " ".join([stem_of(name), *variables])
    whole = any({*arguments, *results} <= set(variables) for arguments, results in STEPS.values())
    if whole or re.search(rf"(?<![a-z])({'|'.join(STEPS)})(?![a-z])|\boutput_", words):
        raise ValueError("an answer is named after its case, a case of your own holds `step` as text, and a whole "
                         "program's dump is for `sparseref replay`. If this is none of them, move it away")
