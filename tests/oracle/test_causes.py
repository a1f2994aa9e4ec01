"""What a verdict says beyond right and wrong is true: the cause that it names, and the cost of the miss."""

import re
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from oracle import ports
from oracle.problems import problem
from oracle.wrong import WRONG
from sparseref import oracle, steps
from sparseref.oracle.certificates import mistakes
from sparseref.oracle.certificates.diagnosis import corroborated, ten_bits
from sparseref.oracle.suite import generated

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:oracle")  # of the ports, never of the judge


def kind(step, N=30):
    return generated.recipes(step)[0].resized({"N": N, "n": N}).case().inputs


def figures(text):
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?(?:e[+-]\d+)?", text)]


@pytest.mark.parametrize("wrong", [wrong for wrong in WRONG if wrong.named], ids=str)
def test_a_known_mistake_is_singled_out_on_the_vector_that_is_kept_for_it_or_another(wrong):
    backend = SimpleNamespace(**{wrong.step: wrong.function})
    cases = sorted(oracle.vectors(backend), key=lambda case: case.catches != wrong.mistake)
    assert any(wrong.named in case.run(backend).mistake for case in cases)


def test_a_mistake_that_fits_a_small_case_by_chance_is_not_named_in_a_report():
    port = SimpleNamespace(omp=partial(ports.omp, stop=lambda z: 0.2 * np.linalg.norm(z)))
    assert any("one atom fewer" in case.run(port).mistake for case in oracle.vectors(port))
    report = oracle.run(port, quick=True)
    assert report.failures and not any(verdict.mistake for verdict in report.failures)


def test_of_several_mistakes_that_fit_a_case_the_other_cases_choose():
    backend = SimpleNamespace(omp=lambda D, Z, T0: ports.omp(D, Z, T0 - 1))
    verdicts = [case.run(backend) for case in oracle.vectors(backend)]
    verdicts.append(oracle.check("omp", {"D": [[1.0]], "Z": [[-1.0]], "T0": 1}, [[0.0]]))  # or signed correlations
    assert len(verdicts[-1].suspects) > 1 and not verdicts[-1].mistake
    assert corroborated(verdicts)[-1].mistake == "one atom fewer than T0"


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("port", [
    partial(ports.lcc_code, solver=partial(ports.fista, iterations=8)),
    lambda X, B, lambda_c: ports.lcc_code(X, B, 1.05 * lambda_c),
], ids=["stopped early", "5% more lambda_c"])
def test_a_small_miss_is_given_neither_a_cause_nor_a_tolerance(port, precision):
    inputs = kind("lcc_code")
    verdict = oracle.check("lcc_code", inputs, port(**inputs), precision)
    assert verdict.status == "wrong" and not verdict.mistake and "--tol" not in verdict.reason


def test_ten_bits_are_named_only_if_the_result_is_right_for_inputs_so_rounded():
    inputs = kind("ridge")
    rounded = ports.ridge(*(inputs[name].astype(np.float16).astype(float) for name in "SY"), inputs["lambda_r"])
    assert "TF32" in oracle.check("ridge", inputs, rounded, "float32").mistake
    w, b = ports.ridge(**inputs)
    verdict = oracle.check("ridge", inputs, (1.001 * w, b), "float32")
    assert verdict.status == "wrong" and not verdict.mistake


def test_float32_is_named_only_if_the_result_is_in_float32():
    inputs = {name: ten_bits(value) for name, value in kind("ridge").items()}
    assert 'precision="float32"' in oracle.check("ridge", inputs, ports.rounded(ports.ridge)(**inputs)).mistake
    verdict = oracle.check("ridge", inputs, [(1 + 1e-7) * part for part in ports.ridge(**inputs)])
    assert verdict.status == "wrong" and not verdict.mistake


def test_one_wrong_sample_among_few_is_no_pattern_though_it_is_the_last():
    inputs = kind("omp")
    for count, is_named in (1, False), (6, True):
        X = steps.omp(**inputs) * np.where(np.arange(30) < 30 - count, 1, 0.9)
        assert ("last tile" in oracle.check("omp", inputs, X).mistake) == is_named


def test_a_known_mistake_outweighs_a_pattern_among_the_samples():
    inputs = {"D": np.diag([10.0, 1]), "Z": np.repeat([[2.0, 1], [1, 2]], [10, 20], axis=1), "T0": 1}
    assert "raw correlations" in oracle.check("omp", inputs, [inputs["Z"][0] / 10, np.zeros(30)]).mistake


