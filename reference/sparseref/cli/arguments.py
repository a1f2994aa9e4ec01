"""The subcommands and their flags."""

import argparse
import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sparseref.cli import actions
from sparseref.experiments import ladders, own_data
from sparseref.experiments.reproduce import EXPERIMENTS
from sparseref.oracle.contract import STEPS
from sparseref.oracle.exchange import FORMATS
from sparseref.oracle.isolation.session import TIMEOUT
from sparseref.oracle.suite.search import DEFAULT_SEARCH

Action = Callable[[Namespace], int]

LONGEST_TIMEOUT = 1e6  # seconds; systems cannot wait much longer in one call
EXITS = "exit 0 if right, 1 if wrong, 2 if it could not be judged"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="sparseref",
        description="The Max Residual Classifier, supervised local coordinate coding, and an oracle for their ports.",
        epilog="example: sparseref demo",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Action, summary: str, example: str) -> ArgumentParser:
        subparser = commands.add_parser(
            action.__name__, help=summary, description=summary, epilog=f"example:\n  sparseref {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        subparser.set_defaults(action=action)
        return subparser

    command(actions.demo, "train both methods on the bundled digits and print their accuracy", "demo")
    add_check_flags(command(actions.check, f"judge a port's steps: {EXITS}", "check my_port.py --precision float32"))
    add_replay_flags(command(actions.replay, f"judge a whole program by its dump: {EXITS}",
                             "replay dump --precision float32"))
    add_vectors_flags(command(actions.vectors, "write the test vectors for a program in another language",
                              "vectors vectors --format mat"))
    add_compare_flags(command(actions.compare, "compare both methods with their rivals on your own features or kernel",
                              "compare features.npz --shots 5 15 30"))
    add_reproduce_flags(command(actions.reproduce, "rerun one table or the speed benchmark, and record it as JSON",
                                "reproduce table1 --data ~/data --quick"))
    return parser


def add_check_flags(parser: ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("backend", nargs="?", help="FILE.py, a module's name, fast or literal")
    subject.add_argument("--outputs", type=Path, metavar="DIR", help="grade the files that another program wrote")
    add_judging_flags(parser)
    add = parser.add_argument
    add("--quick", action="store_true", help="the stored vectors alone, no hard, generated or drawn cases")
    add("--step", action="append", choices=STEPS, metavar="NAME", help="only this step; repeat the flag for more")
    add("--keep-going", action="store_true", help="go on with a step after its first failure")
    add("--search", type=count, metavar="N", help=f"how many cases to draw for each step (default: {DEFAULT_SEARCH})")
    add("--seed", type=count, metavar="S", help="which cases to draw (default: 0)")
    add("--size", type=size, nargs="+", action="extend", metavar="LETTER=SIZE",
        help="add a generated case at your own sizes, such as N=70000 K=5000")
    add("--timeout", type=seconds, metavar="SECONDS",
        help=f"the most time for one call of the port (default: {TIMEOUT:g}); 0 sets no limit, as for a debugger")
    add("--case", type=Path, metavar="FILE", help="run only this saved case")
    parser.set_defaults(**actions.PORT_FLAGS)


def add_replay_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("dump", type=Path, metavar="DUMP", help="a folder of .npy files, or an .npz or .mat file")
    add_judging_flags(parser)
    add("--max-samples", type=int, metavar="N", help="judge only so many samples of each call in full")
    parser.set_defaults(backend=None, case=None, timeout=TIMEOUT)  # a report is delivered as that of `check` is


def add_judging_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--precision", choices=("float64", "float32"), default="float64", help="what it computes in")
    add("--tol", type=tolerance, action=AddTolerance, metavar="[STEP=]T",
        help="the relative miss to allow an approximate solver: in one step, as lcc_code=1e-4, or in all; "
             "repeat the flag for more steps")
    add("--save", type=Path, metavar="DIR", help="write each step's first failing case to this folder")
    add("--json", type=Path, metavar="FILE", help="also write the report to this file")


def add_vectors_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR")
    add("--format", choices=FORMATS, default="npz", help="npy gives each case a folder of plain arrays (default: npz)")
    add("--step", action="append", choices=STEPS, metavar="NAME", help="only this step; repeat the flag for more")
    add("--generated", action="store_true", help="also the generated cases, which are large")
    add("--search", type=count, default=0, metavar="N", help="also draw so many cases for each step")
    add("--seed", type=count, default=0, metavar="S", help="which cases to draw (default: 0)")


def add_compare_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE.npz",
        help="holds the arrays `labels` and either `features` (a row for each sample) or `kernel`")
    add("--shots", type=count, nargs="+", default=own_data.SHOTS, metavar="M",
        help=f"the numbers of training samples a class (default: {' '.join(map(str, own_data.SHOTS))})")
    add("--methods", nargs="+", metavar="NAME",
        help=f"only these methods (default: {shlex.join(ladders.DEFAULT_METHODS)})")
    add("--draws", type=count, default=own_data.DRAWS, metavar="N",
        help="how often the training samples are drawn (default: %(default)s)")
    add("--folds", type=count, metavar="N",
        help=f"how many of five folds choose the settings (default: enough to hold out {own_data.VALIDATED} samples)")
    add("--out", type=Path, default=Path("results"), metavar="DIR",
        help="the folder for the record and the plot; a run resumes from its record (default: %(default)s)")


def add_reproduce_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", choices=EXPERIMENTS, metavar="NAME", help=", ".join(EXPERIMENTS))
    add("--data", type=Path, metavar="DIR", help="the folder that holds the data sets")
    add("--quick", action="store_true", help="a small run of the same code")
    add("--out", type=Path, metavar="DIR", help="the folder for the record")
    add("--folds", type=int, choices=(1, 5), default=1,
        help="choose settings on one validation split, or on five folds as the paper does")


def count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)


def seconds(text: str) -> float:
    if not 0 <= float(text) <= LONGEST_TIMEOUT:
        raise ArgumentTypeError(f"{text!r} is not from 0 to {LONGEST_TIMEOUT:.0f} seconds; 0 sets no limit")
    return float(text)


def size(text: str) -> tuple[str, int]:
    letter, _, number = text.partition("=")
    if not number.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a size such as N=70000; name the port before --size")
    return letter, int(number)


def tolerance(text: str) -> tuple[str | None, float]:
    """The step, or None for all steps, and its tolerance."""
    step, _, number = text.rpartition("=")
    try:
        return step or None, float(number)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a tolerance such as 1e-6 or lcc_code=1e-4") from None


class AddTolerance(argparse.Action):
    """Gathers the --tol flags into the oracle's `tol`. A lone number is for the steps that have none of their own."""

    def __call__(self, parser: ArgumentParser, arguments: Namespace, value: Any, flag: str | None = None) -> None:
        given = vars(arguments).setdefault("tolerances", {})
        given.update([value])
        own = {step: tol for step, tol in given.items() if step is not None}
        if None not in given:
            arguments.tol = own
        elif not own:
            arguments.tol = given[None]
        else:
            arguments.tol = dict.fromkeys(STEPS, given[None]) | own
