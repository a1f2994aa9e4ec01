"""What the judging subcommands put out: progress, the printed report, and the files of --json and --save."""

import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sparseref.oracle import Case, Report
from sparseref.oracle.isolation.session import TIMEOUT
from sparseref.oracle.verdict import printable
from sparseref.plumbing.atomic import whole_file

EXIT_CODES = {"right": 0, "wrong": 1, "unjudged": 2}
LOG_INTERVAL = 60.0  # seconds between two lines of progress in a pipe or a file: enough to show that the run is alive


@contextmanager
def showing_progress() -> Iterator[Callable[[str], None]]:
    """A function that shows a line of progress. On a terminal, each line replaces the one before."""
    if not sys.stderr.isatty():
        yield ProgressLog()
        return
    try:
        yield overwrite_line
    finally:
        overwrite_line("")


def overwrite_line(line: str) -> None:
    width = shutil.get_terminal_size().columns - 1
    print(f"\r{printable(line)[:width]:<{width}}\r", end="", file=sys.stderr, flush=True)


class ProgressLog:
    """Prints the first line that it gets, and then one for each LOG_INTERVAL."""

    def __init__(self) -> None:
        self.printed_at = -math.inf

    def __call__(self, line: str) -> None:
        if time.monotonic() - self.printed_at >= LOG_INTERVAL:
            print(printable(line), file=sys.stderr, flush=True)
            self.printed_at = time.monotonic()


def require_destinations(arguments: Namespace) -> None:
    """Refuses before the run what could not be written after it."""
    if arguments.save is not None:
        require_writable_folder("--save", arguments.save)
    if arguments.json is None:
        return
    if arguments.json.is_dir():
        raise IsADirectoryError(f"--json takes a file, but {arguments.json} is a folder")
    is_pipe_or_device = arguments.json.exists() and not arguments.json.is_file()
    if not is_pipe_or_device:
        require_writable_folder("--json", arguments.json.resolve().parent)


def require_writable_folder(flag: str, folder: Path) -> None:
    """The folder need not exist yet, if it can be made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise NotADirectoryError(f"{flag} needs a folder that it can write to, and {nearest} is none")


def deliver(report: Report, arguments: Namespace) -> int:
    """Prints the report, writes the files that were asked for, and returns the exit code."""
    print(report, flush=True)
    if arguments.json is not None:
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(arguments.json) as file:
            file.write(f"{json.dumps(report.as_dict(), indent=1)}\n".encode())
    cases = first_failing_cases(report)
    if arguments.save is not None:
        paths = [saved(case, arguments.save) for case in cases]
        for path in paths:
            print(printable(f"Saved {path}. To run it alone: {command_for(path, arguments)}"), flush=True)
    elif cases and arguments.case is None:
        print("To keep each step's first failing case, add --save DIR.", flush=True)
    return EXIT_CODES[report.status]


def first_failing_cases(report: Report) -> list[Case]:
    """For each step, the first case on which it was wrong, or else the one on which it hung."""
    first: dict[str, Case] = {}
    for verdict in report.failures + report.unjudged:
        if verdict.example is not None:
            first.setdefault(verdict.step, verdict.example)
    return list(first.values())


def saved(case: Case, folder: Path) -> Path:
    """A saved case may replace an earlier one, but no other file, such as an answer of the same name."""
    folder.mkdir(parents=True, exist_ok=True)
    name = re.sub(r"[^0-9A-Za-z]", "_", case.name or case.step)
    path = folder / f"{name}.npz"
    while path.exists() and not is_case(path):
        path = path.with_stem(f"{path.stem}_failed")
    case.save(path)
    return path


def is_case(path: Path) -> bool:
    try:
        Case.load(path)
    except ValueError:
        return False
    return True


def command_for(path: Path, arguments: Namespace) -> str:
    """The command that runs a saved case with the settings under which it failed."""
    words = ["sparseref", "check", arguments.backend or "PORT", "--case", str(path)]
    if arguments.precision != "float64":
        words += ["--precision", arguments.precision]
    if isinstance(arguments.tol, Mapping):
        for step, tol in arguments.tol.items():
            words += ["--tol", f"{step}={tol!r}"]
    elif arguments.tol is not None:
        words += ["--tol", repr(arguments.tol)]
    if arguments.timeout != TIMEOUT:
        words += ["--timeout", f"{arguments.timeout:g}"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
