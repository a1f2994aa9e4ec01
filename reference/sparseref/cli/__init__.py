"""The `sparseref` command.

    arguments.py    the subcommands and their flags
    actions.py      what each subcommand does
    output.py       progress, the printed report, and the files of --json and --save
"""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from sparseref.cli.arguments import build_parser
from sparseref.cli.output import EXIT_CODES
from sparseref.oracle.verdict import cause, printable

INTERRUPTED = 130  # what a shell reports for Ctrl-C
PIPE_CLOSED = 141  # and for a program whose reader has left, as `head` does


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a path or a port's message may hold what the console cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = build_parser().parse_args(argv)
    try:
        return int(arguments.action(arguments))
    except KeyboardInterrupt:
        print("sparseref: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        discard_output()
        return PIPE_CLOSED
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        for line in f"sparseref: {cause(error)}".split("\n"):
            print(printable(line), file=sys.stderr)
        return EXIT_CODES["unjudged"]


def discard_output() -> None:
    """Python flushes both streams as it exits, and would complain of the closed one."""
    with open(os.devnull, "wb") as nowhere, suppress(io.UnsupportedOperation):
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
        os.dup2(nowhere.fileno(), sys.stderr.fileno())
