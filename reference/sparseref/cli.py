"""The `sparseref` command."""

import argparse
import io
import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from sparseref import oracle
from sparseref.experiments.demo import run as run_demo
from sparseref.experiments.reproduce import EXPERIMENTS
from sparseref.experiments.reproduce import run as run_experiment
from sparseref.oracle.isolation import run_apart
from sparseref.oracle.judge import Judge
from sparseref.oracle.verdict import cause, printable
from sparseref.plumbing.atomic import whole_file

Action = Callable[[argparse.Namespace], int]

EXIT_CODES = {"right": 0, "wrong": 1, "unjudged": 2}
INTERRUPTED = 130  # what a shell reports for Ctrl-C


def demo(arguments: argparse.Namespace) -> int:
    run_demo()
    return 0


def reproduce(arguments: argparse.Namespace) -> int:
    run_experiment(arguments.name, arguments.data, arguments.quick, arguments.out, arguments.folds)
    return 0


def vectors(arguments: argparse.Namespace) -> int:
    oracle.export(arguments.folder, arguments.format, generated=arguments.generated)
    print(printable(f"Wrote the cases to {arguments.folder}, where manifest.json lists them."))
    return 0


def check(arguments: argparse.Namespace) -> int:
    require_destinations(arguments)
    if arguments.outputs is not None:
        if arguments.quick or arguments.size or arguments.case or arguments.save:
            raise ValueError("--quick, --size, --case and --save are for a port in Python, not for --outputs")
        return deliver(oracle.grade(arguments.outputs, arguments.precision, arguments.tol), arguments)
    judge, case = Judge.named(arguments.precision, arguments.tol), arguments.case and oracle.Case.load(arguments.case)
    report = run_apart(arguments.backend, judge, arguments.quick, dict(arguments.size), case, show_progress)
    show_progress("")
    return deliver(report, arguments)


def replay(arguments: argparse.Namespace) -> int:
    require_destinations(arguments)
    return deliver(oracle.replay(arguments.dump, arguments.precision, arguments.tol, arguments.max_samples), arguments)


def require_destinations(arguments: argparse.Namespace) -> None:
    """Refuses before the run what could not be written after it."""
    folders = {"--save": arguments.save}
    if arguments.json is not None and arguments.json.is_dir():
        raise IsADirectoryError(f"--json takes a file, but {arguments.json} is a folder")
    if arguments.json is not None and (arguments.json.is_file() or not arguments.json.exists()):  # and so no pipe
        folders["--json"] = arguments.json.resolve().parent
    for flag, folder in folders.items():
        if folder is not None:
            nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
            if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
                raise NotADirectoryError(f"{flag} needs a folder that it can write to, and {nearest} is none")


def deliver(report: oracle.Report, arguments: argparse.Namespace) -> int:
    """Prints the report, writes the files that were asked for, and returns the exit code."""
    print(report, flush=True)
    if arguments.json is not None:
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(arguments.json) as file:
            file.write(f"{json.dumps(report.as_dict(), indent=1)}\n".encode())
    failed = {verdict.step: verdict.example for verdict in reversed(report.failures) if verdict.example}
    if failed and arguments.save is None and arguments.case is None:
        print("To keep each step's first failing case, add --save DIR.")
    for case in failed.values() if arguments.save else ():
        arguments.save.mkdir(parents=True, exist_ok=True)
        case.save(path := free_path(arguments.save, case.name or case.step))
        print(printable(f"Saved {path}. To run it alone: sparseref check PORT --case {shlex.quote(str(path))}"))
    return EXIT_CODES[report.status]


def free_path(folder: Path, name: str) -> Path:
    """A saved case may replace an earlier one, but no other file, such as an answer of the same name."""
    path = folder / f"{re.sub(r'[^0-9A-Za-z]', '_', name)}.npz"
    with suppress(ValueError):
        if not path.exists() or oracle.Case.load(path):
            return path
    return free_path(folder, f"{name}_failed")


