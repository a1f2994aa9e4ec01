"""Finds the cause of a wrong result by one rule: put another value in the place of something that the result was
computed from, and judge it again. The substitution explains the result if the result is then right.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from sparseref.oracle.contract import Values
from sparseref.oracle.program.candidates import WRONG_INPUT, Candidates, Substitution
from sparseref.oracle.program.dump import Dump
from sparseref.oracle.program.failure import ALL, Failure, Samples
from sparseref.oracle.program.fitting import fitted
from sparseref.oracle.verdict import Condition, Verdict

SECONDS = 20  # of processor time that the search may take
VERDICTS = 20  # or so many times what the verdict on the result took, if that is more
CLEAR = 10  # a miss of fewer tolerances could be cured by any small change
EVIDENCE = 4  # a result with fewer numbers, or fewer wrong classes, could fit a substitution by chance
NAMED = 3  # the most substitutions that a verdict spells out

NOT_EXPLAINED = ("No other value that was tried for an input or a setting explains the result. So the computation "
                 "itself is probably at fault, or else it was given an input that was not dumped.")
TOO_LITTLE = "No cause was looked for: the result misses by too little, or holds too little, to tell causes apart."
OUT_OF_TIME = ("The search for a cause ran out of time after {trials} trials, none of which explained the result. "
               "To have it finish, replay a smaller run.")


class Finding(NamedTuple):
    """Either a cause, or a sentence that says why none is named."""

    cause: str = ""
    remark: str = ""


class OutOfTime(Exception):
    pass


def explain(failure: Failure, dump: Dump, seconds: float) -> Finding:
    """`seconds` is the processor time that the verdict on the failure took."""
    if not has_evidence(failure):
        return Finding(remark=TOO_LITTLE)
    search = Search(failure, Candidates(failure, dump), max(SECONDS, VERDICTS * seconds))
    try:
        search.run()
    except OutOfTime:
        if not search.found:
            return Finding(remark=OUT_OF_TIME.format(trials=search.trials))
    return Finding(cause=described(search.found)) if search.found else Finding(remark=NOT_EXPLAINED)


def has_evidence(failure: Failure) -> bool:
    if failure.classes is not None:
        return bool(np.count_nonzero(failure.results["predictions"] != failure.classes) >= EVIDENCE)
    counts = [np.count_nonzero(result) for result in failure.results.values()]  # zeros are right for many inputs
    return failure.verdict.worst.ratio >= CLEAR and all(counts) and int(sum(counts)) >= EVIDENCE


def described(found: list[Substitution]) -> str:
    """If several substitutions explain the result, the dump cannot tell which is the cause, so all are named."""
    options = [each.words for each in found[:NAMED]]
    if len(found) > NAMED:
        options.append(f"any of {len(found) - NAMED} other substitutions")
    faults = {each.fault for each in found}
    fault = faults.pop() if len(faults) == 1 else WRONG_INPUT
    return f"{fault}, since the result is right with {', or with '.join(options)}"


class Search:
    def __init__(self, failure: Failure, candidates: Candidates, seconds: float) -> None:
        self.failure = failure
        self.candidates = candidates
        self.deadline = time.thread_time() + seconds  # this clock ignores other programs, and the threads of BLAS
        self.trials = 0
        self.found: list[Substitution] = []
        self.screened: Samples = ALL  # those that a substitution must pass before it is tried on all
        if failure.samples:
            worst = max(failure.verdict.worst.sample, 0)
            self.screened = np.unique([worst, failure.samples - 1])

    def run(self) -> None:
        """The simplest explanations win: a value that is at hand, then any value of one setting, then several."""
        several = chain([self.candidates.all_column_major()], self.candidates.pairs())
        for substitutions in self.candidates.singles(), self.fitted_settings(), several:
            for substitution in substitutions:
                if self.is_explained_by(substitution):
                    self.found.append(substitution)
            if self.found:
                return

    def is_explained_by(self, substitution: Substitution) -> bool:
        sources = substitution.sources()
        results = self.failure.results | substitution.results()
        if not self.trial(sources, results, self.screened).ok or not self.trial(sources, results, ALL).ok:
            return False
        # Some inputs let any result pass, as codes of zeros do any dictionary. They explain nothing.
        scrambled = {name: np.roll(result, 1) for name, result in results.items()}
        return not self.trial(sources, scrambled, ALL).ok

    def trial(self, sources: Values, results: Values, samples: Samples) -> Verdict:
        if time.thread_time() > self.deadline:
            raise OutOfTime
        self.trials += 1
        try:
            with np.errstate(all="ignore"):
                return self.failure.judge(sources, results, samples)
        except (ValueError, MemoryError):
            return replace(self.failure.verdict, conditions=(Condition("the step takes such a value"),))

    def fitted_settings(self) -> Iterator[Substitution]:
        for name, given in self.failure.sources.items():
            if isinstance(given, float):
                value = fitted(partial(self.trial_of_setting, name), given, self.failure.verdict)
                if value is not None and value != given:
                    yield self.candidates.setting(name, value)

    def trial_of_setting(self, name: str, value: float) -> Verdict:
        return self.trial({name: float(value)}, self.failure.results, self.screened)
