"""Every notebook runs, in any order after Run All, grades its exercises, and is committed as one clean run left it."""

import dis
import json
import re
import shutil
import sys
from collections import Counter
from pathlib import Path
from types import CodeType

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_notebook

FOLDER = Path(__file__).resolve().parent.parent / "notebooks"
NOTEBOOKS = {path.stem: nbformat.read(path, as_version=4) for path in sorted(FOLDER.glob("*.ipynb"))}
each_notebook = pytest.mark.parametrize("name", NOTEBOOKS)

# A figure's layout and ticks cost more than most cells' mathematics, and two runs can be compared without them.
SKETCH_THE_FIGURES = """
%matplotlib inline
import matplotlib.pyplot as plt
from matplotlib.figure import Figure
plt.close(plt.figure())
plt.uninstall_repl_displayhook()  # which would draw each figure in full first
def sketch(figure):
    import io
    figure.set(layout_engine="none", dpi=50)
    for ax in figure.axes:
        ax.set_axis_off()
    figure.canvas.print_png(png := io.BytesIO())
    return png.getvalue()
get_ipython().display_formatter.formatters["image/png"].for_type(Figure, sketch)
"""

# For each solution: a part of it, a mistake to put there, and what the grader must then say.
MISTAKES = {
    "02-misleading-residuals": [("[1, 0, 5]", "[1, 0]", "better than the mean"), ("1, 0,", "0, 1,", "class 0 wins")],
    "02-trap-for-omp": [("0.5]", "5]", "leaves nothing"), ("[1, 1, 0]", "[1, 1, 1]", "uses 3 atoms")],
    "03-best-map": [("Q_T.T @ P.T", "P.T", "the trace is"), ("Q_T.T @ P.T", "U @ Y.T", "WWᵀ is not I")],
    "03-another-answer": [("O.T @ D", "D", "(13)"), ("A @ O, O.T @ D", "-A, -D", "the same A")],
    "04-one-atom-codes": [("alpha * wrong", "alpha**2 * wrong", "alpha for sqrt(alpha)")],
    "05-six-features": [("np.sqrt(2)", "1", "is 3, but κ is 4"), ("y_1**2, ", "", "the shape (5, 7)")],
    "06-one-atom-map": [("- p / 2", "- p", "lambda_c doubled")],
    "07-samples-needed": [("-log(1 - risk)", "risk", "more than"), (" + log(1 / delta)", "", "too few")],
}


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """Runs a cell, and returns its outputs. The kernel is our own, since "python3" may be another environment's."""
    home = tmp_path_factory.mktemp("jupyter")
    (home / "kernels/tested").mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": command, "display_name": "tested", "language": "python"}
    (home / "kernels/tested/kernel.json").write_text(json.dumps(spec))
    client = NotebookClient(new_notebook(cells=[new_code_cell()]), kernel_name="tested", coalesce_streams=True)

    def run(source):
        return client.execute_cell(new_code_cell(source), 0).outputs

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(home))
        patch.setenv("IPYTHONDIR", str(home / "ipython"))
        patch.delenv("MPLBACKEND", raising=False)
        with client.setup_kernel(cwd=shutil.copytree(FOLDER, home / "notebooks")):
            run(SKETCH_THE_FIGURES)
            yield run


@pytest.fixture
def run(kernel):
    kernel("%reset -f")
    return kernel


def code_cells(name):
    return [cell for cell in NOTEBOOKS[name].cells if cell.cell_type == "code"]


