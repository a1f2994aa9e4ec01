from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from oracle.make_vectors import fingerprint, is_covered, strength
from oracle.right import RIGHT
from oracle.wrong import WRONG
from sparseref import fast, oracle, steps
from sparseref.oracle import suite
from sparseref.oracle.contract import STEPS, dimensions

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:oracle")  # of the ports, never of the judge
VECTORS = {case.name: case for case in oracle.vectors()}


@pytest.mark.parametrize("case", oracle.vectors(fast), ids=str)
def test_the_fast_steps_pass_each_vector(case):
    assert case.run(fast)


def test_the_literal_steps_and_the_stored_answers_pass():
    report = oracle.run(steps, quick=True)
    assert report.ok and len(report.verdicts) == len(VECTORS), report
    assert all(case.check() for case in VECTORS.values())


@pytest.mark.parametrize(("name", "precision"), RIGHT)
def test_every_right_port_passes_the_vectors(name, precision):
    report = oracle.run(SimpleNamespace(**RIGHT[name, precision]), precision, quick=True)
    assert report.ok, report


@pytest.mark.usefixtures("undiagnosed")
@pytest.mark.parametrize("wrong", WRONG, ids=str)
def test_a_mistake_is_caught_twice_and_once_decisively_and_by_each_vector_that_names_it(wrong):
    cases = [case for case in VECTORS.values() if case.step == wrong.step]
    assert is_covered(cases, wrong)
    assert all(strength(case, wrong) for case in cases if case.catches == wrong.mistake)


def test_every_vector_names_a_mistake_and_every_step_has_one_with_all_dimensions_different():
    assert {(case.step, case.catches) for case in VECTORS.values()} <= {(wrong.step, wrong.mistake) for wrong in WRONG}
    sizes = [(case.step, list(dimensions(case.step, case.inputs).values())) for case in VECTORS.values()]
    assert {step for step, each in sizes if len(set(each)) == len(each) and min(each) > 1} == set(STEPS)


def test_a_released_vector_never_changes():
    released = (Path(__file__).parent / "fixtures/released.txt").read_text().splitlines()
    assert [fingerprint(case) for case in VECTORS.values()] == released
    assert suite.RELEASED.stat().st_size < 2e6


@pytest.mark.parametrize(("name", "columns"), [
    ("omp_long_atom", [[0, 2]]),
    ("omp_classical", [[0, 1, 0.5]]),
    ("omp_twin_atoms", [[1, 0, 0]]),
    ("omp_tiny_and_zero", [[1e-9, 2e-9], [0, 0]]),
    ("omp_cap_and_zero_atom", [[0, -0.5, 2]]),
    ("omp_pick_ends_at_zero", [[1, 0.9, 0]]),
    ("lcc_code_one_atom", [[1], [5.95], [0]]),
    ("lcc_code_identity", [[0.95, 0.95]]),
    ("lcc_code_twin_atoms", [[0.8975, 0, 0.1275]]),
    ("lcc_code_twin_atoms", [[0.4, 0.4975, 0.1275]]),
    ("lcc_code_on_an_atom", [[1, 0, 0]]),
    ("mrc_residuals_tie", [[2 / 3, 2 / 3]]),
    ("mrc_residuals_tie", [[0, 2 / 3]]),
])
def test_answers_worked_on_paper_pass(name, columns):
    assert oracle.check(VECTORS[name].step, VECTORS[name].inputs, np.transpose(columns)).ok


def test_the_table_counts_each_step_and_a_pass_shows_its_miss_and_tolerance():
    report = oracle.run(SimpleNamespace(ridge=steps.ridge, mrc_init=lambda K, d: None), quick=True)
    rows = {line.split()[0]: line.split()[1:] for line in str(report).splitlines()}
    counts = {step: sum(case.step == step for case in VECTORS.values()) for step in STEPS}
    assert rows["ridge"][:3] == [str(counts["ridge"]), "0", "0"] and float(rows["ridge"][3]) < float(rows["ridge"][4])
    assert rows["mrc_init"][:3] == ["0", str(len(report.failures)), "0"] and len(report.failures) == counts["mrc_init"]
    assert f"and {counts['mrc_init'] - 3} more" in str(report) and "Not in the backend: omp," in str(report)
