"""Judges any implementation of the steps by certificate. The manual is reference/oracle.md.

    contract.py                  the steps' arguments and results
    verdict.py, wording.py       what the oracle answers
    judge.py, certificates/      `check`, and what makes a result right
    runner.py, suite/            `run`, and its cases
    shrink.py, repeat.py         how a failure is made small, and repeatable
    isolation/                   `run` in a process that may crash
    case.py, calls.py            one call, and how a port's step is called
    exchange.py, grading.py      `export` and `grade`
    files.py, formats.py         their files
    program/                     `replay`, of a whole program
    watcher.py                   `watch`
    promises.py, adapters.py     what is judged in a backend, and other libraries as backends
"""

from sparseref.oracle.case import Case
from sparseref.oracle.exchange import export
from sparseref.oracle.grading import grade
from sparseref.oracle.judge import check
from sparseref.oracle.program import replay
from sparseref.oracle.runner import run
from sparseref.oracle.suite import cases, vectors
from sparseref.oracle.verdict import Report, Verdict
from sparseref.oracle.watcher import WrongStep, watch

__all__ = [
    "Case", "Report", "Verdict", "WrongStep", "cases", "check", "export", "grade", "replay", "run", "vectors", "watch",
]
