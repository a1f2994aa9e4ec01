from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings

from lcc_problems import problems
from sparseref import fast, steps
from sparseref.lcc import fit
from sparseref.lcc.loss import LOGISTIC, SQUARED
from sparseref.lcc.objective import objective
from sparseref.lcc.start import k_means
from sparseref.lcc.train import train
from tolerances import AGREEMENT, assert_close


@pytest.mark.parametrize("loss", [SQUARED, LOGISTIC], ids=["squared", "logistic"])
@pytest.mark.parametrize("backend", [steps, fast], ids=["literal", "fast"])
@settings(max_examples=20)
@given(problems(max_atoms=5))
def test_no_step_of_the_loop_raises_the_objective(loss, backend, p):
    Y, settings = np.sign(p.Y), (p.lambda_w, p.lambda_c, p.nu, loss)
    B, w = p.B, 0 * p.w
    values = [objective(p.X, Y, B, 0 * p.S, w, *settings)]
    for state in islice(train(backend, p.X, Y, p.B, *settings), 4):
        values.append(objective(p.X, Y, B, state.S, w, *settings))
        B, w = state.B, state.w
        values.append(objective(p.X, Y, B, state.S, w, *settings))
    assert np.diff(values).max() <= AGREEMENT * values[0]


def test_the_logistic_loop_ends_where_the_logistic_gradients_vanish():
    rng = np.random.default_rng(0)
    X, Y = 3 + rng.normal(size=(2, 12)), rng.choice([-1.0, 1], size=(1, 12))
    *_, (B, S, w) = islice(train(fast, X, Y, X[:, :1], 2, 0.5, nu=0.2, loss=LOGISTIC), 200)
    slope = -Y / (1 + np.exp(Y * (w.T @ S)))
    assert_close(S @ slope.T, -2 * 0.2 * w, 1e-6)  # what 200 iterations of a linearly converging loop leave
    assert_close(2 * B.T @ (X - B @ S) - 2 * w @ slope, 0.5 * np.sum((X - B) ** 2, axis=0, keepdims=True), 1e-6)


def test_with_lambda_w_zero_the_labels_do_not_reach_the_dictionary():
    rng = np.random.default_rng(0)
    X, B = rng.normal(size=(3, 30)), rng.normal(size=(3, 4))
    one, other = (list(islice(train(fast, X, rng.normal(size=(1, 30)), B, 0, 0.1), 3))[-1] for _ in range(2))
    assert_close(one.B, other.B)


def test_training_codes_contain_even_random_labels_but_the_feature_map_does_not():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(5, 200)), rng.choice([-1.0, 1], size=(1, 200))
    *_, (B, S, w) = islice(train(fast, X, Y, X[:, :4], 10, 0.1), 10)
    assert np.mean(np.sign(w.T @ S) != Y) == 0
    Phi = fast.lcc_code(X, B, 0.1)
    head, b = fast.ridge(Phi, Y, 0.1)
    assert np.mean(np.sign(head.T @ Phi + b) != Y) > 0.35


@pytest.mark.parametrize("options", [{}, {"nu": 0.7, "loss": LOGISTIC}], ids=["the abstract", "logistic"])
def test_fit_is_k_means_then_the_loop_then_a_head_on_label_free_codes(options):
    X, Y = np.split(np.random.default_rng(0).normal(size=(4, 12)), [3])
    Y, seen = np.sign(Y), []
    model = fit(X, Y, 4, 2, 0.3, None, head="ridge", callback=lambda s: seen.append(s) or len(seen) == 2, **options)
    start = k_means(X, 4, np.random.default_rng(0))
    _, state = islice(train(steps, X, Y, start, 2, 0.3, **options), 2)
    assert_close(np.append(model.B, seen[1].w), np.append(state.B, state.w))
    assert_close(np.append(model.w, model.b), np.append(*steps.ridge(steps.lcc_code(X, state.B, 0.3), Y, 0.1)))


def test_the_start_has_no_more_atoms_than_there_are_distinct_samples():
    B = k_means(np.array([[3.0, 3, 5, 3], [1, 1, 0, 1]]), 4, np.random.default_rng(0))
    assert sorted(B.T.tolist()) == [[3, 1], [5, 0]]
