import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_problems import arguments, both_backends, magnitude, make_problem, problems, seeds
from sparseref import fast, steps
from sparseref.fast.kernels import linear_operator
from sparseref.fast.transform import weighted_parts
from sparseref.mrc.objective import objective
from sparseref.mrc.transform import coefficients, dictionary, lowest_eigenvectors, scatter_matrices, trace_objective
from sparseref.mrc.variants import printed_init, printed_transform, unit_rows_transform
from tolerances import AGREEMENT, ROUNDING, assert_close, conditioned

STAGE_3 = "K labels A D atom_labels X"
ill_conditioned = problems(decays=(1, 1e2, 1e4))


def random_rows(rng, d, n):
    return np.linalg.qr(rng.normal(size=(n, d)))[0].T


def test_the_printed_steps_break_the_constraint():
    p = make_problem(0, [6, 9], [3, 3], n=20, d=3, T0=2, scale=3.0)
    for A in (printed_init(p.K, p.d), printed_transform(**arguments(p, STAGE_3))[0]):
        assert_close(A.T @ A, np.eye(3))
        assert np.linalg.eigvalsh(A.T @ p.K @ A).min() >= 9  # K's least eigenvalue, where (11) asks for 1


@both_backends
@given(problems())
def test_the_printed_step_minimises_14_over_orthonormal_A(backend, p):
    R1, R2 = scatter_matrices(p.K, p.labels, p.B, p.atom_labels, p.X)
    A, D = backend.printed_transform(**arguments(p, STAGE_3))
    assert_close(A.T @ A, np.eye(p.d), AGREEMENT)
    least = np.linalg.eigvalsh(R1 - R2)[: p.d].sum()
    assert_close(objective(A.T @ p.K, p.labels, D, p.atom_labels, p.X), least, AGREEMENT, np.trace(R1 + R2))


@pytest.mark.parametrize("scale", [1e-9, 3, 1e9])
def test_unit_rows_are_the_printed_rows_of_W_at_unit_length_with_the_same_atoms_in_feature_space(scale):
    p = make_problem(0, [6, 9], [3, 3], n=20, d=3, T0=2, scale=scale)
    printed = (p.Y @ printed_transform(**arguments(p, STAGE_3))[0]).T
    A, D = unit_rows_transform(**arguments(p, STAGE_3))
    W = printed / np.linalg.norm(printed, axis=1, keepdims=True)
    assert_close((p.Y @ A).T, W)
    assert_close(D, W @ p.Y @ p.B)


@pytest.mark.parametrize("d", [1, 2])
def test_a_printed_row_of_W_that_is_zero_is_not_scaled(d):
    # K has rank 1. Its one direction has a positive eigenvalue of R1 − R2, so the step prefers K's null space.
    K, two = np.diag([4.0, 0]), np.array([0, 1])
    D, X = np.array([[4.0, 4], [0, 0]]), np.array([[-1.0, 0], [0, 0]])
    A, _ = unit_rows_transform(K, two, np.eye(2, d), D[:d], two, X)
    assert_close(np.abs(A), np.array([[0, 0.5], [1, 0]])[:, :d])


