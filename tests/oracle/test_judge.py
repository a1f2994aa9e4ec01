"""The judge against right and wrong ports. `python -m oracle.measure` runs thousands of the same cases."""

from collections import Counter
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

from oracle import ports
from oracle.problems import KINDS, problem, verdict_on
from oracle.right import RIGHT
from sparseref import fast, oracle, steps
from sparseref.oracle.certificates.diagnosis import ten_bits
from sparseref.oracle.contract import STEPS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:oracle")  # of the ports, never of the judge
EXACT = [step for step in STEPS if step != "l1_code"]  # which promises only what 300 steps of FISTA do


@pytest.mark.parametrize("step", STEPS)
def test_no_right_port_is_rejected(step):
    counts = Counter()
    for seed in range(len(KINDS)):
        case = oracle.Case(step, problem(step, seed))
        for (name, precision), port in (RIGHT | {("fast", "float64"): vars(fast)}).items():
            if step in port:
                verdict = verdict_on(case, port[step], precision)
                assert verdict.status != "wrong", (name, seed, verdict)
                counts[precision, verdict.status] += 1
    assert counts["float64", "unjudged"] == 0
    assert counts["float32", "right"] > 2 * counts["float32", "unjudged"]


@pytest.mark.parametrize("step", EXACT)
def test_the_ten_bits_of_TF32_do_not_pass_for_float32(step):
    def port(**inputs):
        return getattr(ports, step)(**{name: ten_bits(value) for name, value in inputs.items()})

    cases = (oracle.Case(step, problem(step, seed, "plain")) for seed in range(10))
    assert any(verdict_on(case, port, "float32").status == "wrong" for case in cases)


def test_a_failure_names_the_step_case_condition_sample_miss_and_mistake():
    inputs = {"D": np.diag([10.0, 1.0]), "Z": np.array([[5.0, 3.0], [0.0, 4.0]]), "T0": 1}
    verdict = oracle.Case("omp", inputs, {"X": np.array([[0.5, 0.3], [0, 0]])}, "mine").check()
    for part in ("omp, mine: WRONG", "sample 1", "atom 0", "atom 1", "raw correlations"):
        assert part in verdict.reason
    assert verdict.worst.miss == pytest.approx(4 / 5 - 3 / 5)
    assert not verdict.ok and not verdict


def test_tol_admits_an_approximate_solver_and_is_reported():
    case = oracle.Case("lcc_code", problem("lcc_code", 0))
    rough = partial(ports.lcc_code, solver=partial(ports.fista, iterations=60))
    strict = verdict_on(case, rough)
    gap = strict.conditions[0].miss
    assert strict.status == "wrong" and gap < 1e-3
    assert verdict_on(case, rough, tol=gap / 2).status == "wrong"
    lenient = verdict_on(case, rough, tol=1e-3)
    assert lenient.ok and "tol=0.001" in lenient.reason


def test_a_tol_for_one_step_loosens_no_other():
    inputs = {"X": [[2.0]], "B": [[1.0]], "lambda_c": 1}  # (2 − s)² + |s| is least at s = 1.5
    admitted = oracle.check("lcc_code", inputs, [[1.51]], tol={"lcc_code": 1e-3})
    assert admitted.ok and admitted.tol == 1e-3
    refused = oracle.check("lcc_code", inputs, [[1.51]], tol={"ridge": 1e-3})
    assert refused.status == "wrong" and refused.tol is None


@pytest.mark.usefixtures("undiagnosed")
def test_max_samples_finds_a_wrong_code_anywhere_and_says_what_it_left():
    inputs = {"D": np.eye(2), "Z": np.ones((2, 50)), "T0": 2}
    verdict = oracle.check("omp", inputs, inputs["Z"], max_samples=5)
    assert verdict.ok and "45 of 50 samples" in verdict.reason
    caught = [j for j in range(50) if not oracle.check("omp", inputs, inputs["Z"] - np.eye(50)[j], max_samples=5)]
    assert len(caught) == 50


def raises(D, Z, T0):
    raise RuntimeError("illegal memory access")


def scales_in_place(D, Z, T0):
    X = steps.omp(D, Z, T0)
    D *= 2
    return X


def one_based_sparse(D, Z, T0):
    K, N = D.shape[1], Z.shape[1]
    return scipy.sparse.csc_array((np.ones(N), np.full(N, K), np.arange(N + 1)), shape=(K, N))


