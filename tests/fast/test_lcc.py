import numpy as np
import pytest
import scipy.sparse
from hypothesis import given

from lcc_problems import degenerate_problems, problems
from sparseref import fast, steps
from sparseref.fast import active_set, lasso, lcc, supports
from sparseref.lcc.start import k_means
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
    X = rng.normal(size=(d, 9))
    B = rng.normal(size=(d, m))
    if lambda_c > 0:
        X[:, 7] = B[:, 3]
    expected = steps.lcc_code(X, B, lambda_c)
    monkeypatch.delattr(lcc, "weighted_lasso")
    copies = np.arange(lcc.SAMPLES_AT_ONCE + 5) % 9  # more than a block, and so more than a batch
    assert_close(fast.lcc_code(X[:, copies], B, lambda_c), expected[:, copies], AGREEMENT)


def test_large_supports_are_guessed_and_still_exact(monkeypatch):
    rng, passes = np.random.default_rng(0), []
    X, B = rng.normal(size=(150, 12)), rng.normal(size=(150, 90))
    step = active_set.Batch.step
    monkeypatch.setattr(active_set.Batch, "step", lambda batch: passes.append(step(batch)))
    S = fast.lcc_code(X, B, 0.01)
    assert 2 * len(passes) < 40 < np.count_nonzero(S, axis=0).min()
    assert_close(S[:, :2], steps.lcc_code(X[:, :2], B, 0.01), AGREEMENT)
    copies = np.arange(1000) % 12  # more supports of one size than are solved together
    assert_close(fast.lcc_code(X[:, copies], B, 0.01), S[:, copies], AGREEMENT)


def test_a_wrong_guess_does_not_pass(monkeypatch):
    def without_the_first_atoms(G, products, t, signs):
        guesses.append(signs)
        t = t + 1e3 * (np.arange(len(G)) < 10)
        return supports.corrected_codes(G, products, t, signs * (t < 1e3))

    guesses = []
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 2))
    B = rng.normal(size=(150, 90))
    monkeypatch.setattr(lasso, "corrected_codes", without_the_first_atoms)
    assert_close(fast.lcc_code(X, B, 0.01), steps.lcc_code(X, B, 0.01), AGREEMENT)
    assert guesses


def test_a_code_that_runs_out_of_passes_is_finished_by_the_literal_solver(monkeypatch):
    rng, grown = np.random.default_rng(0), lasso.grown_codes
    X, B = rng.normal(size=(5, 6)), rng.normal(size=(5, 9))
    monkeypatch.setattr(lasso, "grown_codes", lambda G, products, t, norms, _: grown(G, products, t, norms, 2))
    assert_close(fast.lcc_code(X, B, 0.01), steps.lcc_code(X, B, 0.01), AGREEMENT)


def test_atoms_that_a_gram_matrix_cannot_tell_apart_still_get_exact_codes():
    B, x = np.array([[1, 1], [0, 1e-9]]), np.array([[1], [1e-3]])
    assert_close(fast.lcc_code(x, B, 0), [[1 - 1e6], [1e6]], 1e-6)  # eps times the condition number of B


def test_sparse_codes_give_the_same_basis_and_head():
    rng = np.random.default_rng(0)
    X, Y, B = rng.normal(size=(3, 30)), rng.normal(size=(2, 30)), rng.normal(size=(3, 5))
    S = fast.lcc_code(X, B, 0.1)
    assert_close(fast.lcc_basis(X, Y, scipy.sparse.csc_array(S), B, 0.1, 1)[0], fast.lcc_basis(X, Y, S, B, 0.1, 1)[0])
    assert_close(fast.ridge(scipy.sparse.csc_array(S), Y, 1)[0], fast.ridge(S, Y, 1)[0])


@pytest.mark.parametrize("twins", [False, True], ids=["independent codes", "two atoms with equal codes"])
def test_an_atom_in_other_units_changes_no_unpenalised_fit(twins):
    rng = np.random.default_rng(0)
    X, Y, S, units = rng.normal(size=(3, 30)), rng.normal(size=(2, 30)), rng.normal(size=(6, 30)), np.logspace(-8, 8, 6)
    if twins:  # the longest atoms: beside longer ones, their solution of least norm is itself ill-conditioned
        S[4], units[4] = S[5], units[5]
    B, w = fast.lcc_basis(X, Y, S / units[:, None], np.ones((3, 6)), 0, 0)
    assert_close(B / units, X @ np.linalg.pinv(S), AGREEMENT)
    assert_close(w.T / units, Y @ np.linalg.pinv(S), AGREEMENT)
    w, b = fast.ridge(S / units[:, None], Y, 0)
    assert_close(np.column_stack([w.T / units, b]), Y @ np.linalg.pinv(np.vstack([S, np.ones(30)])), AGREEMENT)


def test_a_head_on_nearly_dependent_codes_keeps_the_digits_that_normal_equations_lose():
    rng = np.random.default_rng(0)
    S, w = rng.normal(size=30) + 1e-5 * rng.normal(size=(4, 30)), rng.normal(size=(4, 1))
    assert_close(fast.ridge(S, w.T @ S, 0)[0], w, AGREEMENT)


@pytest.mark.parametrize(("distinct", "offset"), [(80, 0), (80, 1e7), (4, 0)], ids=["plain", "far away", "repeats"])
def test_the_fast_start_is_the_literal_k_means(distinct, offset):
    X = np.tile(np.random.default_rng(0).normal(size=(3, distinct)), 80 // distinct) + offset
    ours, literal = (start(X, 7, np.random.default_rng(1)) for start in (fast.lcc_atoms, k_means))
    assert_close(ours - offset, literal - offset, AGREEMENT)
