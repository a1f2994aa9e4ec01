"""The promise of each of the four steps, in both forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import special_ortho_group

from lcc_problems import (
    brute_force,
    degenerate_problems,
    duality_gap,
    lasso_objective,
    lassos,
    optimality_miss,
    problems,
)
from sparseref import fast, steps
from sparseref.lcc.objective import objective
from tolerances import AGREEMENT, ROUNDING, assert_close, conditioned

both = pytest.mark.parametrize("backend", [steps, fast], ids=["literal", "fast"])


def supervised_code(backend, p):
    return backend.lcc_supervised_code(p.X, p.Y, p.B, p.w, p.lambda_w, p.lambda_c)


def code(backend, atoms, x, lambda_c=0.1, **options):
    return backend.lcc_code(np.array([x], dtype=float).T, np.array(atoms, dtype=float).T, lambda_c, **options)[:, 0]


@both
@given(st.one_of(problems(), degenerate_problems()))
def test_codes_meet_the_optimality_conditions_and_close_the_duality_gap(backend, p):
    for (A, z, penalty), s in zip(lassos(p), supervised_code(backend, p).T, strict=True):
        assert optimality_miss(A, z, penalty, s) <= AGREEMENT * np.linalg.norm(z)
        assert duality_gap(A, z, penalty, s) <= AGREEMENT * (z @ z)
        assert not s.any() or np.linalg.matrix_rank(A[:, s != 0]) == np.count_nonzero(s)


@given(st.one_of(problems(max_atoms=4), degenerate_problems(max_atoms=4)))
def test_no_pattern_of_signs_beats_the_code(p):
    p.X, p.Y = p.X[:, :3], p.Y[:, :3]
    codes = supervised_code(steps, p), supervised_code(fast, p)
    for i, (A, z, penalty) in enumerate(lassos(p)):
        best = brute_force(A, z, penalty)
        for S in codes:
            assert_close(lasso_objective(A, z, penalty, S[:, i]), best, AGREEMENT, z @ z)


@both
@given(problems())
def test_the_feature_map_is_the_coding_step_without_labels(backend, p):
    p.lambda_w = 0
    assert_close(backend.lcc_code(p.X, p.B, p.lambda_c), supervised_code(backend, p), AGREEMENT)


@both
@pytest.mark.parametrize(("atoms", "x", "expected"), [
    ([[1]], [1], [1]),
    ([[1]], [10], [5.95]),
    ([[1]], [22], [0]),
    ([[1, 0], [0, 1]], [1, 1], [0.95, 0.95]),
    ([[1, 0], [1, 0], [0, 1]], [0.9, 0.2], [0.8975, 0, 0.1275]),  # of two equal atoms, the first
    ([[1, 0], [0, 1], [1, 1]], [1, 0], [1, 0, 0]),
    ([[0, 0], [1, 0]], [0, 0], [0, 0]),
    ([[1], [4]], [2], [1.95, 0]),  # a tie with (0, 0.4875)
    ([[4], [1]], [2], [0.4875, 0]),
])
@pytest.mark.parametrize("unit", [1, 1e-120, 3e120])
def test_codes_match_values_worked_on_paper(backend, atoms, x, expected, unit):
    assert_close(code(backend, unit * np.array(atoms), unit * np.array(x)), expected)


@both
def test_the_feature_map_jumps(backend):
    assert_close(code(backend, [[1], [4]], [2 - 1e-9]), [1.95, 0], 1e-8)
    assert_close(code(backend, [[1], [4]], [2 + 1e-9]), [0, 0.4875], 1e-8)


@both
def test_distances_stay_exact_far_from_the_origin(backend):
    # The squared distance is 1, so s = (xᵀb − λc/2) / ‖b‖². A large λc makes that visible.
    assert_close(code(backend, [[1e8 + 1, 0]], [1e8, 0], 1e16), [(1e8 * (1e8 + 1) - 5e15) / (1e8 + 1) ** 2])


@both
@pytest.mark.parametrize("offset", [1e3, 1e6, 1e8])
def test_far_from_the_origin_a_sample_is_interpolated_by_its_two_neighbours(backend, offset):
    # Two atoms span the sample's plane. The residual is about λc along their line, which moves the code by λc at most.
    atoms = [[offset, position, 0] for position in (-7, 0, 4, 9)] + [[0, 1, 0], [0, 0, 1]]  # the last two are far away
    assert_close(code(backend, atoms, [offset, 1, 0], 1e-6), [0, 0.75, 0.25, 0, 0, 0], 1e-6)


@both
@given(st.one_of(problems(), degenerate_problems()))
def test_the_l1_norm_of_a_code_is_at_most_one_plus_one_over_lambda_c(backend, p):
    lambda_c = p.lambda_c or 1e6
    S = backend.lcc_code(p.X, p.B, lambda_c)
    assert np.abs(S).sum(axis=0).max() <= (1 + 1 / lambda_c) * (1 + AGREEMENT)


@both
@given(problems(), st.sampled_from([1e-30, -3, 1e30]))
def test_unique_codes_are_unchanged_by_a_common_scale_and_rotation(backend, p, scale):
    M = scale * np.linalg.qr(p.rng.normal(size=(len(p.X),) * 2))[0]
    assert_close(backend.lcc_code(M @ p.X, M @ p.B, p.lambda_c), backend.lcc_code(p.X, p.B, p.lambda_c), AGREEMENT)


@both
@given(degenerate_problems())
def test_the_reconstruction_moves_with_a_scale_and_rotation_even_where_codes_tie(backend, p):
    M = 7 * np.linalg.qr(p.rng.normal(size=(len(p.X),) * 2))[0]
    moved = M @ p.B @ backend.lcc_code(M @ p.X, M @ p.B, p.lambda_c)
    assert_close(moved, M @ p.B @ backend.lcc_code(p.X, p.B, p.lambda_c), AGREEMENT, 7 * np.abs(p.X).max())


def test_the_printed_unsquared_distance_depends_on_the_units():
    assert_close(code(steps, [[1]], [3], squared=False), [3 - 0.05 * 2])
    assert_close(code(steps, [[10]], [30], squared=False), [3 - 0.005 * 2])


@both
@given(problems(), st.booleans())
def test_the_gradient_vanishes_after_the_basis_step(backend, p, penalised):
    lambda_c = p.lambda_c * penalised
    B, w = backend.lcc_basis(p.X, p.Y, p.S, p.B, lambda_c, p.nu)
    for j, s in enumerate(p.S):
        assert_close((p.X - B @ p.S) @ s, lambda_c * (B[:, [j]] - p.X) @ np.abs(s), AGREEMENT, np.abs(B).max() + 1)
        assert_close((p.Y - w.T @ p.S) @ s, p.nu * w[j], AGREEMENT, np.abs(w).max() + 1)


@both
@given(problems())
def test_no_perturbation_of_the_basis_lowers_the_objective(backend, p):
    B, w = backend.lcc_basis(p.X, p.Y, p.S, p.B, p.lambda_c, p.nu)
    best = objective(p.X, p.Y, B, p.S, w, p.lambda_w, p.lambda_c, p.nu)
    dB, dw = p.rng.normal(size=B.shape), p.rng.normal(size=w.shape)
    for t in (1e-4, -1e-4, 1):
        assert objective(p.X, p.Y, B + t * dB, p.S, w + t * dw, p.lambda_w, p.lambda_c, p.nu) >= best * (1 - ROUNDING)


@both
def test_an_unused_atom_stays_and_a_barely_used_one_moves_to_its_sample(backend):
    X, B = np.array([[1.0, 5]]), np.array([[2.0, 3, 1000]])
    S = np.array([[1, 0], [0, 1e-40], [0, 0]])
    new, w = backend.lcc_basis(X, X, S, B, 0.1, 0)
    assert_close(new[:, :2], [[1, (1 + 0.1) / 0.1 * 5]])
    assert new[0, 2] == 1000 and w[2, 0] == 0 and B[0, 0] == 2
    assert_close(backend.lcc_basis(X, X, 0 * S, B, 0.1, 0)[0], B, 0)


@both
def test_singular_systems_get_the_solution_of_least_norm(backend):
    S, Y = np.array([[1.0, -1], [2, -2]]), np.array([[5.0, -5]])  # any w with w₁ + 2w₂ = 5 fits
    B, w = backend.lcc_basis(Y, Y, S, np.ones((1, 2)), 0, 0)
    assert_close(B, [[1, 2]])
    assert_close(w, [[1], [2]])
    assert_close(backend.ridge(S + 3, Y, 0)[0], [[1], [2]])
    w, b = backend.ridge(np.full((1, 3), 0.1), np.array([[1.0, 2, 4]]), 0)
    assert w == 0
    assert_close(b, [7 / 3])


@both
@given(problems(), st.sampled_from([0.3, 0, 1e4]))
def test_ridge_satisfies_its_normal_equations(backend, p, lambda_r):
    w, b = backend.ridge(p.S, p.Y + 100, lambda_r)
    residual = p.Y + 100 - w.T @ p.S - b[:, None]
    assert_close(p.S @ residual.T, lambda_r * w, AGREEMENT, 1 + np.abs(w).max())
    assert_close(residual.sum(axis=1), 0 * b, AGREEMENT, 1 + np.abs(w).max())


@both
def test_ridge_keeps_its_digits_on_nearly_dependent_codes(backend):
    rng = np.random.default_rng(0)
    S = special_ortho_group.rvs(3, random_state=0) @ np.diag([1, 1, 1e-7]) @ rng.normal(size=(3, 40))
    w = rng.normal(size=(3, 1))
    assert_close(backend.ridge(S, w.T @ S, 0)[0], w, conditioned(1e7))


@both
def test_codes_and_a_basis_step_match_mlpack(backend):
    mlpack = pytest.importorskip("mlpack")
    rng = np.random.default_rng(0)
    X, B = rng.normal(size=(8, 120)), rng.normal(size=(8, 6))

    def peer(basis_steps):
        return mlpack.local_coordinate_coding(
            training=X.T.copy(), test=X.T.copy(), initial_dictionary=B.T.copy(), atoms=6, lambda_=0.1,
            max_iterations=basis_steps + 1, copy_all_inputs=True,
        )

    S = backend.lcc_code(X, B, 0.1)
    assert_close(S, peer(0)["codes"].T, AGREEMENT)
    assert_close(backend.lcc_basis(X, X, S, B, 0.1, 0)[0], peer(1)["dictionary"].T, AGREEMENT)