def pictures(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


def is_progress(output):
    """A fit starts to tell its progress after some seconds, so that depends on how busy the machine is."""
    return output.get("name") == "stderr" and re.fullmatch(r"(\w+: .+, \d+ s\n)+", output.text) is not None


def shown(outputs):
    return [output.get("text") or output.data for output in outputs if not is_progress(output)]


def printed(outputs):
    return "".join(output.get("text", "") for output in outputs)


@each_notebook
def test_after_run_all_each_cell_gives_its_output_again_in_reverse_order(name, run):
    cells = code_cells(name)
    first = [run(cell.source) for cell in cells]
    assert [pictures(outputs) for outputs in first] == [pictures(cell.outputs) for cell in cells]
    changed = [
        cell.execution_count
        for cell, outputs in zip(cells[::-1], first[::-1], strict=True)
        if "speed.seconds(" not in cell.source and shown(run(cell.source)) != shown(outputs)  # no timing repeats itself
    ]
    assert not changed, f"the cells numbered {changed} give another output"


def test_a_sketch_stands_for_each_figure_and_shows_a_change_of_its_data(run):
    run("import matplotlib.pyplot as plt; from sparseref.experiments import plots; plots.use_style()")
    same, again, other = (shown(run(f"plt.plot([0, {y}, 2]);")) for y in (1, 1, 3))
    assert same == again != other
    assert shown(run("plt.plot([0, 1, 2]); plt.xlabel('not drawn');")) == same


def globals_read(code):
    """The global names that the functions and comprehensions inside this code read."""
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from (step.argval for step in dis.get_instructions(inner) if step.opname == "LOAD_GLOBAL")
            yield from globals_read(inner)


def names(source):
    """The names that a cell assigns, and those that it takes from other cells."""
    code, assigned, taken = compile(source, "cell", "exec"), set(), set()
    for step in dis.get_instructions(code):
        if step.opname == "STORE_NAME":
            assigned.add(step.argval)
        elif step.opname == "LOAD_NAME" and step.argval not in assigned:
            taken.add(step.argval)
    return assigned, taken | (set(globals_read(code)) - assigned)


@each_notebook
def test_a_name_that_cells_share_is_assigned_in_one_of_them(name):
    """So no other order than the reverse one can change what a cell reads."""
    assigned, taken = zip(*(names(cell.source) for cell in code_cells(name)), strict=True)
    homes = Counter(variable for variables in assigned for variable in variables)
    assert not {variable for variable in set().union(*taken) if homes[variable] > 1}


@each_notebook
def test_the_committed_notebook_shows_one_clean_run(name):
    nbformat.validate(NOTEBOOKS[name])
    counts = [cell.execution_count for cell in code_cells(name)]
    assert counts == list(range(1, len(counts) + 1))
    assert NOTEBOOKS[name].metadata.kernelspec.name == "python3"
    outputs = [output for cell in code_cells(name) for output in cell.outputs]
    assert outputs
    assert not [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]
    text = re.sub(r'"image/png": "[^"]*"', "", json.dumps(NOTEBOOKS[name]))
    assert not re.findall(r"(?<![\w.])/(?:home|Users|root|tmp|usr|opt|work)/\S*|site-packages", text)


def exercises():
    """For each solution, by the name that its task links to: its notebook's first cell, its stub and its grader."""
    found = {}
    for name, notebook in NOTEBOOKS.items():
        for task, stub, grader in zip(notebook.cells, notebook.cells[1:], notebook.cells[2:], strict=False):
            if "exercise" in stub.metadata.get("tags", []):
                (solution,) = re.findall(r"\(solutions/(.*?)\.py\)", task.source)
                found[solution] = [cell.source for cell in (code_cells(name)[0], stub, grader)]
    return found


def test_each_derivation_notebook_has_an_exercise_and_each_solution_a_task():
    assert {solution[:2] for solution in exercises()} >= {"02", "03", "04", "05", "06", "07"}
    assert set(exercises()) == {path.stem for path in FOLDER.glob("solutions/*.py")} == set(MISTAKES)


@pytest.mark.parametrize("name", exercises())
def test_the_grader_waits_for_an_answer_passes_the_solution_and_names_a_mistake(name, run):
    imports, stub, grader = exercises()[name]
    solution = (FOLDER / f"solutions/{name}.py").read_text(encoding="utf-8")
    run(imports)

    def grade(answer):
        run(answer)
        return printed(run(grader))

    assert grade(stub) == "Not written yet.\n"
    verdict = grade(solution)
    assert verdict.startswith(("Right", "That is right"))
    for old, new, cause in MISTAKES[name]:
        verdict = grade(solution.replace(old, new))
        assert verdict.startswith("Not yet") and cause in verdict


def edits():
    """(old, new, what to look for), from the tables of the first notebook."""
    text = "\n".join(cell.source for cell in NOTEBOOKS["00-from-scratch"].cells)
    return re.findall(r"^\| `(.*?)` \| `(.*?)` \| (.*) \|$", text, flags=re.M)


@pytest.mark.parametrize(("old", "new", "lesson"), edits(), ids=[new for _, new, _ in edits()])
def test_an_invited_edit_prints_the_figures_that_the_text_promises(old, new, lesson, run):
    sources = [cell.source for cell in code_cells("00-from-scratch")]
    (method,) = [number for number, source in enumerate(sources) if old in source]
    run(sources[0])
    figures = re.findall(r"\*\*(.*?)\*\*", lesson)
    assert figures and set(figures) <= set(printed(run(sources[method].replace(old, new))).split())
    if old in sources[method].partition("def my_")[2]:  # an edit of the method, not of a setting
        with pytest.raises(CellExecutionError) as refusal:
            run(sources[method + 1])
        assert refusal.value.ename == "AssertionError" and "that is expected" in refusal.value.evalue


LAST_LINE_OF_DATA = "new_labels = np.repeat(DIGITS, 150)\n"
A_TABLE = """
standardise = True
rng = np.random.default_rng(0)
kind = rng.integers(3, size=200)
table = (rng.normal(size=(3, 13))[kind] + rng.normal(size=(200, 13)) + 50) * np.logspace(0, 4, 13)
known, new = np.split(table.T, 2, axis=1)
labels, new_labels = np.split(np.array(["red", "white", "pink"])[kind], 2)
"""


def from_scratch(run, *changes):
    """What each cell of the first notebook prints, with these (old, new) changes."""
    sources = [cell.source for cell in code_cells("00-from-scratch")]
    for old, new in changes:
        assert sum(old in source for source in sources) == 1
        sources = [source.replace(old, new) for source in sources]
    return "".join(printed(run(source)) for source in sources)


def with_data(lines):
    return LAST_LINE_OF_DATA, LAST_LINE_OF_DATA + lines + "\n"


@pytest.mark.parametrize(
    "changes",
    [
        [with_data("known, labels = known[:, :125], labels[:125]")],
        [with_data(A_TABLE), ("d = 15 ", "d = 10 ")],
        [with_data("labels, new_labels = np.repeat([3, 1, 2], 60), np.repeat([3, 1, 2], 150)")],
    ],
    ids=["a class smaller than K_c", "a table with text labels", "labels from 1"],
)
def test_the_first_notebook_learns_a_reader_s_data_as_the_package_does(changes, run):
    text = from_scratch(run, *changes)
    assert text.count("agree with") == 5
    assert min(map(int, re.findall(r"right on new images: +(\d+)%", text))) > 55  # a guess gets 33


def test_in_the_first_notebook_an_unused_atom_stays_as_in_the_package(run):
    gaussian = ("permutation(known, axis=1)[:, :m]", "normal(size=(len(known), m))")
    assert from_scratch(run, gaussian).count("agree with") == 5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (with_data(A_TABLE), "d = 15 exceeds the rank of the data, which is 13"),
        (("d = 15 ", "d = 40 "), "d = 40 exceeds the 24 atoms"),
        (("K_c = 8 ", "K_c = 4 "), "d = 15 exceeds the 12 atoms"),
    ],
    ids=["rank", "d", "K_c"],
)
def test_the_first_notebook_blames_the_setting_that_is_at_fault(change, cause, run):
    with pytest.raises(CellExecutionError) as refusal:
        from_scratch(run, change)
    assert cause in refusal.value.evalue
