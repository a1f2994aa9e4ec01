"""`grade`: judges the files that another program wrote, which are answers to exported cases, or whole cases."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparseref.oracle import files
from sparseref.oracle.case import Case, Source
from sparseref.oracle.certificates.diagnosis import corroborated
from sparseref.oracle.certificates.objective import set_aside
from sparseref.oracle.contract import STEPS, result_shapes
from sparseref.oracle.exchange import Drawn, answer_in, listed_cases
from sparseref.oracle.formats import listed
from sparseref.oracle.judge import Judge
from sparseref.oracle.suite.search import JUDGED_SAMPLES, undecidable
from sparseref.oracle.verdict import SHOWN, WORDS, Condition, Report, Tol, Verdict, cause

UNNAMED = "arr_0"  # what `numpy.savez` calls an array that is given no name
FLAGS = {"hard": "", "generated": " --generated", "drawn": " --search N"}  # with which each kind is exported
MISSING = "they are missing, since no .npz, .npy or .mat file has this case's name"


def grade(folder: str | Path, precision: str = "float64", tol: Tol = None) -> Report:
    """Judges the files in a folder or a zip archive: answers named after their cases, and whole cases of your own.

    Whoever answers one stored, hard, generated or drawn case of a step owes an answer to all its cases of that kind.
    """
    grader = Grader(Judge.named(precision, tol))
    everything = files.find(Path(folder))
    arrays = {name: opener for name, opener in everything.items() if files.holds_arrays(name, opener)}
    for name, parts in grader.grouped(arrays).items():
        grader.grade(name, parts)
    grader.require_the_rest(unreadable={stem_of(name) for name in everything if name not in arrays})
    notes = list(grader.notes(folder))
    if not arrays:
        notes.insert(0, f"{files.without_arrays(Path(folder), everything)}.")
    report = grader.judge.report(corroborated(grader.ordered()), notes)
    return set_aside(report, {source.name for source in grader.kinds["hard"]})


class Grader:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.kinds = listed_cases()
        self.listed: dict[str, Source] = {source.name: source for kind in self.kinds.values() for source in kind}
        self.too_fine: set[str] = set()  # the cases that this precision cannot decide
        if judge.precision.name == "float32":
            self.too_fine = {source.name for source in self.kinds["stored"] + self.kinds["hard"] if not source.float32}
        self.answers: dict[str, dict[str, Verdict]] = defaultdict(dict)  # for each case, the verdict on each file
        self.undecided: set[str] = set()  # drawn cases, whose inputs nobody has chosen to be decidable
        self.passed_over: list[str] = []

    def source_named(self, name: str) -> Source | None:
        return self.listed.get(name) or Drawn.named(name)

    def grouped(self, found: files.Found) -> dict[str, files.Found]:
        """Each file of arrays stands alone, but the .npy files of one folder count as a file with the folder's name."""
        groups: dict[str, files.Found] = defaultdict(dict)
        for name, opener in found.items():
            is_part = name.lower().endswith(".npy") and self.source_named(stem_of(name)) is None
            group = str(files.as_path(name).parent) if is_part else name
            groups[group][name] = opener
        return groups

    def grade(self, name: str, parts: files.Found) -> None:
        source = self.source_named(stem_of(name))
        title = source.name if source else name
        if title in self.too_fine:
            return
        try:
            verdict = self.verdict_on(name, files.Variables(parts), source)
        except (ValueError, MemoryError) as error:
            step = source.step if source else "a file"
            verdict = self.judge.refusal(step, Condition("not graded", doubt=cause(error)))
        if verdict is not None:
            self.answers[title][name] = replace(verdict, case=title)

    def verdict_on(self, name: str, values: files.Variables, source: Source | None) -> Verdict | None:
        """None if the file holds nothing to judge."""
        if isinstance(source, Drawn):
            return self.verdict_on_drawn(name, values, source)
        if source:
            return verdict_on_answer(name, values, source.case(), self.judge)
        if "step" in values:
            return self.verdict_on_whole_case(name, values)
        require_unrelated(name, values)
        self.passed_over += values.found
        return None

    def verdict_on_drawn(self, name: str, values: Mapping[str, Any], drawn: Drawn) -> Verdict | None:
        """It is judged as `run` judges it."""
        verdict = verdict_on_answer(name, values, drawn.case(), replace(self.judge, max_samples=JUDGED_SAMPLES))
        if verdict is None:
            return None
        if undecidable(verdict):
            self.undecided.add(drawn.name)
            return None
        found = drawn.recipe.summary() if verdict.status == "wrong" else ""
        return replace(verdict, found=found, unjudged="")

    def verdict_on_whole_case(self, name: str, values: Mapping[str, Any]) -> Verdict | None:
        """None if the file is one that we exported, under another name."""
        case = Case.read(name, values)
        source = self.source_named(case.name)
        if source and source.step == case.step and answer_in(values, source.case()) is None:
            return None
        results = STEPS[case.step][1]
        if case.outputs.keys() != results.keys():
            raise ValueError(f"{name} must hold {' and '.join(f'output_{result}' for result in results)}")
        return self.judge.verdict(case.step, case.inputs, case.outputs)

    def require_the_rest(self, unreadable: set[str]) -> None:
        """A missing answer is not a pass. A file that has a case's name and holds no arrays counts as an attempt."""
        answered = self.answers.keys() | self.undecided
        attempted = answered | unreadable
        for kind in self.kinds.values():
            steps = {source.step for source in kind if source.name in attempted}
            for source in kind:
                if source.step in steps and source.name not in answered and source.name not in self.too_fine:
                    self.record_missing(source.step, source.name, MISSING)
        for drawn in searches(attempted):
            self.require_the_search(drawn, answered)

    def require_the_search(self, drawn: Drawn, answered: Collection[str]) -> None:
        """Only the first missing answer is named, since a search may be of any length."""
        names = map(drawn.name_at, range(drawn.total))
        first = next((name for name in names if name not in answered), None)
        if first:
            self.record_missing(drawn.step, first, f"{MISSING}, and later drawn cases may lack answers too")

    def record_missing(self, step: str, title: str, doubt: str) -> None:
        verdict = self.judge.refusal(step, Condition("the outputs", doubt=doubt))
        self.answers[title][""] = replace(verdict, case=title)

    def ordered(self) -> list[Verdict]:
        """One verdict for each case, the listed ones first. Of two answers to one case, the worse counts."""
        titles = [title for title in self.listed if title in self.answers]
        titles += [title for title in self.answers if title not in self.listed]
        return [max(self.answers[title].values(), key=lambda verdict: verdict.worst.severity) for title in titles]

    def notes(self, folder: str | Path) -> Iterator[str]:
        yield from self.disagreements()
        yield from self.unanswered(folder)
        if self.passed_over:
            yield f"Not graded, as neither an answer nor a case of your own: {listed(self.passed_over)}."
        if searches(self.answers):
            yield f"A drawn case was judged in full on up to {JUDGED_SAMPLES} samples, and cheaply on the rest."
        if self.undecided:
            yield f"The drawn cases that could not be decided were left out: {listed(sorted(self.undecided))}."
        if self.too_fine:
            yield "The cases that float32 cannot decide were left out."

    def disagreements(self) -> Iterator[str]:
        disputed = [title for title, answers in self.answers.items() if disagree(answers.values())]
        for title in disputed[:SHOWN]:
            statuses = [f"{name} ({WORDS[verdict.status]})" for name, verdict in self.answers[title].items()]
            yield f"The answers to {title} disagree, and the worse one counts: {listed(statuses)}."
        if len(disputed) > SHOWN:
            yield f"So do the answers to {listed(disputed[SHOWN:])}."

    def unanswered(self, folder: str | Path) -> Iterator[str]:
        """The steps without any answer, and the kinds of cases that the others have not met."""
        graded = {verdict.step for verdict in self.ordered()}
        absent = [step for step in STEPS if step not in graded]
        if absent:
            yield f"{folder} has no answers for: {', '.join(absent)}."
        kinds = {**self.kinds, "drawn": list(filter(None, map(Drawn.named, self.answers)))}
        for kind, flag in FLAGS.items():
            met = {source.step for source in kinds[kind] if source.name in self.answers}
            rest = [step for step in STEPS if step in graded - met]
            if rest:
                yield f"No {kind} case was answered for {', '.join(rest)}. `sparseref vectors DIR{flag}` writes them."


