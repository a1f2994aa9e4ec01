"""The way for solvers that stop early: `watch(stop=False)` measures what they cost, and a tol admits one step."""

import re
import statistics
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from oracle import ports
from oracle.problems import problem
from sparseref import MaxResidualClassifier, SupervisedLCCClassifier, fast, oracle
from sparseref.oracle.contract import STEPS

X = np.random.default_rng(0).normal(size=(90, 8))
y = np.arange(90) % 3


def early_lasso(iterations):
    return partial(ports.lcc_code, solver=partial(ports.fista, iterations=iterations))


def randomized_init(K, d):
    Q = np.random.default_rng(0).normal(size=(len(K), d + 10))
    for _ in range(4):
        Q = np.linalg.qr(K @ Q)[0]
    values, V = np.linalg.eigh(Q.T @ K @ Q)
    return Q @ V[:, -d:] / np.sqrt(values[-d:])


def lasso_objective(S, X, B, lambda_c):
    return np.sum((X - B @ S) ** 2) + lambda_c * np.sum(ports.squared_distances(X, B) * np.abs(S))


def test_without_stopping_the_fit_is_the_port_s_own_and_the_report_has_each_call_s_cost():
    costs = []

    def lcc_code(**inputs):
        S = early_lasso(10)(**inputs)
        costs.append(lasso_objective(S, **inputs) / lasso_objective(ports.lcc_code(**inputs), **inputs) - 1)
        return S

    watched = oracle.watch(SimpleNamespace(lcc_code=lcc_code, ridge=fast.ridge), stop=False)
    model = SupervisedLCCClassifier(16, max_iter=2, backend=watched).fit(X, y)
    scores = [model.decision_function(rows) for rows in (X[:5], X[5:10])]
    report = watched.report
    assert [verdict.excess for verdict in report.failures] == pytest.approx(costs, rel=1e-6)
    (line,) = [line for line in str(report).splitlines() if line.startswith("lcc_code missed")]
    figures = [float(number) for number in re.findall(r"\d+(?:\.\d+)?", line)]
    assert figures == pytest.approx([3, 3, 100 * max(costs), 100 * statistics.median(costs)], rel=0.05)
    assert report.status == "wrong" and "ridge missed in 0 of 1" in str(report)
    assert report.failures[0].example.check().status == "wrong"

    unwatched = SupervisedLCCClassifier(16, max_iter=2, backend=watched.backend).fit(X, y)
    np.testing.assert_allclose(scores[0], unwatched.decision_function(X[:5]), atol=1e-10)


def test_without_stopping_a_step_s_own_error_still_ends_the_fit():
    watched = oracle.watch(SimpleNamespace(omp=lambda D, Z, T0: 1 / 0), stop=False)
    with pytest.raises(ZeroDivisionError):
        watched.omp(np.eye(2), np.eye(2), 1)
    assert watched.report.status == "wrong"


@pytest.mark.parametrize(("step", "port", "model"), [
    ("lcc_code", early_lasso(60), partial(SupervisedLCCClassifier, 16, max_iter=2)),
    ("mrc_init", randomized_init, partial(MaxResidualClassifier, 10, max_iter=1)),
])
def test_twice_the_worst_miss_in_the_report_is_a_tol_that_admits_the_solver(step, port, model):
    backend = SimpleNamespace(**{step: port})
    measured = oracle.watch(backend, stop=False)
    model(backend=measured).fit(X, y)
    worst_miss = float(str(measured.report).splitlines()[1].split()[-2])
    admitted = oracle.watch(backend, tol={step: 2 * worst_miss})
    model(backend=admitted).fit(X, y)
    assert admitted.report.ok and f"{step} missed in 0" in str(admitted.report)
    with pytest.raises(oracle.WrongStep):
        model(backend=oracle.watch(backend, tol={step: worst_miss / 2})).fit(X, y)


@pytest.mark.usefixtures("undiagnosed")
@pytest.mark.parametrize("step", [step for step in STEPS if step != "l1_code"])  # which may stop early anyway
def test_a_tol_for_all_other_steps_leaves_a_step_strict(step):
    inputs = problem(step, 0, "plain", 1.0)
    result = getattr(ports, step)(**inputs)
    slightly_off = tuple(1.0001 * part for part in result) if isinstance(result, tuple) else 1.0001 * result
    others = {other: 0.01 for other in STEPS if other != step}
    assert oracle.check(step, inputs, slightly_off, tol=others).status == "wrong"
    assert oracle.check(step, inputs, slightly_off, tol={step: 0.01}).ok


def test_a_lasso_s_tol_hides_a_penalty_that_is_a_tenth_too_large_but_not_one_that_is_ignored():
    inputs = {"X": X.T[:, 16:], "B": X.T[:, :16], "lambda_c": 0.01}
    for factor, status in (1.1, "right"), (0, "wrong"):
        S = fast.lcc_code(**inputs | {"lambda_c": factor * 0.01})
        assert oracle.check("lcc_code", inputs, S, tol={"lcc_code": 1e-3}).status == status


def test_a_start_s_tol_hides_a_swap_of_two_eigenvalues_only_if_they_are_that_close():
    for third, status in (0.96, "right"), (0.94, "wrong"):
        A = [[0.5, 0], [0, 0], [0, third**-0.5]]
        verdict = oracle.check("mrc_init", {"K": np.diag([4, 1, third]), "d": 2}, A, tol={"mrc_init": 0.05})
        assert verdict.status == status
