"""The peers solve our problems through their adapters. What they get wrong is in notebooks/results/README.md."""

from types import SimpleNamespace

import numpy as np
import pytest

from oracle.problems import problem
from sparseref import oracle
from sparseref.oracle import adapters


@pytest.mark.parametrize(("package", "step"), [("sklearn", "omp"), ("spams", "lcc_code"), ("mlpack", "lcc_code")])
def test_a_peer_passes_on_ordinary_inputs(package, step):
    pytest.importorskip(package)
    for seed in range(5):
        assert oracle.Case(step, problem(step, seed, "plain", 1.0)).run(getattr(adapters, package.upper()))


def test_the_omp_of_spams_is_recognised_as_order_recursive():
    pytest.importorskip("spams")
    inputs = {"D": np.array([[2.0, 2, 1], [0, 1, 0], [0, 0, 1]]), "Z": np.array([[2.0], [2], [1]]), "T0": 2}
    X = adapters.SPAMS.omp(**inputs)
    np.testing.assert_allclose(X[:, 0], [-1, 2, 0], atol=1e-8)  # it adds 1e-10 to the Gram matrix's diagonal
    assert "order-recursive" in oracle.run(SimpleNamespace(omp=adapters.SPAMS.omp), quick=True).failures[0].mistake
