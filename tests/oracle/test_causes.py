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
from sparseref.oracle.certificates.diagnosis import corroborated, ten_bits
from sparseref.oracle.suite import generated

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:oracle")  # of the ports, never of the judge


def kind(step, N=30):
    return generated.recipes(step)[0].resized({"N": N, "n": N}).case().inputs


def shares(verdict):
    return [float(number) / 100 for number in re.findall(r"([\d.e+-]+)%", verdict.worst.cost)]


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


@pytest.mark.parametrize(("step", "inputs", "outputs", "expected"), [
    ("omp", {"D": np.eye(2), "Z": [[4], [3]], "T0": 1}, [[0], [3]], [9 / 25, 16 / 25, 7 / 25]),
    ("mrc_residuals", {"D": np.eye(2), "Z": [[4], [3]], "atom_labels": [0, 0], "T0": 1}, [[4]], [0.36, 0.16, 0.2]),
    ("mrc_init", {"K": np.diag([4, 3, 1]), "d": 1}, [[0], [3**-0.5], [0]], [1 / 4]),
    ("ridge", {"S": [[-1, 1]], "Y": [[-1, 1]], "lambda_r": 0}, ([[0.9]], [0]), [0.1]),
    # (2 − s)² + |s| is least at s = 1.5, with 1.75; s = 1 costs 2. At unit length the codes are 0.75 and 0.5.
    ("lcc_code", {"X": [[2]], "B": [[1]], "lambda_c": 1}, [[1]], [0.25 / 1.75, 0.25 / 1.75]),
])
def test_the_cost_of_a_miss_is_that_worked_on_paper(step, inputs, outputs, expected):
    verdict = oracle.check(step, inputs, outputs)
    assert shares(verdict) == pytest.approx(expected, rel=0.03) and verdict.worst.cost in verdict.reason


def test_an_A_step_that_does_nothing_forgoes_all_that_it_owes():
    inputs = problem("mrc_transform", 0)
    assert shares(oracle.check("mrc_transform", inputs, (inputs["A"], inputs["D"]))) == [1]