@pytest.mark.parametrize(("function", "words"), [
    (raises, "raised RuntimeError: illegal memory access"),
    (lambda D, Z, T0: exit(3), "raised SystemExit"),
    (lambda A, Y, k: None, "unexpected keyword argument 'D'"),
    (scales_in_place, "changed its input D"),
    (lambda D, Z, T0: None, "not an array of real numbers"),
    (lambda D, Z, T0: "done", "not an array of real numbers"),
    (lambda D, Z, T0: [[1, 2], [3]], "not an array of real numbers"),
    (lambda D, Z, T0: 1j * steps.omp(D, Z, T0), "complex"),
    (one_based_sparse, "not an array of real numbers"),
    (lambda D, Z, T0: np.nan * steps.omp(D, Z, T0), "NaN"),
    (lambda D, Z, T0: steps.omp(D, Z, T0)[1:], "must have shape"),
])
def test_a_misbehaving_step_is_a_failure_and_no_crash(function, words):
    verdict = verdict_on(oracle.Case("omp", problem("omp", 0)), function)
    assert verdict.status == "wrong" and words in verdict.reason


@pytest.mark.parametrize("error", [
    type("OutOfMemoryError", (RuntimeError,), {})(), RuntimeError("RESOURCE_EXHAUSTED: Out of memory"),
    OSError(12, "Cannot allocate memory"),
], ids=repr)
def test_running_out_of_memory_is_not_wrong_whatever_a_library_raises_for_it(error):
    def omp(D, Z, T0):
        raise error

    assert verdict_on(oracle.Case("omp", problem("omp", 0)), omp).status == "unjudged"


@pytest.mark.parametrize("step", EXACT)
@pytest.mark.parametrize("factor", [0, 1e-290, 1 + 1e-6, 1e290])
def test_a_scaled_result_is_wrong_at_any_scale(step, factor):
    inputs = problem(step, 0, "plain", 1.0)
    result = getattr(steps, step)(**inputs)
    parts = result if isinstance(result, tuple) else (result,)
    outputs = dict(zip(STEPS[step][1], parts, strict=True))
    assert oracle.check(step, inputs, outputs).ok
    for name, value in outputs.items():
        assert oracle.check(step, inputs, outputs | {name: factor * value}).status == "wrong", name


def test_a_step_with_two_results_must_return_both():
    inputs = problem("ridge", 0)
    assert "must return w and b" in oracle.check("ridge", inputs, steps.ridge(**inputs)[0]).reason


@pytest.mark.parametrize(("change", "words"), [
    ({"step": "OMP"}, "unknown step"),
    ({"k": 1}, "a dict with the keys"),
    ({"Z": np.ones((3, 2))}, "samples are columns"),
    ({"D": np.full((2, 2), np.inf)}, "D holds NaN or infinity"),
    ({"T0": 1.5}, "whole numbers"),
    ({"T0": -1}, "negative"),
    ({"labels": [1, 2, 1]}, "one-based"),
    ({"precision": "float16"}, "precision must be"),
    ({"tol": "1e-3"}, "tol is a relative miss"),
    ({"tol": {"mrc_codes": 1e-3}}, "unknown step 'mrc_codes'"),
    ({"tol": {"omp": 2}}, "the tol of omp is a relative miss"),
    ({"max_samples": 0}, "max_samples"),
])
def test_inputs_that_break_the_contract_raise(change, words):
    inputs = {"Z": np.ones((2, 3)), "labels": [0, 1, 0], "D": np.eye(2), "atom_labels": [0, 1], "T0": 1} | change
    options = {name: inputs.pop(name) for name in ("precision", "tol", "max_samples") if name in inputs}
    with pytest.raises(ValueError, match=words):
        oracle.check(inputs.pop("step", "mrc_code"), inputs, np.zeros((2, 3)), **options)


def test_lists_integers_and_a_boundless_T0_are_ordinary_inputs():
    assert oracle.check("omp", {"D": np.eye(2, dtype=np.uint8), "Z": [[1], [2]], "T0": 1e30}, [[1], [2]]).ok


def test_nothing_to_judge_is_never_a_pass():
    report = oracle.run(SimpleNamespace(OMP=steps.omp))
    assert report.status == "unjudged" and not report.ok and not report.failures and "no known step" in str(report)
    assert oracle.check("omp", {"D": np.eye(2), "Z": np.ones((2, 0)), "T0": 1}, np.ones((2, 0))).status == "unjudged"
    with pytest.raises(ValueError, match="none of the steps"):
        oracle.vectors(object())
