import numpy as np
import pytest
import scipy.sparse
from hypothesis import given

from lcc_problems import degenerate_problems, problems
from sparseref import fast, steps
from sparseref.fast import lasso, lcc, supports
from tolerances import AGREEMENT, assert_close


@given(problems())
def test_each_fast_step_equals_the_literal_one(p):
    for step, arguments in [
        ("lcc_code", (p.X, p.B, p.lambda_c)),
        ("lcc_supervised_code", (p.X, p.Y, p.B, p.w, p.lambda_w, p.lambda_c)),
    ]:
        assert_close(getattr(fast, step)(*arguments), getattr(steps, step)(*arguments), AGREEMENT)
    for step, arguments in [("lcc_basis", (p.X, p.Y, p.S, p.B, p.lambda_c, p.nu)), ("ridge", (p.S, p.Y, p.nu))]:
        for ours, literal in zip(getattr(fast, step)(*arguments), getattr(steps, step)(*arguments), strict=True):
            assert_close(ours, literal, AGREEMENT)


@given(degenerate_problems())
def test_both_forms_break_ties_alike(p):
    assert_close(fast.lcc_code(p.X, p.B, p.lambda_c), steps.lcc_code(p.X, p.B, p.lambda_c), AGREEMENT)


@pytest.mark.parametrize(("d", "m", "lambda_c"), [(3, 60, 0.1), (20, 30, 0.1), (45, 60, 0.001), (10, 10, 0)])
def test_ordinary_samples_never_need_the_literal_solver_and_do_not_depend_on_their_block(monkeypatch, d, m, lambda_c):
    rng = np.random.default_rng(0)
    X, B = rng.normal(size=(d, 50)), rng.normal(size=(d, m))
    X[:, 7] = B[:, 3] if lambda_c else X[:, 7]
    expected = steps.lcc_code(X[:, ::7], B, lambda_c)
    monkeypatch.delattr(lcc, "weighted_lasso")
    for block in (16, 512):
        monkeypatch.setattr(lcc, "BLOCK", block)
        assert_close(fast.lcc_code(X, B, lambda_c)[:, ::7], expected, AGREEMENT)


def test_large_supports_are_guessed_and_still_exact(monkeypatch):
    rng, passes = np.random.default_rng(0), []
    X, B = rng.normal(size=(150, 12)), rng.normal(size=(150, 90))
    step = lasso.Batch.step
    monkeypatch.setattr(lasso.Batch, "step", lambda batch: passes.append(step(batch)))
    S = fast.lcc_code(X, B, 0.01)
    assert len(passes) < 40 < np.count_nonzero(S, axis=0).min()
    assert_close(S[:, :2], steps.lcc_code(X[:, :2], B, 0.01), AGREEMENT)
    monkeypatch.setattr(supports, "ADMM_STEPS", 0)  # a useless guess must not pass
    monkeypatch.setattr(supports, "CORRECTIONS", 2)
    assert_close(fast.lcc_code(X, B, 0.01), S, AGREEMENT)


def test_atoms_that_a_gram_matrix_cannot_tell_apart_still_get_exact_codes():
    B, x = np.array([[1, 1], [0, 1e-9]]), np.array([[1], [1e-3]])
    assert_close(fast.lcc_code(x, B, 0), [[1 - 1e6], [1e6]], 1e-6)  # eps times the condition number of B


def test_sparse_codes_give_the_same_basis_and_head():
    rng = np.random.default_rng(0)
    X, Y, B = rng.normal(size=(3, 30)), rng.normal(size=(2, 30)), rng.normal(size=(3, 5))
    S = fast.lcc_code(X, B, 0.1)
    assert_close(fast.lcc_basis(X, Y, scipy.sparse.csc_array(S), B, 0.1, 1)[0], fast.lcc_basis(X, Y, S, B, 0.1, 1)[0])
    assert_close(fast.ridge(scipy.sparse.csc_array(S), Y, 1)[0], fast.ridge(S, Y, 1)[0])
