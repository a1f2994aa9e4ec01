"""What each subcommand does. Each takes the parsed arguments, and returns the exit code."""

from argparse import Namespace

from sparseref import oracle
from sparseref.cli.output import deliver, require_destinations, showing_progress
from sparseref.experiments.demo import run as run_demo
from sparseref.experiments.own_data import compare_file
from sparseref.experiments.reproduce import run as run_experiment
from sparseref.oracle.isolation.run import run_apart
from sparseref.oracle.isolation.session import TIMEOUT
from sparseref.oracle.isolation.worker import Job
from sparseref.oracle.judge import Judge
from sparseref.oracle.verdict import printable

# The flags of `check` that concern a port in Python, each with its value when it is not given.
PORT_FLAGS = {
    "quick": False, "size": [], "search": None, "seed": 0, "step": None, "keep_going": False, "timeout": TIMEOUT,
    "case": None, "save": None,
}


def demo(arguments: Namespace) -> int:
    run_demo()
    return 0


def check(arguments: Namespace) -> int:
    require_destinations(arguments)
    if arguments.outputs is not None:
        return deliver(graded_outputs(arguments), arguments)
    options = {
        "quick": arguments.quick,
        "sizes": dict(arguments.size),
        "search": arguments.search,
        "seed": arguments.seed,
        "steps": arguments.step,
        "keep_going": arguments.keep_going,
    }
    case = None if arguments.case is None else oracle.Case.load(arguments.case)
    job = Job(arguments.backend, Judge.named(arguments.precision, arguments.tol), options, case)
    timeout = arguments.timeout or None  # 0 means no limit
    with showing_progress() as progress:
        report = run_apart(job, timeout, progress)
    return deliver(report, arguments)


def graded_outputs(arguments: Namespace) -> oracle.Report:
    for name, default in PORT_FLAGS.items():
        if getattr(arguments, name) != default:
            raise ValueError(f"--{name.replace('_', '-')} is for a port in Python, not for --outputs")
    return oracle.grade(arguments.outputs, arguments.precision, arguments.tol)


def replay(arguments: Namespace) -> int:
    require_destinations(arguments)
    report = oracle.replay(arguments.dump, arguments.precision, arguments.tol, arguments.max_samples)
    return deliver(report, arguments)


def vectors(arguments: Namespace) -> int:
    oracle.export(arguments.folder, arguments.format, generated=arguments.generated, search=arguments.search,
                  seed=arguments.seed, steps=arguments.step)
    print(printable(f"Wrote the cases to {arguments.folder}, where manifest.json lists them."))
    return 0


def compare(arguments: Namespace) -> int:
    compare_file(arguments.file, arguments.shots, arguments.methods, arguments.draws, arguments.folds, arguments.out)
    return 0


def reproduce(arguments: Namespace) -> int:
    run_experiment(arguments.name, arguments.data, arguments.quick, arguments.out, arguments.folds)
    return 0
