import pickle
import re
from types import SimpleNamespace

import numpy as np
import pytest

from oracle import ports
from oracle.problems import problem
from sparseref import MaxResidualClassifier, SupervisedLCCClassifier, fast, oracle, steps
from sparseref.experiments.digits import load_digits
from sparseref.mrc import Steps, as_printed
from sparseref.oracle import contract
from sparseref.oracle.promises import JUDGED
from tolerances import AGREEMENT, assert_close


@pytest.fixture(scope="module")
def digits():
    images, labels = load_digits()
    rows = np.random.default_rng(0).permutation(len(images))[:60]
    return images[rows] / 255, labels[rows] % 3


def mrc(backend):
    return MaxResidualClassifier(12, 6, 3, max_iter=3, backend=backend)


def lcc(backend):
    return SupervisedLCCClassifier(n_atoms=8, max_iter=2, backend=backend)


@pytest.mark.parametrize(("model", "names"), [
    (mrc, {"mrc_init", "mrc_code", "mrc_dictionary", "mrc_transform", "mrc_residuals"}),
    (lcc, {"lcc_code", "lcc_supervised_code", "lcc_basis", "ridge"}),
])
def test_watching_judges_every_step_of_a_fit_and_changes_nothing(digits, model, names):
    watched = oracle.watch(fast, max_samples=20)
    scores = [model(backend).fit(*digits).decision_function(digits[0]) for backend in (watched, fast)]
    assert_close(*scores, AGREEMENT)  # watched steps are given dense codes
    assert watched.report.ok and {verdict.step for verdict in watched.report.verdicts} >= names
    assert "40 of 60 samples" in str(watched.report)


@pytest.mark.parametrize("model", [mrc, lcc])
def test_a_fit_passes_with_a_float32_port(digits, model):
    single = SimpleNamespace(**{step: ports.rounded(getattr(ports, step)) for step in JUDGED})
    watched = oracle.watch(single, "float32", max_samples=20)
    model(watched).fit(*digits)
    assert watched.report.ok


def test_every_judged_step_of_the_table_has_a_contract():
    assert set(JUDGED) == set(contract.STEPS)


def test_the_printed_algorithm_is_held_to_its_own_promises_and_the_report_names_what_was_not_judged(digits):
    watched = oracle.watch(as_printed(fast), max_samples=5)
    mrc(watched).fit(*digits).predict(digits[0])
    assert {verdict.step for verdict in watched.report.verdicts} == {
        "printed_init", "mrc_code", "mrc_dictionary", "printed_transform", "mrc_residuals",
    }
    assert watched.report.ok and re.search("Not judged.*mrc_atoms.*mrc_unused", str(watched.report))


def test_a_variant_stands_in_for_a_step_in_steps_and_is_a_mistake_in_a_module():
    own = {"mrc_init": fast.printed_init}
    report = oracle.run(Steps(**own), quick=True)
    assert report.ok and {verdict.step for verdict in report.verdicts} == {"printed_init"}
    assert oracle.vectors(SimpleNamespace(**own))[0].run(SimpleNamespace(**own)).status == "wrong"


@pytest.mark.parametrize(
    ("name", "step"), [("OMP", "omp"), ("mrc_codes", "mrc_code"), ("mrc_residual", "mrc_residuals")]
)
def test_a_name_that_is_nearly_a_step_s_is_pointed_out(name, step):
    backend = SimpleNamespace(**{"ridge": steps.ridge, name: print, "helper": print})
    for report in (oracle.run(backend, quick=True), oracle.watch(backend).report):
        assert f"{name} is not judged, since it is no step. Did you mean to call it {step}?" in str(report)
        assert "helper" not in str(report)


def test_a_step_that_runs_out_of_memory_is_not_wrong():
    def ridge(S, Y, lambda_r):
        return steps.ridge(S, Y, lambda_r) if S.shape[1] < 9000 else np.empty(10**17)

    port = SimpleNamespace(ridge=ridge)
    report = oracle.run(port, quick=True, sizes={"n": 9000})
    assert report.status == "unjudged" and "running out of memory" in str(report)
    watched = oracle.watch(port)
    with pytest.raises(MemoryError):
        watched.ridge(np.ones((1, 9000)), np.ones((1, 9000)), 1)
    assert watched.report.status == "unjudged"


def test_a_cache_is_blamed_only_if_the_same_values_pass_in_fresh_arrays():
    earlier, inputs = ({"D": np.eye(2), "Z": Z, "T0": 1} for Z in ([[2.0], [1]], [[1.0], [2]]))
    case, seen = oracle.Case("omp", inputs, earlier=earlier), {}
    cached = SimpleNamespace(omp=lambda D, Z, T0: seen.setdefault(id(Z), steps.omp(D, Z, T0)))
    first_atom = SimpleNamespace(omp=lambda D, Z, T0: Z * [[1], [0]])
    assert "stale cache" in case.run(cached).mistake
    assert case.run(first_atom).status == "wrong" and "cache" not in case.run(first_atom).mistake


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_the_first_wrong_call_stops_the_fit_and_can_be_saved_and_checked_again(digits, tmp_path, suffix):
    calls = []

    def mrc_dictionary(**inputs):
        calls.append(inputs)
        return ports.mrc_dictionary(**inputs, in_turn=len(calls) != 2)

    with pytest.raises(oracle.WrongStep, match=r"mrc_dictionary, call 2: WRONG.*old D") as caught:
        mrc(oracle.watch(SimpleNamespace(mrc_dictionary=mrc_dictionary))).fit(*digits)
    error = pickle.loads(pickle.dumps(caught.value))  # as from a worker of a parallel search
    assert (error.step, error.call, len(calls)) == ("mrc_dictionary", 2, 2)
    error.case.save(tmp_path / f"case{suffix}")
    case = oracle.Case.load(tmp_path / f"case{suffix}")
    np.testing.assert_array_equal(case.inputs["X"], calls[1]["X"])
    assert case.check().status == "wrong" and "old D" in case.check().mistake and case.run(steps).ok


def test_a_step_that_raises_keeps_its_traceback():
    with pytest.raises(oracle.WrongStep) as caught:
        oracle.watch(SimpleNamespace(omp=lambda D, Z, T0: 1 / 0)).omp(np.eye(2), np.eye(2), 1)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_calls_that_cannot_be_judged_warn_once_and_keep_the_report_from_passing():
    watched, inputs = oracle.watch(steps), problem("mrc_transform", 0)
    with pytest.warns(UserWarning, match="decides nothing") as warned:
        for _ in range(2):
            watched.mrc_transform(**inputs | {"X": 0 * inputs["X"]})
    assert len(warned) == 1 and len(watched.report.unjudged) == 2 and not watched.report.ok


def test_each_call_is_judged_on_other_samples():
    """The second-best atom leaves a residual that is orthogonal to it, so no quick check shows this mistake."""
    Z, picks = np.outer([2, 1], np.ones(20)), np.eye(2)[:, 1 * (np.arange(20) == 7)]
    watched = oracle.watch(SimpleNamespace(omp=lambda D, Z, T0: Z * picks), max_samples=4)
    with pytest.raises(oracle.WrongStep, match="sample 7") as caught:
        for _ in range(100):
            watched.omp(D=np.eye(2), Z=Z, T0=1)
    assert caught.value.call > 1


def test_a_watched_backend_has_only_its_own_steps_and_pickles():
    assert not hasattr(oracle.watch(SimpleNamespace(omp=steps.omp)), "ridge")
    assert not oracle.watch(fast).report.ok
    assert pickle.loads(pickle.dumps(oracle.watch(fast))).backend is fast
