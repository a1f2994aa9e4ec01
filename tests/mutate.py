"""Mutation testing of the literal form, with mutmut. It is not in CI, and needs `pip install -e ".[test,mutation]"`.

    python tests/mutate.py run         try each mutant that has no verdict yet; interrupt it at will
    python tests/mutate.py results     list the survivors, which tests/survivors.txt should explain
    python tests/mutate.py show NAME   one mutant, as a diff

The estimates of memory are left out: they are rough, and tests/test_memory.py holds them against measured peaks.
Keep the ids of the selected tests in ASCII, or mutmut calls their mutants "suspicious".
The arguments go to mutmut, which works on a copy under build/. There this file is also a plugin of pytest.
"""

import ast
import os
import re
import shutil
import signal
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "build/mutation"
FAR = r"\[.*(fast|watch)|test_fast_|iterative_start|estimator|is_saved|shrugs|faulty_loss"  # tests of other layers
PATIENCE = 2  # seconds of processor time for one test. Beyond them, a mutant is taken to loop for ever.

CONFIGURATION = """[mutmut]
source_paths = src
only_mutate =
    src/sparseref/mrc/*.py
    src/sparseref/lcc/*.py
    src/sparseref/solvers/*.py
    src/sparseref/kernels.py
do_not_mutate = */memory.py
pytest_add_cli_args_test_selection =
    tests/mrc
    tests/lcc
    tests/solvers
    tests/test_kernels.py
    tests/test_properties.py
    tests/test_arguments.py
    tests/test_backend.py
pytest_add_cli_args =
    -pmutate
    -pno:cacheprovider
    --disable-plugin-autoload
    --assert=plain
    --tb=no
disable_mutation_types =
    string
    assignment
    argument
use_git_change_detection = false
track_dependencies = false
timeout_constant = 100000
"""


def undecorated(source):
    """The same module with `f = decorator(f)` after each function, since mutmut passes over decorated ones."""
    lines = source.split("\n")
    functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    for f in sorted(functions, key=lambda f: -f.lineno):
        for decorator in f.decorator_list:
            if (name := ast.unparse(decorator)) != "classmethod":  # which mutmut knows
                lines.insert(f.end_lineno, f"{' ' * f.col_offset}{f.name} = {name}({f.name})")
                lines[decorator.lineno - 1] = ""
    return "\n".join(lines)


def copy_project():
    """Replace all the code of an earlier run. Its verdicts stay, and mutmut forgets those that an edit has outdated."""
    for path in COPY.rglob("*.py"):
        path.unlink()
    shutil.copytree(ROOT / "reference/sparseref", COPY / "src/sparseref", dirs_exist_ok=True)
    shutil.copytree(ROOT / "tests", COPY / "tests", dirs_exist_ok=True)
    shutil.copy(ROOT / "pyproject.toml", COPY)
    (COPY / "setup.cfg").write_text(CONFIGURATION)
    for pattern in re.findall("src/.*", CONFIGURATION):
        for path in COPY.glob(pattern):
            path.write_text(undecorated(path.read_text("utf-8")), "utf-8")


def pytest_configure():
    from hypothesis import Phase, settings

    no_shrinking = [Phase.explicit, Phase.generate]
    settings.register_profile("mutation", settings.get_profile("quick"), max_examples=12, phases=no_shrinking)
    settings.load_profile("mutation")


def pytest_collection_modifyitems(items):
    """The tests of the mutant's own file first, and then those of its folder."""
    items[:] = [item for item in items if not re.search(FAR, item.name)]
    _, *place = os.environ["MUTANT_UNDER_TEST"].split(".")[:-1] or [""]
    if place:
        items.sort(key=lambda item: (item.path.stem != f"test_{place[-1]}", item.path.parent.name != place[0]))


def pytest_runtest_setup():
    """mutmut's own limit is on the clock, so on a busy machine it would count a survivor as caught."""
    if "__mutmut_" in os.environ["MUTANT_UNDER_TEST"]:
        signal.signal(signal.SIGPROF, lambda *_: os.kill(os.getpid(), signal.SIGXCPU))
        signal.setitimer(signal.ITIMER_PROF, PATIENCE)


def without_an_option(call):
    """The call less one argument that may have a default. mutmut's own mutants of arguments nearly all just crash."""
    for i, argument in enumerate(call.args):
        if argument.keyword or getattr(argument.value, "value", None) in ("alpha", "nu", "loss", "head", "RANK_CUTOFF"):
            yield call.with_changes(args=[*call.args[:i], *call.args[i + 1 :]])


if __name__ == "__main__":
    if "run" in sys.argv:
        copy_project()
    os.environ["OMP_NUM_THREADS"] = "1"
    os.chdir(COPY)

    from libcst import AugAssign, Call
    from mutmut.__main__ import cli
    from mutmut.mutation.mutators import mutation_operators, operator_augmented_assignment

    mutation_operators += [(Call, "option", without_an_option), (AugAssign, "sum", operator_augmented_assignment)]
    cli()