def stem_of(name: str) -> str:
    return files.as_path(name).stem.lower()


def searches(names: Collection[str]) -> Collection[Drawn]:
    """One drawn case among these names for each step, seed and length of a search."""
    drawn = filter(None, map(Drawn.named, sorted(names)))
    return {each.name_at(0): each for each in drawn}.values()


def disagree(verdicts: Collection[Verdict]) -> bool:
    return len({verdict.status for verdict in verdicts}) > 1


def verdict_on_answer(name: str, values: Mapping[str, Any], case: Case, judge: Judge) -> Verdict | None:
    """None if the file holds only the case, as we exported it."""
    shapes = result_shapes(case.step, case.inputs)
    is_unnamed = list(values) in ([UNNAMED], [files.as_path(name).stem])
    if is_unnamed and len(shapes) == 1:
        values = dict(zip(shapes, values.values(), strict=True))
    answer = answer_in(values, case)
    if answer is None:
        return None
    if answer.keys() != shapes.keys():
        raise ValueError(f"{name} must hold {' and '.join(shapes)}, but holds {files.contents(values)}")
    results = {result: files.reshaped(answer[result], shape) for result, shape in shapes.items()}
    return judge.verdict(case.step, case.inputs, results)


def require_unrelated(name: str, variables: Collection[str]) -> None:
    """A file that is passed over must not be a misnamed answer, a case without its `step`, or a program's dump."""
    words = " ".join([stem_of(name), *variables])
    names_a_step = re.search(rf"(?<![a-z])({'|'.join(STEPS)})(?![a-z])|\boutput_", words)
    holds_a_call = any({*arguments, *results} <= set(variables) for arguments, results in STEPS.values())
    if names_a_step or holds_a_call:
        raise ValueError("an answer is named after its case, a case of your own holds `step` as text, and a whole "
                         "program's dump is for `sparseref replay`. If this is none of them, move it away")
