"""A pass must mean that the work was looked at, and a failure should say why."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from oracle import ports
from oracle.problems import KINDS, problem
from oracle.wrong import WRONG
from sparseref import MaxResidualClassifier, fast, oracle, steps
from sparseref.arrays import dense
from sparseref.oracle.certificates import lasso, pursuit
from sparseref.oracle.suite import generated

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:oracle")  # of the ports, never of the judge
PER_SAMPLE = ["omp", "mrc_code", "mrc_residuals", "lcc_code", "lcc_supervised_code"]


def large(step, N):
    return generated.recipes(step)[0].resized({"N": N, "n": N}).case().inputs


@pytest.mark.parametrize("step", PER_SAMPLE)
def test_ordinary_samples_are_judged_without_a_search(step, monkeypatch):
    monkeypatch.delattr(pursuit, "Search")
    monkeypatch.delattr(lasso, "certify")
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
    monkeypatch.setattr(lasso, "SCREENED_SIZE", 0)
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


@pytest.mark.parametrize(
    ("name", "step"), [("OMP", "omp"), ("mrc_codes", "mrc_code"), ("mrc_residual", "mrc_residuals")]
)
def test_a_name_that_is_nearly_a_step_s_is_pointed_out(name, step):
    backend = SimpleNamespace(**{"ridge": steps.ridge, name: print, "helper": print})
    for report in (oracle.run(backend, quick=True), oracle.watch(backend).report):
        assert f"{name} is not judged, since it is no step. Did you mean to call it {step}?" in str(report)
        assert "helper" not in str(report)
