import ast
import subprocess
import sys
from pathlib import Path

import sparseref

ROOT = Path(sparseref.__file__).parent
LAYERS = [
    {"plumbing"}, {"kernels"}, {"solvers"}, {"mrc", "lcc"}, {"steps", "fast"},
    {"estimators", "oracle", "baselines"}, {"experiments"}, {"cli"}, {"__init__", "__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import, which this test cannot follow"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way_and_the_core_needs_only_numpy_and_scipy():
    edges = set()
    for path in ROOT.rglob("*.py"):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for name in imported_names(path):
            package, target, *_ = [*name.split("."), None]
            if package == "sparseref":
                edges.add((part, target if target in LEVEL else "estimators"))
            elif LEVEL[part] <= LEVEL["fast"]:
                assert package in {"numpy", "scipy", *sys.stdlib_module_names}, f"{path} imports {name}"
    assert {(a, b) for a, b in edges if a != b and LEVEL[b] >= LEVEL[a]} <= {("baselines", "estimators")}
    assert ("fast", "mrc") in edges and ("oracle", "fast") not in edges


def test_training_and_judging_load_no_package_but_numpy_and_scipy():
    program = """
import sys
from importlib.metadata import packages_distributions
import numpy as np, scipy.cluster, scipy.io, scipy.optimize, scipy.sparse.linalg, scipy.spatial
before = set(sys.modules)
import sparseref, sparseref.cli, sparseref.experiments.demo
from sparseref import oracle
X = np.random.default_rng(0).normal(size=(20, 3))
for Model in (sparseref.MaxResidualClassifier, sparseref.SupervisedLCCClassifier):
    Model(max_iter=1, backend=oracle.watch(sparseref.fast)).fit(X, X[:, 0] > 0).predict(X)
others = set(packages_distributions()) - {"sparseref", "scipy", "numpy"}
print(sorted({name.split(".")[0] for name in set(sys.modules) - before} & others))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr
