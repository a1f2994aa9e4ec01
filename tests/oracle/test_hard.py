"""The hard and real cases. `python -m oracle.measure hard` runs every right port on all of them."""

import pickle
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from oracle import ports, right, scaled
from oracle.problems import another_blas, verdict_on
from oracle.shortcuts import SHORTCUTS, hard_case
from sparseref import fast, oracle, steps
from sparseref.oracle.contract import STEPS
from sparseref.oracle.suite import hard, real

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning:oracle"),  # of the ports, never of the judge
    pytest.mark.usefixtures("undiagnosed"),
]
RELEASED = {  # a checksum of each step's hard cases
    "omp": 231.1655282, "mrc_init": 163.8400429, "mrc_code": 348.2269311, "mrc_dictionary": 414.1118866,
    "mrc_transform": 374.5963230, "mrc_residuals": 299.3404930, "lcc_code": 176.4537480,
    "lcc_supervised_code": 315.0276253, "lcc_basis": 463.3082296, "ridge": 288.4055543, "printed_init": 129.9753727,
    "printed_transform": 374.5963230, "l1_code": 85.5856216,
}


@pytest.mark.parametrize("shortcut", SHORTCUTS, ids=str)
def test_a_hard_case_catches_each_shortcut_and_passes_its_right_twin(shortcut):
    case = hard_case(shortcut.step, shortcut.shown_by)
    verdict = verdict_on(case, shortcut.wrong)
    assert verdict.status == "wrong" and verdict.worst.cost
    if (j := verdict.worst.sample) >= 0:
        case = oracle.Case(case.step, scaled.part(case.step, case.inputs, "Nn", [j]))
    assert verdict_on(case, shortcut.right).ok


@pytest.mark.parametrize("step", STEPS)
def test_our_steps_pass_the_hard_cases_that_are_quick_and_released_ones_never_change(step):
    total = 0
    for row in hard.ROWS[step]:
        if row.name == "slow_decay" and "K" in STEPS[step][0]:  # a thousand samples
            continue
        case = hard_case(step, row.name)
        total += sum(np.log1p(np.abs(value).sum()) for value in case.inputs.values())
        if hasattr(fast, step):
            assert case.run(fast).ok, case.run(fast)
        if step in ("mrc_dictionary", "lcc_basis", "ridge") or row.name == "repeats":
            assert case.run(steps).ok, case.run(steps)
    assert total == pytest.approx(RELEASED[step], abs=1e-6)


def test_run_tries_the_hard_cases_by_default_and_says_what_they_try():
    cut = next(each.wrong for each in SHORTCUTS if str(each) == "ridge: a cut-off of 1e-10")
    assert oracle.run(SimpleNamespace(ridge=cut), quick=True).ok
    (failure,) = oracle.run(SimpleNamespace(ridge=cut)).failures
    assert "_hard_" in failure.case and "The case tries" in failure.reason
    assert real.STATES.stat().st_size < 1e6


def test_only_a_port_that_names_alpha_is_given_one_and_then_it_must_use_it():
    def of_the_paper(Z, labels, D, atom_labels, X):
        return ports.mrc_dictionary(Z, labels, D, atom_labels, X)

    def statuses(port):
        recipes = hard.hard_recipes({"mrc_dictionary": port})
        return [verdict_on(each.case(), port).status for each in recipes if "alpha" in each.name]

    assert statuses(of_the_paper) == statuses(lambda **inputs: of_the_paper(**inputs)) == []
    assert statuses(fast.mrc_dictionary) == 3 * ["right"]
    assert statuses(lambda alpha=None, **inputs: of_the_paper(**inputs)) == 3 * ["wrong"]


@pytest.mark.parametrize("backend", [steps, fast], ids=["literal", "fast"])
@pytest.mark.parametrize("step", ["mrc_dictionary", "lcc_basis", "ridge"])
@pytest.mark.parametrize("factor", [1e6, 1e9, 1e17])
def test_an_atom_of_another_length_neither_fails_our_steps_nor_hides_the_other_atoms(backend, step, factor):
    inputs = hard_case(step, "slow_decay").inputs
    codes, atoms = ("X", "D") if step == "mrc_dictionary" else ("S", "B")
    inputs[codes][0] *= factor
    inputs.get(atoms, np.zeros((1, 1)))[:, 0] /= factor
    assert oracle.Case(step, inputs).run(backend).ok
    unscaled = partial(getattr(ports, step), divide=lambda M, V: M @ np.linalg.pinv(V))  # it drops the other atoms
    assert not verdict_on(oracle.Case(step, inputs), unscaled).ok or factor == 1e6


def test_any_rotation_of_an_ill_conditioned_start_passes_with_room():
    inputs, rng = hard_case("mrc_init", "very_fast_decay").inputs, np.random.default_rng(0)
    A = ports.mrc_init(**inputs)
    for _ in range(20):
        verdict = oracle.check("mrc_init", inputs, A @ np.linalg.qr(rng.standard_normal((24, 24)))[0])
        assert verdict.ok and verdict.worst.ratio < 0.5


def test_a_float32_A_step_is_judged_in_a_linear_fit_where_the_old_A_would_pass_too():
    case = hard_case("mrc_transform", "digits_linear")
    assert verdict_on(case, ports.rounded(ports.mrc_transform), "float32").ok
    idle = verdict_on(case, lambda A, D, **rest: (A, D), "float32")
    assert idle.status == "unjudged" and "sparseref check" in idle.reason


def test_on_real_digits_a_float32_A_step_passes_and_a_slightly_wrong_one_does_not():
    case = hard_case("mrc_transform", "digits_rbf")

    def turned(V, d):  # the last direction, by 18 degrees
        return np.column_stack([V[:, : d - 1], 0.951 * V[:, d - 1] + np.sqrt(1 - 0.951**2) * V[:, d + 30]])

    def without_the_last(X, **inputs):
        return fast.mrc_transform(X=X * (np.arange(600) < 592), **inputs)

    assert verdict_on(case, ports.rounded(ports.mrc_transform), "float32").ok
    for wrong in (without_the_last, partial(ports.mrc_transform, choose=turned)):
        assert verdict_on(case, wrong, "float32").status == "wrong"


def test_the_advice_for_an_A_that_leans_on_weak_directions_can_be_followed():
    inputs = hard_case("mrc_transform", "sensors_rbf").inputs
    inputs = inputs | {"X": inputs["X"] * (inputs["labels"] == 2)}
    # What float32 does to such an A differs between processors, so a known miss is put onto an accurate one.
    A, D = ports.mrc_transform(**inputs, basis=partial(ports.whitening, cutoff=1e-7))
    for factor, status in (1.02, "unjudged"), (1.3, "wrong"):
        verdict = oracle.check("mrc_transform", inputs, (factor * A, factor * D), "float32")
        assert verdict.status == status and "eigenvalues of K below 1e-05" in verdict.reason
    advised = partial(ports.mrc_transform, basis=partial(ports.whitening, cutoff=1e-5))
    assert verdict_on(oracle.Case("mrc_transform", inputs), ports.rounded(advised), "float32").ok


def test_normal_equations_in_a_careless_order_are_not_wrong_and_the_advice_can_be_followed():
    case = hard_case("mrc_transform", "very_fast_decay")
    verdict = verdict_on(case, partial(ports.mrc_transform, coefficients=right.by_normal_equations))
    assert verdict.status == "unjudged" and "solve (17) by QR" in verdict.reason
    assert verdict_on(case, ports.mrc_transform).ok


GRADE = """
import pickle, sys
from sparseref import oracle
from sparseref.oracle.suite.hard import Hard
for step, name, outputs in pickle.load(sys.stdin.buffer):
    print(oracle.check(step, Hard(step, name).case().inputs, outputs).status)
"""


def test_a_grader_with_another_BLAS_and_more_threads_draws_the_same_cases_and_gives_the_same_verdicts():
    answers = []
    for step, name in [("omp", "repeats"), ("mrc_transform", "low_rank"), ("mrc_transform", "very_fast_decay"),
                       ("mrc_dictionary", "sensors_rbf"), ("lcc_basis", "repeats"), ("lcc_code", "repeats")]:
        result = getattr(steps, step)(**hard_case(step, name).inputs)
        parts = dict(zip(STEPS[step][1], result if isinstance(result, tuple) else [result], strict=True))
        answers += [(step, name, {key: factor * part for key, part in parts.items()}) for factor in (1, 1.0001)]
    other = another_blas()
    graded = subprocess.run([sys.executable, "-c", GRADE], input=pickle.dumps(answers), env=other, check=True,
                            capture_output=True)
    assert graded.stdout.decode().split() == 6 * ["right", "wrong"]
