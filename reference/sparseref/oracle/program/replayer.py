"""What the replays of both papers share: answer a call of the loop from the dump, and judge that answer."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from sparseref.oracle.calls import outputs_of
from sparseref.oracle.case import Case
from sparseref.oracle.certificates.eigen import IDLE
from sparseref.oracle.contract import STEPS, Values, arguments_of, read_inputs, require_shapes, sample_count
from sparseref.oracle.judge import PER_SAMPLE, Judge
from sparseref.oracle.program.dump import Dump
from sparseref.oracle.program.failure import ALL, Failure, Samples
from sparseref.oracle.program.substitution import Finding, explain
from sparseref.oracle.verdict import Condition, Verdict
from sparseref.plumbing.arrays import Labels, Vector

Misses = Callable[[Values, Samples], Vector]  # from the sources and the result by name, the miss of each column


class WrongResult(Exception):
    """Ends the replay, since nothing can be built on a wrong result. Its arguments are notes for the report."""


class Replayer:
    def __init__(self, dump: Dump, judge: Judge, verdicts: list[Verdict]) -> None:
        self.dump = dump
        self.judge = judge
        self.verdicts = verdicts
        self.iterations = dump.count("iterations", least=0)
        self.calls: Counter[str] = Counter()
        self.last_inputs: Values = {}  # of the last call, in the form for which its result is right

    def answer(self, step: str, **given: Any) -> Any:
        """Stands in for a step of the loop: returns the program's result for this call, once it has been judged."""
        self.calls[step] += 1
        call = self.calls[step]
        inputs = read_inputs(step, given)
        known = len(self.dump.shapes)
        returned = self.dump.results(step, call, inputs)
        judge = replace(self.judge_for(step, inputs), seed=call, explains=False)
        began = time.thread_time()
        verdict, form = self.best_form(judge, step, inputs, returned)
        seconds = time.thread_time() - began
        verdict = replace(verdict, case=f"call {call}")
        outputs = outputs_of(step, returned, inputs)

        if verdict.status == "wrong":
            finding = Finding()
            if is_well_formed(step, inputs, outputs):
                finding = explain(self.failure(judge, verdict, inputs, outputs, known), self.dump, seconds)
            if not finding.cause:  # it may be a mistake within the step, of those that `check` knows
                mistake = replace(judge, explains=True).verdict(step, form, returned).mistake
                finding = Finding(cause=mistake) if mistake else finding
            self.end(replace(verdict, example=Case(step, form, outputs, f"{step}_call_{call}")), finding)
        self.last_inputs = form
        has_moved = any(earlier.step == step and earlier.ok for earlier in self.verdicts)
        self.verdicts.append(may_be_idle(verdict) if has_moved else verdict)
        results = tuple(outputs.values())
        return results if len(results) > 1 else results[0]

    def best_form(self, judge: Judge, step: str, inputs: Values, returned: Values) -> tuple[Verdict, Values]:
        """The mildest verdict on any form of the inputs, and that form."""
        tried = []
        for form in self.forms(step, inputs):
            verdict = judge.verdict(step, form, returned)
            tried.append((verdict, form))
            if verdict.status != "wrong":
                break
        return min(tried, key=lambda pair: pair[0].worst.severity)

    def failure(self, judge: Judge, verdict: Verdict, inputs: Values, outputs: Values, known: int) -> Failure:
        """Of a call, before which `known` variables of the dump had been read."""
        step = verdict.step

        def judge_again(changed: Values, results: Values, samples: Samples) -> Verdict:
            others = at_samples(inputs | {name: changed[name] for name in changed.keys() & inputs.keys()},
                                arguments_of(step, inputs), samples)
            others = read_inputs(step, others | self.derived(step, changed, samples))
            return self.best_form(judge, step, others, at_samples(results, STEPS[step][1], samples))[0]

        sources, feeds = self.sources(step, inputs)
        samples = sample_count(step, inputs) if step in PER_SAMPLE else 0
        held = list(self.dump.shapes)[:known]
        return Failure(verdict, sources, outputs, judge_again, held, self.last_inputs, samples, feeds)

    def compare(
        self, name: str, promise: str, misses_of: Misses, sources: Values, result: Values, tolerance: float,
        column: str = "sample", classes: Labels | None = None,
    ) -> None:
        """Judges a line of the program that is no step, by its worst column. `result` was the last to be read."""
        def judge_again(changed: Values, results: Values, samples: Samples) -> Verdict:
            misses = np.nan_to_num(misses_of(sources | changed | results, samples), nan=np.inf, posinf=np.inf)
            worst = int(np.argmax(misses))
            where = f"{column} {worst}"
            if misses[worst] > tolerance:
                where += f" ({np.count_nonzero(misses > tolerance)} of {len(misses)} miss)"
            return self.judge.refusal(name, Condition(promise, float(misses[worst]), tolerance, where, sample=worst))

        began = time.thread_time()
        verdict = judge_again({}, result, ALL)
        if verdict.status == "wrong":
            (value,) = result.values()
            held = list(self.dump.shapes)[:-1]
            failure = Failure(verdict, sources, result, judge_again, held, samples=value.shape[-1], classes=classes)
            self.end(verdict, explain(failure, self.dump, seconds=time.thread_time() - began))
        self.verdicts.append(verdict)

    def end(self, verdict: Verdict, finding: Finding) -> NoReturn:
        self.verdicts.append(replace(verdict, mistake=finding.cause))
        raise WrongResult(finding.remark) if finding.remark else WrongResult()

    # MRC has its own versions of the methods below, since its steps take Z and K, which the dump does not hold.

    def forms(self, step: str, inputs: Values) -> list[Values]:
        """The forms in which a right program may have given the step these inputs."""
        return [inputs]

    def judge_for(self, step: str, inputs: Values) -> Judge:
        return self.judge

    def sources(self, step: str, inputs: Values) -> tuple[Values, dict[str, str]]:
        """The arrays and settings behind the inputs, and the matrix that each of the indirect ones feeds."""
        return inputs, {}

    def derived(self, step: str, changed: Values, samples: Samples) -> Values:
        """The inputs that follow by a formula from the changed sources, at these samples."""
        return {}


def at_samples(values: Values, shapes: Mapping[str, str], samples: Samples) -> Values:
    """Samples are the last dimension of an array, and have the letter N or n."""
    return {name: value[..., samples] if shapes[name].endswith(("N", "n")) else value for name, value in values.items()}


def is_well_formed(step: str, inputs: Values, outputs: Values) -> bool:
    try:
        require_shapes(step, inputs, outputs)
    except (ValueError, KeyError):
        return False
    return True


def may_be_idle(verdict: Verdict) -> Verdict:
    """The verdict without the doubt that an A step would pass by doing nothing, as it does once a fit has converged."""
    return replace(verdict, conditions=tuple(each for each in verdict.conditions if each.doubt != IDLE))