@pytest.mark.parametrize("atoms_in_use", [0, 1, 6], ids=["no negative eigenvalue", "fewer than d", "d"])
@pytest.mark.parametrize("N", [20, 120])
def test_the_fast_printed_step_spans_what_the_literal_one_does(N, atoms_in_use):
    p = make_problem(0, [N // 2, N // 2], [3, 3], n=N, d=3, T0=2, decay=10)
    p.X[atoms_in_use:] = 0
    (A, D), (A_fast, D_fast) = (backend.printed_transform(**arguments(p, STAGE_3)) for backend in (steps, fast))
    assert_close(A_fast @ A_fast.T, A @ A.T, AGREEMENT)
    assert_close(A_fast @ D_fast, A @ D, AGREEMENT)


@both_backends
@given(ill_conditioned)
def test_the_start_is_uncentred_pca(backend, p):
    Z = backend.mrc_init(K=p.K, d=p.d).T @ p.K
    _, sigma, Vt = np.linalg.svd(p.Y)
    assert_close(Z.T @ Z, Vt[: p.d].T * sigma[: p.d] ** 2 @ Vt[: p.d], AGREEMENT)


@both_backends
def test_the_start_names_the_rank_that_d_exceeds(backend):
    with pytest.raises(ValueError, match="rank of K, which is 3"):
        backend.mrc_init(K=make_problem(0, [6, 6], [1, 1], n=3, d=1, T0=1).K, d=5)


@given(problems())
def test_equation_17_recovers_D_exactly(p):
    assert_close(dictionary(p.K, p.A, coefficients(p.K, p.A, p.D)), p.D)


def test_equation_17_does_not_invert_a_row_of_W_that_is_mere_rounding():
    assert_close(coefficients(np.diag([2, 1e-14]), np.eye(2), np.ones((2, 1))), [[0.5], [0]])


def input_space_scatter(p):
    """M with objective = tr(W M Wᵀ), summed sample by sample from the residuals in the input space."""
    M = 0
    for i in range(p.C):
        delta = p.Y - p.Y @ p.B[:, p.atom_labels == i] @ p.X[p.atom_labels == i]
        M = M + delta * np.where(p.labels == i, p.C - 1, -1) @ delta.T
    return M


@both_backends
@given(ill_conditioned)
def test_no_feasible_A_lowers_14(backend, p):
    A, D = backend.mrc_transform(**arguments(p, STAGE_3))
    span, M = np.linalg.svd(p.Y)[0][:, : p.rank], input_space_scatter(p)
    least = np.linalg.eigvalsh(span.T @ M @ span)[: p.d].sum()  # Ky Fan's theorem
    size = p.C * np.sum(p.Y**2) + np.abs(M).sum()
    assert_close(objective(A.T @ p.K, p.labels, D, p.atom_labels, p.X), least, conditioned(p.condition), size)
    assert_close(D, A.T @ p.K @ p.B, conditioned(p.condition), np.linalg.norm(p.Y) * np.linalg.norm(p.B))


@given(problems())
def test_R1_minus_R2_has_the_rank_2d_form(p):
    R1, R2 = scatter_matrices(p.K, p.labels, p.B, p.atom_labels, p.X)
    U, Q = weighted_parts(p.labels, p.D, p.atom_labels, p.X)
    P = np.linalg.pinv(p.Z)
    assert_close(R1 - R2, p.K @ (P @ Q @ P.T - P @ U - U.T @ P.T) @ p.K, scale=np.abs(R1 + R2).max())
    assert np.sum(np.linalg.eigvalsh(R1 - R2) < -ROUNDING * np.abs(R1 + R2).max()) <= p.d
    assert_close(trace_objective(p.A, R1, R2), np.trace(Q) - 2 * np.sum(p.Z * U), scale=magnitude(p))


@given(problems())
def test_fast_transform_equals_literal_on_what_is_unique(p):
    results = []
    for backend in (steps, fast):
        A, D = backend.mrc_transform(**arguments(p, STAGE_3))
        Z = A.T @ p.K
        results.append((Z.T @ Z, Z.T @ D))
    assert_close(results[1][0], results[0][0], AGREEMENT, np.abs(p.K).max())
    assert_close(results[1][1], results[0][1], AGREEMENT, np.abs(p.K @ p.B).max())


@both_backends
@pytest.mark.parametrize("N", [20, 120])
def test_where_every_A_ties_the_step_keeps_the_dominant_directions(backend, N):
    p = make_problem(0, [N // 2, N // 2], [2, 2], n=N, d=3, T0=1, decay=100)
    p.X[:] = 0
    Z = backend.mrc_transform(**arguments(p, STAGE_3))[0].T @ p.K
    assert_close(np.linalg.eigvalsh(Z @ Z.T), np.linalg.eigvalsh(p.K)[-3:], AGREEMENT)


@pytest.mark.parametrize("size", [0, 1])
def test_where_R1_equals_R2_but_for_rounding_the_energy_decides(size):
    U = lowest_eigenvectors(size * np.eye(2), size * np.diag([1 + 1e-15, 1]), d=1, energy=np.diag([1.0, 2]))
    assert_close(np.abs(U), [[0], [1]])


@given(seeds, st.integers(1, 6), st.sampled_from(["flat", "steep", "repeated", "low rank", "identity"]), st.booleans())
def test_the_iterative_start_finds_the_dominant_eigenvalues(seed, d, kind, diagonal):
    N, rng = 150, np.random.default_rng(seed)
    lam = {
        "flat": np.linspace(2, 1, N), "steep": 0.3 ** np.arange(N), "repeated": np.repeat([3.0, 2, 1], [4, 46, 100]),
        "low rank": np.maximum(d + 12.0 - np.arange(N), 0), "identity": np.ones(N),
    }[kind]
    V = np.eye(N) if diagonal else random_rows(rng, N, N)
    K = V * lam @ V.T
    A = fast.mrc_init(K=K, d=d)
    assert_close(A.T @ K @ A, np.eye(d), conditioned(lam[0] / lam[d - 1]))
    assert_close(K @ A, A * lam[:d], AGREEMENT)


def test_the_fast_steps_form_no_N_by_N_matrix_for_a_linear_kernel():
    N, rng = 6000, np.random.default_rng(0)
    K, labels, atom_labels = linear_operator(rng.normal(size=(12, N))), np.arange(N) % 2, np.arange(4) % 2
    D = rng.normal(size=(6, 4))
    tracemalloc.start()
    A = fast.mrc_init(K=K, d=6)
    X = fast.mrc_code(Z=(K @ A).T, labels=labels, D=D, atom_labels=atom_labels, T0=2)
    fast.mrc_transform(K=K, labels=labels, A=A, D=D, atom_labels=atom_labels, X=X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * N**2 / 10
