"""The `sparseref` command. Each subcommand imports only what it needs."""

import argparse
import importlib.machinery
import importlib.util
import io
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

EXPERIMENTS = (
    "table1", "table1-printed", "table1-pixels", "table2", "table3", "table4", "lcc", "lcc-bounds",
    "ablations", "departures", "speed",
)
BACKENDS = {"fast": "sparseref.fast", "literal": "sparseref.steps"}
EXIT_CODES = {"right": 0, "wrong": 1, "unjudged": 2}
INTERRUPTED = 130  # what a shell reports for Ctrl-C


def demo(arguments: argparse.Namespace) -> int:
    from sparseref.experiments.demo import run

    run()
    return 0


def reproduce(arguments: argparse.Namespace) -> int:
    from sparseref.experiments.reproduce import run

    run(arguments.name, arguments.data, arguments.quick, arguments.out, arguments.folds)
    return 0


def vectors(arguments: argparse.Namespace) -> int:
    from sparseref import oracle

    oracle.export(arguments.folder, arguments.format, generated=arguments.generated)
    generated = ", the generated cases" if arguments.generated else ""
    print(f"Wrote {len(oracle.vectors())} vectors{generated} and manifest.json to {arguments.folder}")
    return 0


def check(arguments: argparse.Namespace) -> int:
    from sparseref import oracle

    precision, tol = arguments.precision, arguments.tol
    if arguments.outputs is not None:
        if arguments.quick or arguments.size or arguments.case or arguments.save:
            raise ValueError("--quick, --size, --case and --save are for a port in Python, not for --outputs")
        report = oracle.grade(arguments.outputs, precision, tol)
    elif arguments.case is not None:
        verdict = oracle.Case.load(arguments.case).run(import_backend(arguments.backend), precision, tol)
        report = oracle.Report((verdict,), precision, tol)
    else:
        backend, sizes = import_backend(arguments.backend), dict(arguments.size)
        report = oracle.run(backend, precision, tol, quick=arguments.quick, sizes=sizes, progress=show_progress)
        show_progress("")
    print(report)
    failed = {verdict.step: verdict.example for verdict in reversed(report.failures) if verdict.example}
    if failed and arguments.save is None and arguments.case is None:
        print("To keep each step's first failing case, add --save DIR.")
    for case in failed.values() if arguments.save else ():
        arguments.save.mkdir(parents=True, exist_ok=True)
        case.save(path := arguments.save / f"{case.name}.npz")
        print(f"Saved {path}. To run it alone, add --case {path}")
    if arguments.json is not None:
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        arguments.json.write_text(json.dumps(report.as_dict(), indent=1) + "\n", encoding="utf-8")
    return EXIT_CODES[report.status]


def show_progress(line: str) -> None:
    """On a terminal, each line replaces the one before."""
    if sys.stderr.isatty():
        print(f"\r{line[:79]:<79}\r", end="", file=sys.stderr, flush=True)
    elif line:
        print(line, file=sys.stderr, flush=True)


def size(text: str) -> tuple[str, int]:
    letter, _, number = text.partition("=")
    if not number.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as N=70000; name the port before --size")
    return letter, int(number)


def import_backend(name: str) -> object:
    """The module in a file or under a name. As under `python`, it may import its neighbours."""
    path = Path(name)
    if name not in BACKENDS and path.exists() and path.suffix.lower() != ".py" and not any(path.glob("*.py")):
        raise ImportError(f"{name} is not Python. To grade the files that another program wrote, use --outputs DIR")
    try:
        if path.suffix.lower() != ".py":
            sys.path.insert(0, str(Path.cwd()))
            return importlib.import_module(BACKENDS.get(name, name))
        sys.path.insert(0, str(path.resolve().parent))
        loader = importlib.machinery.SourceFileLoader(f"_backend_{path.stem}", str(path))
        module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(loader.name, loader))
        module.__file__ = str(path)
        sys.modules[loader.name] = module
        loader.exec_module(module)
        return module
    except (Exception, SystemExit) as error:  # importing runs the user's code
        raise ImportError(f"cannot import the backend {name}: {type(error).__name__}: {error}") from error


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sparseref",
        description="The Max Residual Classifier, supervised local coordinate coding, and an oracle for their ports.",
        epilog="example: sparseref demo",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable[[argparse.Namespace], int], summary: str, example: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(
            action.__name__, help=summary, description=summary, epilog=f"example:\n  sparseref {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        subparser.set_defaults(action=action)
        return subparser

    command(demo, "train both methods on the bundled digits and print their accuracy", "demo")

    sub = command(check, "judge a port: exit 0 if right, 1 if wrong, 2 if it could not be judged",
                  "check my_port.py --precision float32")
    subject = sub.add_mutually_exclusive_group(required=True)
    subject.add_argument("backend", nargs="?", help="FILE.py, a module's name, fast or literal")
    subject.add_argument("--outputs", type=Path, metavar="DIR", help="grade the files that another program wrote")
    sub.add_argument("--precision", choices=("float64", "float32"), default="float64", help="what the port computes in")
    sub.add_argument("--tol", type=float, help="the relative miss to allow an approximate solver")
    sub.add_argument("--quick", action="store_true", help="the stored vectors alone, without the generated cases")
    sub.add_argument("--size", type=size, nargs="+", action="extend", default=[], metavar="LETTER=SIZE",
                     help="add a generated case at your own sizes, such as N=70000 K=5000")
    sub.add_argument("--save", type=Path, metavar="DIR", help="write each step's first failing case to this folder")
    sub.add_argument("--case", type=Path, metavar="FILE", help="run only this saved case")
    sub.add_argument("--json", type=Path, metavar="FILE", help="also write the report to this file")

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
        print(f"sparseref: {str(error) or type(error).__name__}", file=sys.stderr)
        return 2
