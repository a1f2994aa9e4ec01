"""A pass must mean that the work was looked at, and a failure should say why."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from oracle import ports
from oracle.problems import KINDS, problem
from oracle.wrong import WRONG
from sparseref import MaxResidualClassifier, fast, mrc, oracle, steps
from sparseref.arrays import dense
from sparseref.experiments.digits import load_digits
from sparseref.kernels import rbf
from sparseref.oracle.certificates import lasso, pursuit
from sparseref.oracle.suite import generated

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:oracle")  # of the ports, never of the judge
PER_SAMPLE = ["omp", "mrc_code", "mrc_residuals", "lcc_code", "lcc_supervised_code"]


def large(step, N):
    return generated.recipes(step)[0].resized({"N": N, "n": N}).case().inputs


@pytest.mark.parametrize("step", PER_SAMPLE)
def test_ordinary_samples_are_judged_without_a_search(step, monkeypatch):
    monkeypatch.delattr(pursuit, "Search")
    monkeypatch.delattr(lasso, "Lasso")
    inputs = large(step, 300)
    assert oracle.check(step, inputs, getattr(fast, step)(**inputs)).ok


@pytest.mark.usefixtures("undiagnosed")
@pytest.mark.parametrize("step", PER_SAMPLE)
def test_the_batches_accept_nothing_that_the_search_would_not(step, monkeypatch):
    functions = [getattr(ports, step), ports.rounded(getattr(ports, step))]
    functions += [wrong.function for wrong in WRONG if wrong.step == step and "threshold" not in wrong.mistake][:7]
    calls = [(inputs := problem(step, seed), function(**inputs), precision)
             for seed in range(len(KINDS)) for function in functions for precision in ("float64", "float32")]
    batched = [oracle.check(step, *call).status for call in calls]
    monkeypatch.setattr(pursuit.lockstep, "CONDITIONED", 0)
    monkeypatch.setattr(lasso, "FAINT", np.inf)
    assert [oracle.check(step, *call).status for call in calls] == batched
    assert {"right", "wrong"} <= set(batched)


@pytest.mark.parametrize("step", PER_SAMPLE)
@pytest.mark.parametrize("factor", [0, 1.5])
def test_one_spoilt_column_among_5000_is_found_whatever_max_samples_is(step, factor):
    inputs = large(step, 5000)
    result = np.array(dense(getattr(fast, step)(**inputs)))
    assert oracle.check(step, inputs, result, max_samples=10).ok
    j = 1234 + np.argmax(np.abs(result[:, 1234:1334]).sum(axis=0))
    result[:, j] *= factor if step != "mrc_residuals" else factor**4
    verdict = oracle.check(step, inputs, result, max_samples=10)
    assert verdict.status == "wrong" and f"sample {j}" in verdict.reason


@pytest.mark.usefixtures("undiagnosed")
def test_on_real_digits_a_float32_A_step_passes_and_a_slightly_wrong_one_does_not():
    images, labels = load_digits()
    Y, labels = images[::5].T / 255, labels[::5]
    K = rbf(Y, Y, 1 / 52)
    A, _, D, _, atom_labels, _ = mrc.fit(K, labels, d=100, n_atoms=20, T0=8, iterations=1, steps=fast)
    X = fast.mrc_code(A.T @ K, labels, D, atom_labels, 8).toarray()
    inputs = {"K": K, "labels": labels, "A": A, "D": D, "atom_labels": atom_labels, "X": X}

    def turned(V, d):  # the last direction, by 18 degrees
        return np.column_stack([V[:, : d - 1], 0.951 * V[:, d - 1] + np.sqrt(1 - 0.951**2) * V[:, d + 30]])

    assert oracle.check("mrc_transform", inputs, ports.rounded(ports.mrc_transform)(**inputs), "float32").ok
    without_the_last = fast.mrc_transform(**inputs | {"X": X * (np.arange(1000) < 992)})
    for wrong in (without_the_last, ports.mrc_transform(**inputs, choose=turned)):
        assert oracle.check("mrc_transform", inputs, wrong, "float32").status == "wrong"


@pytest.mark.parametrize(("step", "variant"), [
    ("mrc_init", steps.printed_init), ("mrc_transform", steps.printed_transform),
    ("mrc_code", partial(ports.l1_code, lam=0.3)),
], ids=["printed_init", "printed_transform", "l1_code"])
def test_a_port_of_the_paper_as_printed_is_pointed_to_its_own_step(step, variant):
    case = generated.recipes(step)[0].case()
    name = getattr(variant, "func", variant).__name__
    assert f"call the function {name}" in case.run(SimpleNamespace(**{step: variant})).mistake


def test_a_watched_fit_as_printed_judges_the_printed_steps():
    X, watched = np.random.default_rng(0).normal(size=(60, 5)), oracle.watch(fast)
    MaxResidualClassifier(6, 3, 2, max_iter=2, transform_step="printed", backend=watched).fit(X, X[:, 0] > 0)
    assert watched.report.ok and "Never called, so not judged: omp, mrc_init, mrc_transform," in str(watched.report)


def test_ten_bit_products_are_named_as_TF32():
    def ten_bits(M):
        return M.astype(np.float16).astype(float)

    inputs = large("ridge", 200)
    S, Y = (M - M.mean(axis=1, keepdims=True) for M in (inputs["S"], inputs["Y"]))
    w = np.linalg.solve(ten_bits(ten_bits(S) @ ten_bits(S).T) + inputs["lambda_r"] * np.eye(len(S)), ten_bits(S @ Y.T))
    b = np.mean(inputs["Y"] - w.T @ inputs["S"], axis=1)
    assert "TF32" in oracle.check("ridge", inputs, (w, b), "float32").mistake


def test_a_solver_that_stopped_early_is_told_the_tol_that_accepts_it():
    inputs = large("lcc_code", 30)
    S = ports.lcc_code(**inputs, solver=partial(ports.fista, iterations=8))
    mistake = oracle.check("lcc_code", inputs, S).mistake
    tol = float(mistake.split("--tol ")[1].split()[0])
    assert "stopped early" in mistake and oracle.check("lcc_code", inputs, S, tol=tol).ok
    assert not oracle.check("lcc_code", inputs, S, tol=tol / 10).ok


@pytest.mark.parametrize(
    ("name", "step"), [("OMP", "omp"), ("mrc_codes", "mrc_code"), ("mrc_residual", "mrc_residuals")]
)
def test_a_name_that_is_nearly_a_step_s_is_pointed_out(name, step):
    backend = SimpleNamespace(**{"ridge": steps.ridge, name: print, "helper": print})
    for report in (oracle.run(backend, quick=True), oracle.watch(backend).report):
        assert f"{name} is not judged, since it is no step. Did you mean to call it {step}?" in str(report)
        assert "helper" not in str(report)
