"""Tries a port in a process of its own, so that a crash of its compiled code still ends in a report."""

import faulthandler
import importlib.machinery
import importlib.util
import multiprocessing
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

from sparseref.oracle.case import Case
from sparseref.oracle.judge import Judge
from sparseref.oracle.runner import Trial, run
from sparseref.oracle.verdict import Condition, Report, Verdict
from sparseref.plumbing.backend import NAMED

KILLED = "the system stops a process so when memory runs out; check the step at smaller sizes"
CUT_SHORT = "The run ended with that process, so the later cases were not tried."


def run_apart(
    port: str, judge: Judge, quick: bool, sizes: Mapping[str, int], only: Case | None, progress: Callable[[str], object]
) -> Report:
    """`run`, or `only` one case, on the port in this file or module."""
    inbox, outbox = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.Process(target=serve, args=(inbox, outbox, port, judge, quick, sizes, only))
    child.start()
    outbox.close()
    trial, verdicts = None, list[Verdict]()
    try:
        while child.is_alive() or inbox.poll():  # the port's own workers may outlive it, and keep the pipe open
            if not inbox.poll(0.1):
                continue
            try:
                message = inbox.recv()
            except (EOFError, OSError):
                break
            if isinstance(message, BaseException):
                raise message
            if isinstance(message, Report):
                return message
            verdicts += message.verdicts
            trial = message._replace(verdicts=verdicts)
            progress(str(trial))
    finally:
        child.join(timeout=2)
        child.kill()
        child.join()
        inbox.close()
    if trial is None:
        raise ImportError(f"cannot import the backend {port}: {ending(child.exitcode)}")
    verdicts.append(crash(trial, ending(child.exitcode), judge))
    return Report(tuple(verdicts), judge.precision.name, judge.precision.tol, (CUT_SHORT,))


def ending(code: int | None) -> str:
    names = {-number: number.name for number in signal.Signals}
    return f"the process ended with {names.get(code or 0, f'exit code {code}')}"


def crash(trial: Trial, how: str, judge: Judge) -> Verdict:
    source, killed = trial.source, how.endswith("SIGKILL")
    verdict = judge.refusal(source.step, Condition(f"the step did not return: {how}", doubt=KILLED if killed else ""))
    return replace(verdict, case=source.name, example=None if killed else replace(source.case(), outputs={}))


def serve(
    inbox: Connection, outbox: Connection, port: str, judge: Judge, quick: bool, sizes: Mapping[str, int],
    only: Case | None,
) -> None:
    """The child sends each trial before it begins, with the verdicts that are new, and then the report or an error."""
    inbox.close()  # so that it ends at its next message if the parent is gone
    with suppress(OSError):
        sys.stdin = open(0, closefd=False)  # noqa: SIM115  multiprocessing closed it, and a debugger needs it
        faulthandler.enable(2)  # before the import, so that a runtime which the port loads can take the signals over
    sent = 0

    def announce(trial: Trial) -> None:
        nonlocal sent
        outbox.send(trial._replace(verdicts=trial.verdicts[sent:]))
        sent = len(trial.verdicts)

    precision, tol = judge.precision.name, judge.precision.tol
    try:
        backend = import_backend(port)
        if only is None:
            outbox.send(run(backend, precision, tol, quick=quick, sizes=sizes, progress=announce))
        else:
            announce(Trial(only, 1, []))
            outbox.send(Report((only.tried(backend, judge),), precision, tol))
    except (Exception, KeyboardInterrupt) as error:
        with suppress(BrokenPipeError):
            outbox.send(error)


def import_backend(name: str) -> object:
    """The module in a file or under a name. As under `python`, it may import its neighbours."""
    path = Path(name)
    if name not in NAMED and path.exists() and path.suffix.lower() != ".py" and not any(path.glob("*.py")):
        raise ImportError(f"{name} is not Python. To grade the files that another program wrote, use --outputs DIR")
    try:
        if path.suffix.lower() != ".py":
            sys.path.insert(0, str(Path.cwd()))
            return importlib.import_module(NAMED.get(name, name))
        sys.path.insert(0, str(path.resolve().parent))
        loader = importlib.machinery.SourceFileLoader(f"_backend_{path.stem}", str(path))
        module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(loader.name, loader))
        module.__file__ = str(path)
        sys.modules[loader.name] = module
        loader.exec_module(module)
        return module
    except (Exception, SystemExit) as error:  # importing runs the user's code
        raise ImportError(f"cannot import the backend {name}: {type(error).__name__}: {error}") from error
