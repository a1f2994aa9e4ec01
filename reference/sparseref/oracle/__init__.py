"""Judges any implementation of the steps by certificate. The manual is reference/README.md.

    contract.py                        the steps' arguments and results
    pursuit.py, lasso.py, least_squares.py, eigen.py, printed.py     the certificates
    greedy.py, lockstep.py             the pursuits that they follow: all of one sample, and one of each of many
    tolerance.py, verdict.py           what a miss is held against, and how it is reported
    judge.py, sampling.py              `check`
    diagnosis.py, mistakes.py          the likely cause of a failure
    suite.py, generated.py, draws.py   `run`, on stored and generated cases
    case.py, files.py, exchange.py     cases as files: `export` and `grade`
    watcher.py, adapters.py            `watch`, and other libraries as backends
"""

from sparseref.oracle.case import Case
from sparseref.oracle.exchange import export, grade
from sparseref.oracle.judge import check
from sparseref.oracle.suite import cases, run, vectors
from sparseref.oracle.verdict import Report, Verdict
from sparseref.oracle.watcher import WrongStep, watch

__all__ = ["Case", "Report", "Verdict", "WrongStep", "cases", "check", "export", "grade", "run", "vectors", "watch"]