def show_progress(line: str) -> None:
    """On a terminal, each line replaces the one before."""
    line = printable(line)
    if sys.stderr.isatty():
        print(f"\r{line[:79]:<79}\r", end="", file=sys.stderr, flush=True)
    elif line:
        print(line, file=sys.stderr, flush=True)


def size(text: str) -> tuple[str, int]:
    letter, _, number = text.partition("=")
    if not number.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as N=70000; name the port before --size")
    return letter, int(number)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sparseref",
        description="The Max Residual Classifier, supervised local coordinate coding, and an oracle for their ports.",
        epilog="example: sparseref demo",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Action, summary: str, example: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(
            action.__name__, help=summary, description=summary, epilog=f"example:\n  sparseref {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        subparser.set_defaults(action=action)
        return subparser

    command(demo, "train both methods on the bundled digits and print their accuracy", "demo")

    def judging(action: Action, summary: str, example: str) -> argparse.ArgumentParser:
        sub = command(action, f"{summary}: exit 0 if right, 1 if wrong, 2 if it could not be judged", example)
        sub.add_argument("--precision", choices=("float64", "float32"), default="float64", help="what it computes in")
        sub.add_argument("--tol", type=float, help="the relative miss to allow an approximate solver")
        sub.add_argument("--save", type=Path, metavar="DIR", help="write each step's first failing case to this folder")
        sub.add_argument("--json", type=Path, metavar="FILE", help="also write the report to this file")
        return sub

    sub = judging(check, "judge a port's steps", "check my_port.py --precision float32")
    subject = sub.add_mutually_exclusive_group(required=True)
    subject.add_argument("backend", nargs="?", help="FILE.py, a module's name, fast or literal")
    subject.add_argument("--outputs", type=Path, metavar="DIR", help="grade the files that another program wrote")
    sub.add_argument("--quick", action="store_true", help="the stored vectors alone, no hard or generated cases")
    sub.add_argument("--size", type=size, nargs="+", action="extend", default=[], metavar="LETTER=SIZE",
                     help="add a generated case at your own sizes, such as N=70000 K=5000")
    sub.add_argument("--case", type=Path, metavar="FILE", help="run only this saved case")

    sub = judging(replay, "judge a whole program by its dump", "replay dump --precision float32")
    sub.add_argument("dump", type=Path, metavar="DUMP", help="a folder of .npy files, or an .npz or .mat file")
    sub.add_argument("--max-samples", type=int, metavar="N", help="judge only so many samples of each call in full")
    sub.set_defaults(case=None)

    sub = command(vectors, "write the test vectors for a program in another language", "vectors vectors --format mat")
    sub.add_argument("folder", type=Path, metavar="DIR")
    sub.add_argument("--format", choices=("npz", "mat"), default="npz")
    sub.add_argument("--generated", action="store_true", help="also the generated cases, which are large")

    sub = command(reproduce, "rerun one table or the speed benchmark, and record it as JSON",
                  "reproduce table1 --data ~/data --quick")
    sub.add_argument("name", choices=EXPERIMENTS, metavar="NAME", help=", ".join(EXPERIMENTS))
    sub.add_argument("--data", type=Path, metavar="DIR", help="the folder that holds the data sets")
    sub.add_argument("--quick", action="store_true", help="a small run of the same code")
    sub.add_argument("--out", type=Path, metavar="DIR", help="the folder for the record")
    sub.add_argument("--folds", type=int, choices=(1, 5), default=1,
                     help="choose settings on one validation split, or on five folds as the paper does")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a path or a port's message may hold what the console cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = build_parser().parse_args(argv)
    try:
        return int(arguments.action(arguments))
    except KeyboardInterrupt:
        print("sparseref: interrupted", file=sys.stderr)
        return INTERRUPTED
    except (ValueError, OSError, ImportError, MemoryError) as error:
        for line in f"sparseref: {cause(error)}".split("\n"):
            print(printable(line), file=sys.stderr)
        return 2
