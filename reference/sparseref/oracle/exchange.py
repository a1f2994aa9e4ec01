"""Files for programs in other languages: `export` writes the cases, and `grade` judges what comes back."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from sparseref.atomic import whole_file
from sparseref.oracle import files
from sparseref.oracle.case import Case, text
from sparseref.oracle.contract import STEPS, Values, result_shapes
from sparseref.oracle.judge import Judge
from sparseref.oracle.suite import vectors
from sparseref.oracle.suite.generated import Recipe, recipes
from sparseref.oracle.verdict import Condition, Report, Verdict


def on_file() -> dict[str, Recipe]:
    """The generated cases that make sense as files: layouts and repeated calls do not."""
    return {each.name: each for step in STEPS for each in recipes(step) if each.twist in ("", "empty_class")}


def export(folder: str | Path, format: str = "npz", *, generated: bool = False) -> None:
    """Writes manifest.json and a file for each stored vector, and on request for each generated case too."""
    if f".{format}" not in files.FORMATS:
        raise ValueError(f'format must be "npz" or "mat"; got {format!r}')
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / "manifest.json"
    if manifest.exists() and b'"catches"' not in manifest.read_bytes():
        raise FileExistsError(f"{manifest} exists and does not list test vectors; choose another folder")
    cases = vectors() + [recipe.case() for recipe in on_file().values() if generated]
    for case in cases:
        path = folder / f"{case.name}.{format}"
        if path.exists() and not is_untouched(files.read(str(path), files.opener(path)), case):
            raise FileExistsError(f"{path} exists and is not a test vector; choose another folder")
    entries = []
    for case in cases:
        case.save(folder / f"{case.name}.{format}")
        entries.append({"name": case.name, "file": f"{case.name}.{format}", "step": case.step, "catches": case.catches,
                        "float32": case.float32, "inputs": list(case.inputs), "outputs": list(STEPS[case.step][1])})
    with whole_file(manifest) as file:
        file.write(f"{json.dumps({'schema': files.SCHEMA, 'vectors': entries}, indent=1)}\n".encode())


def is_untouched(values: Values, case: Case) -> bool:
    """Is this the exported file itself, with no answer added?"""
    results = STEPS[case.step][1]
    ours = all((f"output_{name}" in values) == bool(case.outputs) for name in results)
    return "step" in values and ours and all(
        np.shape(values[name]) == np.shape(case.inputs[name]) and np.allclose(values[name], case.inputs[name], 1e-12, 0)
        if name in case.inputs and name in values else name not in values
        for name in results
    )


def grade(folder: str | Path, precision: str = "float64", tol: float | None = None) -> Report:
    """Judges the files in a folder or a zip archive: answers named after their cases, and whole cases of your own."""
    judge = Judge.named(precision, tol)
    stored, generated = {case.name: case for case in vectors()}, on_file()
    verdicts: dict[str, Verdict] = {}
    passed_over = []
    for name, opener in files.find(Path(folder)).items():
        stem = files.base_name(name).stem
        if stem in generated:
            verdict = grade_answer(generated[stem].case(), name, opener, judge)
        elif stem in stored:
            decidable = stored[stem].float32 or judge.precision.name == "float64"
            verdict = grade_answer(stored[stem], name, opener, judge) if decidable else None
        else:
            stem, verdict = name, grade_whole_case(name, opener, judge, stored)
            passed_over += [name] if verdict is None else []
        if verdict is not None:  # of two answers to one case, the worse counts
            verdicts[stem] = max(verdict, verdicts.get(stem, verdict), key=lambda each: each.worst.severity)

    for owed in ({case.name: case.step for case in vectors(precision=precision)},
                 {name: recipe.step for name, recipe in generated.items()}):
        answered = {step for name, step in owed.items() if name in verdicts}
        missing = Condition("the outputs", doubt="no file is named after this vector")
        verdicts |= {name: replace(judge.refusal(step, missing), case=name)
                     for name, step in owed.items() if step in answered and name not in verdicts}
    order = {name: place for place, name in enumerate([*stored, *generated])}
    ordered = [verdicts[name] for name in sorted(verdicts, key=lambda name: order.get(name, len(order)))]
    return Report(tuple(ordered), judge.precision.name, judge.precision.tol,
                  tuple(notes(folder, ordered, bool(verdicts.keys() & generated.keys()), passed_over)))


def notes(folder: str | Path, verdicts: list[Verdict], has_generated: bool, passed_over: list[str]) -> Iterator[str]:
    if missing := [step for step in STEPS if all(verdict.step != step for verdict in verdicts)]:
        yield f"{folder} has no .npz or .mat file with answers for: {', '.join(missing)}."
    if passed_over:
        yield f"Not graded, as neither an answer nor a readable case of your own: {', '.join(passed_over)}."
    if verdicts and not has_generated:
        yield "No generated case was answered. `sparseref vectors DIR --generated` writes them, at awkward sizes."


def grade_answer(case: Case, name: str, opener: files.Opener, judge: Judge) -> Verdict | None:
    shapes = result_shapes(case.step, case.inputs)
    try:
        wanted = [*shapes, *([] if case.outputs else [f"output_{key}" for key in shapes])]
        values = files.read(name, opener, wanted)
    except ValueError as error:
        return replace(judge.refusal(case.step, Condition("the outputs", doubt=str(error))), case=case.name)
    if is_untouched(values, case):
        return None
    if not case.outputs:  # a generated case holds no answer of ours, so this one is the program's
        values |= {key: values[f"output_{key}"] for key in shapes if f"output_{key}" in values}
    if shapes.keys() <= values.keys():
        outputs = {key: files.reshaped(key, values[key], shape) for key, shape in shapes.items()}
        return replace(judge.verdict(case.step, case.inputs, outputs), case=case.name)
    doubt = f"{name} must hold {' and '.join(shapes)}, but holds {', '.join(values) or 'nothing'}"
    return replace(judge.refusal(case.step, Condition("the outputs", doubt=doubt)), case=case.name)


def grade_whole_case(name: str, opener: files.Opener, judge: Judge, stored: dict[str, Case]) -> Verdict | None:
    """None if the file cannot be read, names no step, or is one of our vectors under another name."""
    try:
        words = files.read(name, opener, ["step", "name"])
    except ValueError:
        return None
    if "step" not in words:
        return None
    try:
        case = Case.read(name, opener)
        ours = stored.get(case.name)
        if ours and all(np.array_equal(case.outputs.get(key, ()), value) for key, value in ours.outputs.items()):
            return None
        if case.outputs.keys() != STEPS[case.step][1].keys():
            raise ValueError(f"{name} must hold {' and '.join(f'output_{key}' for key in STEPS[case.step][1])}")
    except ValueError as error:
        return replace(judge.refusal(text(words["step"]), Condition("the case", doubt=str(error))), case=name)
    return replace(judge.verdict(case.step, case.inputs, case.outputs), case=name)
