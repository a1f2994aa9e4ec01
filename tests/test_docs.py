"""The pages and notebooks name only what exists, index every equation, and their examples run."""

import ast
import html
import json
import pkgutil
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import cmarkgfm
import numpy as np
import pytest

from sparseref import lcc, mrc

ROOT = Path(__file__).resolve().parent.parent
INDEX = ROOT / "derivations/README.md"
PATTERNS = ["*.md", "reference/**/*.md", "derivations/*.md", "notebooks/**/*.md", "notebooks/*.ipynb"]
PAGES = sorted(path for pattern in PATTERNS for path in ROOT.glob(pattern) if ".ipynb_checkpoints" not in path.parts)
FENCE = re.compile(r"^ *```.*?^ *```$", flags=re.M | re.S)
FORMULA = re.compile(r"\$\$[^$]+\$\$|\$[^$\n]+\$")
EQUATIONS = [f"MRC ({number})" for number in range(1, 33)] + ["LCC (1)"]
STATEMENTS = ["MRC Proposition 1", "MRC Proposition 2", "MRC Figure 1"]


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def markdown(page):
    text = page.read_text(encoding="utf-8")
    if page.suffix == ".ipynb":
        cells = json.loads(text)["cells"]
        return "\n\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    return text


def prose(page):
    """The page without its code blocks and its mathematics."""
    return re.sub(FORMULA, "", re.sub(FENCE, "", markdown(page)))


def links(text):
    """(label, path, anchor) for each relative link or picture."""
    found = re.findall(r"\[([^\[\]]*)\]\(([^\s#]*?)(?:#([^\s)]*))?\)", text)
    return [(label, unquote(path), unquote(anchor)) for label, path, anchor in found if ":" not in path]


