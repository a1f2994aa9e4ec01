"""A wrong result, with all that is needed to judge it again on other values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sparseref.oracle.contract import Values
from sparseref.oracle.verdict import Verdict
from sparseref.plumbing.arrays import Labels

Samples = Labels | slice
ALL = slice(None)


@dataclass(frozen=True)
class Failure:
    """`judge` takes the sources that have changed, the results, and the samples to judge."""

    verdict: Verdict
    sources: Values  # the arrays and settings that the results were computed from
    results: Values
    judge: Callable[[Values, Values, Samples], Verdict]
    held: list[str]  # the dump's variables that the program had by then, the latest last
    before: Mapping[str, Any] = field(default_factory=dict)  # the inputs of the call before
    samples: int = 0  # how many there are, if each is computed by itself
    feeds: Mapping[str, str] = field(default_factory=dict)  # for a source that is no input, the matrix made from it
    classes: Labels | None = None  # if the results are predicted classes, the right ones