def test_l1_codes_are_pointed_to_their_own_step_with_their_penalty():
    inputs = kind("mrc_code")
    mistake = oracle.check("mrc_code", inputs, ports.l1_code(**inputs, lam=0.3)).mistake
    assert "lam near 0.3" in mistake and "call the function l1_code" in mistake


def test_a_given_alpha_of_zero_that_is_ignored_is_named():
    inputs = kind("mrc_dictionary")
    verdict = oracle.check("mrc_dictionary", inputs | {"alpha": 0}, ports.mrc_dictionary(**inputs))
    assert "the given alpha is ignored" in verdict.mistake


@pytest.mark.parametrize(("step", "inputs", "outputs", "given", "best"), [
    ("omp", {"D": np.eye(2), "Z": [[4], [3]], "T0": 1}, [[0], [3]], 16, 9),
    ("mrc_residuals", {"D": np.eye(2), "Z": [[4], [3]], "atom_labels": [0, 0], "T0": 1}, [[4]], 4, 9),
    ("mrc_init", {"K": np.diag([4, 3, 1]), "d": 1}, [[0], [3**-0.5], [0]], 3, 4),
    # 2 (1 − w)² + 2 w² is least at w = 0.5.
    ("ridge", {"S": [[-1, 1]], "Y": [[-1, 1]], "lambda_r": 2}, ([[1]], [0]), 2, 1),
    # (2 − s)² + |s| is least at s = 1.5.
    ("lcc_code", {"X": [[2]], "B": [[1]], "lambda_c": 1}, [[1]], 2, 1.75),
    ("l1_code", {"Z": [[2]], "labels": [0], "D": [[1]], "atom_labels": [0], "T0": 1, "lam": 1}, [[1]], 2, 1.75),
    # With α = 2, (20) is (3 − d)² + (0 − d)² + 2 d², which is least at d = 0.75.
    ("mrc_dictionary", {"Z": [[3, 0]], "labels": [0, 1], "D": [[1, 1]], "atom_labels": [0, 1], "X": [[1, 1], [0, 0]]},
     [[2, 1]], 13, 6.75),
    # (1) is b² + (4 − b)², twice, and least at b = 2.
    ("lcc_basis", {"X": [[0, 4]], "Y": [[1, 1]], "S": [[1, 1]], "B": [[0]], "lambda_c": 1, "nu": 0},
     ([[1]], [[1]]), 20, 16),
])
def test_the_cost_of_a_miss_is_that_worked_on_paper(step, inputs, outputs, given, best):
    verdict = oracle.check(step, inputs, outputs)
    assert verdict.status == "wrong"
    for text in (verdict.feedback, verdict.reason):
        assert {given, best} <= set(figures(text))
    if step != "mrc_dictionary":  # whose total counts both classes' turns
        assert verdict.excess == pytest.approx(abs(given - best) / best)


def test_the_cost_of_an_A_step_that_does_nothing_is_that_of_the_scatter_matrices():
    inputs = problem("mrc_transform", 0)
    K = inputs["K"]
    B = np.linalg.pinv(inputs["A"].T @ K) @ inputs["D"]
    R = ports.scatter(K, inputs["labels"], B, inputs["atom_labels"], inputs["X"])
    expected = [np.trace(A.T @ R @ A) for A in (inputs["A"], ports.mrc_transform(**inputs)[0])]
    verdict = oracle.check("mrc_transform", inputs, (inputs["A"], inputs["D"]))
    assert figures(verdict.worst.cost)[-2:] == pytest.approx(expected, rel=0.01)


def test_a_failure_by_a_hair_shows_figures_that_differ():
    inputs = {"X": [[2]], "B": [[1]], "lambda_c": 1}
    verdict = oracle.check("lcc_code", inputs, [[1.5 + 2 * 0.00032001**0.5]], tol=0.00032)
    miss, tolerance = figures(str(verdict.worst))[-2:]
    assert verdict.status == "wrong" and miss > tolerance
    miss, tolerance = figures(str(oracle.Report((verdict,), "float64")).splitlines()[1])[-2:]
    assert miss > tolerance


def test_distances_by_the_expanded_square_are_not_blamed_on_lambda_c():
    port = SimpleNamespace(lcc_code=partial(ports.lcc_code, distances=ports.expanded_distances))
    (case,) = [case for case in oracle.vectors(port) if case.name == "lcc_code_far_from_origin"]
    for verdict in (case.run(port), *oracle.run(port, quick=True).failures):
        assert verdict.status == "wrong" and verdict.mistake in ("", mistakes.EXPANDED)