def anchors(page):
    """The anchors that work everywhere. JupyterLab keeps capitals and punctuation; GitHub drops the punctuation."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {heading.replace(" ", "-") for heading in headings if re.fullmatch(r"[\w -]+", heading, re.ASCII)}


def definitions(path):
    """The source of each function, class and variable that a Python file defines, by name."""
    source = path.read_text(encoding="utf-8")
    lines, found = source.splitlines(), {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found.setdefault(node.name, "\n".join(lines[node.lineno - 1 : node.end_lineno]))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.col_offset == 0:
            found.setdefault(node.id, lines[node.lineno - 1])
    return found


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_to_its_file_heading_or_function(page):
    broken = []
    for label, path, anchor in links(prose(page)):
        target = page.parent / path if path else page
        name = re.fullmatch(r"`(?:\w+\.)*(?!py`)(\w+)`", label)
        if not target.exists():
            broken.append(f"no file {path}")
        elif anchor and anchor not in anchors(target / "README.md" if target.is_dir() else target):
            broken.append(f"no heading #{anchor} in {target.name}")
        elif name and target.suffix == ".py" and name[1] not in {target.stem, *definitions(target)}:
            broken.append(f"no {name[1]} in {path}")
    assert not broken, "\n".join(broken)


def test_every_test_and_dotted_name_that_a_page_mentions_exists():
    tests = {name for path in ROOT.glob("tests/**/test_*.py") for name in definitions(path)}
    for page in PAGES:
        # An argument such as `test_codes` is shorter than any test's name.
        assert set(re.findall(r"`(test_\w+_\w+)`", prose(page))) <= tests, name_of(page)
        for name in re.findall(r"`(sparseref(?:\.\w+)+)", prose(page)):
            pkgutil.resolve_name(name)


def test_every_page_that_the_source_mentions_exists():
    for path in ROOT.glob("reference/**/*.py"):
        for page in re.findall(r"\b(?:derivations|notebooks|reference)/[\w-]+\.(?:md|ipynb)", path.read_text("utf-8")):
            assert (ROOT / page).exists(), f"{name_of(path)} mentions {page}"


def index_row(item):
    (row,) = [line for line in markdown(INDEX).splitlines() if line.startswith(f"| {item} |")]
    return row.strip("|").split("|")[2:]


def functions_that_run():
    """(file, name) of every function that the literal fits and predictions call."""
    called = set()
    Y = np.random.default_rng(0).normal(size=(4, 12))
    K = Y.T @ Y
    before = sys.getprofile()
    sys.setprofile(lambda frame, *_: called.add(frame.f_code))
    try:
        for steps in "literal", mrc.as_printed():
            mrc.predict(mrc.fit(K, np.arange(12) % 2, d=3, n_atoms=2, T0=1, iterations=1, steps=steps), K)
        lcc.predict(lcc.fit(Y[1:], Y[0], m=2, lambda_w=1, lambda_c=0.1, iterations=1), Y[1:])
    finally:
        sys.setprofile(before)
    return {(Path(code.co_filename).parts[-2:], code.co_name) for code in called}


def test_the_index_gives_first_the_functions_that_run_and_marks_the_others():
    running = functions_that_run()
    for item in EQUATIONS:
        entries = index_row(item)[0].strip().split(", ")
        runs = [(Path(path).parts[-2:], label.strip("`")) in running for label, path, _ in links(" ".join(entries))]
        assert runs == [not entry.endswith("†") for entry in entries], item
        assert runs == sorted(runs, reverse=True), item


@pytest.mark.parametrize("item", EQUATIONS + STATEMENTS)
def test_the_index_leads_from_each_equation_to_its_tagged_code_its_derivation_and_its_test(item):
    code, derivation, test = index_row(item)
    assert any(path.endswith(".md") for _, path, _ in links(derivation))
    assert any(label.startswith("`test_") for label, _, _ in links(test))

    paper, tag = item.split(maxsplit=1)
    label, path, _ = links(code)[0]
    assert path.startswith(f"../reference/sparseref/{paper.lower()}/")
    source = definitions(INDEX.parent / path)[label.strip("`")]
    assert tag in ("".join(re.findall("#.*", source)) if item in EQUATIONS else source)


@pytest.mark.parametrize("page", [page for page in PAGES if "```python\n" in markdown(page)], ids=name_of)
def test_the_examples_run(page, tmp_path):
    """A page's blocks run as one script. A block opened by ```python no-run is left out."""
    blocks = re.findall(r"^```python\n(.*?)^```$", markdown(page), flags=re.M | re.S)
    assert blocks
    (tmp_path / "examples.py").write_text("\n".join(blocks), encoding="utf-8")
    result = subprocess.run([sys.executable, "-X", "utf8", "examples.py"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


def faults_of_mathematics(text):
    """What would keep a formula from rendering in JupyterLab, in VS Code or on GitHub."""
    faults = ["only GitHub knows $` and ```math"] if re.search(r"\$`[^`\n]*`\$|^ *```math", text, flags=re.M) else []
    bare = re.sub(r"`[^`]*`", "code", re.sub(FENCE, "", text))
    if "$" in re.sub(FORMULA, "", bare):
        faults.append("a dollar has no partner on its line")

    # GitHub applies Markdown first, and then looks for formulas in each run of plain text.
    parsed = cmarkgfm.github_flavored_markdown_to_html(text)
    parsed = re.sub(r"<(code|a|em)\b.*?</\1>", "<skipped>", parsed, flags=re.S)
    runs = [html.unescape(run) for run in re.split(r"<[^>]*>", parsed)]
    survivors = Counter(formula for run in runs for formula in re.findall(FORMULA, run))
    written = Counter(re.sub(r"\n +", "\n", formula) for formula in re.findall(FORMULA, bare))
    faults += [f"Markdown changes {formula}" for formula in written - survivors]

    for match in re.finditer(FORMULA, bare):
        formula, before, after = match[0], bare[: match.start()], bare[match.end() :]
        if r"\operatorname" in formula:
            faults.append(f"GitHub refuses the \\operatorname of {formula}")
        if formula.startswith("$$"):
            if not (re.search(r"(\A|\n\n) *\Z", before) and re.match(r"\n\n|\n?\Z", after)):
                faults.append(f"no blank lines around {formula}")
        elif before[-1:] not in " \n(" or after[:1].isalnum() or formula[1:-1] != formula[1:-1].strip():
            faults.append(f"a space belongs outside the dollars of {formula}, and none inside")
    return faults


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_formula_reaches_every_viewer_unchanged(page):
    faults = faults_of_mathematics(markdown(page))
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "text",
    [
        "$`x`$",
        "```math\nx\n```",
        r"$\|x\|$",
        r"$a \, b$",
        r"$\{1\}$",
        "$a*b$ and $c*d$",
        r"$\mathcal{L}_c$ and $x_{ij}$",
        "$a +\nb$",
        "$$\na \\\\ b\n$$",
        "$$\na\n+ b\n$$",
        "text\n$$\na\n$$",
        "| a |\n| --- |\n| $|x|$ |",
        "the $n$th",
        "[$x$](page.md)",
        r"$\operatorname{tr} M$",
    ],
)
def test_a_formula_that_some_viewer_garbles_is_found(text):
    assert faults_of_mathematics(text)
