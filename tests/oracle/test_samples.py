"""Judging many samples at once, or only some of them, must not let a wrong one pass."""

import numpy as np
import pytest

from oracle import ports
from oracle.problems import KINDS, problem
from oracle.wrong import WRONG
from sparseref import fast, oracle
from sparseref.oracle.certificates import duality, pursuit
from sparseref.oracle.suite import generated
from sparseref.plumbing.arrays import dense

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:oracle")  # of the ports, never of the judge
PER_SAMPLE = ["omp", "mrc_code", "mrc_residuals", "lcc_code", "lcc_supervised_code"]


def large(step, N):
    return generated.recipes(step)[0].resized({"N": N, "n": N}).case().inputs


@pytest.mark.parametrize("step", PER_SAMPLE)
def test_ordinary_samples_are_judged_without_a_search(step, monkeypatch):
    monkeypatch.delattr(pursuit, "Search")
    monkeypatch.delattr(duality, "solved")
    inputs = large(step, 300)
    assert oracle.check(step, inputs, getattr(fast, step)(**inputs)).ok


@pytest.mark.usefixtures("undiagnosed")
@pytest.mark.parametrize("step", ["omp", "mrc_code", "mrc_residuals"])
def test_the_batches_accept_nothing_that_the_search_would_not(step, monkeypatch):
    functions = [getattr(ports, step), ports.rounded(getattr(ports, step))]
    functions += [wrong.function for wrong in WRONG if wrong.step == step and "threshold" not in wrong.mistake][:4]
    problems = [problem(step, seed) for seed in range(len(KINDS))]
    calls = [(inputs, function(**inputs), precision)
             for inputs in problems for function in functions for precision in ("float64", "float32")]
    batched = [oracle.check(step, *call).status for call in calls]

    def follow_in_vain(*arguments, follow=pursuit.lockstep.follow):
        paths = follow(*arguments)
        return paths._replace(sound=np.zeros_like(paths.sound))

    monkeypatch.setattr(pursuit.lockstep, "follow", follow_in_vain)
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
