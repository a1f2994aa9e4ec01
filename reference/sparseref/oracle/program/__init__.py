"""`replay`: judges a whole program. Our own loop supplies each step's inputs, and the program's dump its results.

    dump.py            the dump's variables, by name and call
    replayer.py        what both papers share: answer a call from the dump, and judge it
    mrc.py, lcc.py     each paper's loop and prediction
    substitution.py    the search for the cause of a wrong result, which failure.py describes
    candidates.py      the values that it tries
    fitting.py         its search for any value of a real setting
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sparseref.oracle import files
from sparseref.oracle.judge import Judge
from sparseref.oracle.program.dump import Dump
from sparseref.oracle.program.lcc import LCCReplay
from sparseref.oracle.program.mrc import MRCReplay
from sparseref.oracle.program.replayer import WrongResult
from sparseref.oracle.verdict import Condition, Report, Tol, Verdict, cause


def replay(
    dump: str | Path | Mapping[str, Any], precision: str = "float64", tol: Tol = None, max_samples: int | None = None
) -> Report:
    """Judges each call in a program's dump as `check` does, up to the first wrong one, and then its predictions.

    `dump` is a folder of .npy files, an .npz or .mat file, or a dict of arrays. The manual lists its names.
    If the wrong result is right for another value of an input or a setting, its verdict's `mistake` says so.
    """
    judge = Judge.named(precision, tol, max_samples)
    verdicts: list[Verdict] = []
    try:
        contents = Dump(dump if isinstance(dump, Mapping) else files.Variables.at(Path(dump)))
        is_lcc = any(name.startswith(("lcc_", "lambda_")) for name in contents.variables)
        paper = LCCReplay if is_lcc else MRCReplay
        notes = [paper(contents, judge, verdicts).run()]
        contents.require_all_read()
    except WrongResult as wrong:
        notes = [*wrong.args, "The replay ends at the first wrong result."]
    except (ValueError, TypeError, MemoryError) as error:
        verdicts.append(judge.refusal("the dump", Condition("not replayed to its end", doubt=cause(error))))
        notes = ['The names and shapes of a dump are under "A whole program" in the manual.']
    return judge.report(verdicts, notes)
