import numpy as np
import pytest
from hypothesis import given
from scipy.linalg import block_diag

from mrc_problems import arguments, both_backends, magnitude, make_problem, problems
from sparseref import fast, steps
from sparseref.mrc.coding import coding_cost, expanded_cost, expanded_dictionary, expanded_samples
from sparseref.mrc.dictionary import constants, upper_bound
from sparseref.mrc.variants import l1_code
from tolerances import AGREEMENT, ROUNDING, assert_close, dense


@given(problems())
def test_cost_24_equals_cost_25_and_sums_to_the_bound(p):
    alpha, _ = constants(p.C)
    total = 0
    for c in range(p.C):
        Z_c, X_c = p.Z[:, p.labels == c], p.X[:, p.labels == c]
        cost = coding_cost(Z_c, p.D, p.atom_labels, X_c, c, alpha)
        D_exp = expanded_dictionary(p.D, p.atom_labels, c, alpha)
        assert_close(expanded_cost(expanded_samples(Z_c, p.C), D_exp, X_c), cost, scale=magnitude(p))
        total += p.C * (p.C - 1) * cost
    assert_close(total, upper_bound(p.Z, p.labels, p.D, p.atom_labels, p.X, alpha, beta=0), scale=magnitude(p))


@given(problems())
def test_the_gram_matrix_of_27_is_that_of_D_plus_a_block_diagonal(p):
    atom_labels, c, alpha = np.sort(p.atom_labels), p.rng.integers(p.C), 1.7
    blocks = [(i != c) * p.D[:, atom_labels == i].T @ p.D[:, atom_labels == i] for i in range(p.C)]
    D_exp = expanded_dictionary(p.D, atom_labels, c, alpha)
    assert_close(D_exp.T @ D_exp, p.D.T @ p.D + alpha * block_diag(*blocks))


@both_backends
def test_atoms_of_27_compete_per_unit_length(backend):
    # With α = 2 the other class's atom scores 1/√3, and the sample's own 0.6, or 0.5. Raw, the other would always win.
    for cosine, expected in [(0.6, [[0.6], [0]]), (0.5, [[0], [1 / 3]])]:
        D = np.array([[cosine, 1], [np.sqrt(1 - cosine**2), 0]])
        X = backend.mrc_code(Z=np.eye(2, 1), labels=np.array([0]), D=D, atom_labels=np.array([0, 1]), T0=1)
        assert_close(X, np.array(expected))


def slopes(p, X, alpha=None):
    """The gradient of (24) in each code, from central differences, which are exact for a quadratic."""
    G, h = np.zeros_like(X), np.abs(p.Z).max()
    for (k, j), _ in np.ndenumerate(X):
        step = h * np.eye(len(X))[:, [k]]
        up, down = (coding_cost(p.Z[:, [j]], p.D, p.atom_labels, X[:, [j]] + s, p.labels[j], alpha or p.C / (p.C - 1))
                    for s in (step, -step))
        G[k, j] = (up - down) / (2 * h)
    return G


@both_backends
def test_no_change_within_its_support_improves_a_code(backend):
    p = make_problem(0, [3, 5, 2], [4, 2, 3], n=9, d=5, T0=4)
    X = dense(backend.mrc_code(**arguments(p, "Z labels D atom_labels T0")))
    assert np.all(np.count_nonzero(X, axis=0) == 4)
    G = slopes(p, X)
    assert np.abs(G[X != 0]).max() <= ROUNDING * np.abs(G).max()


def test_with_alpha_zero_stage_1_is_plain_omp():
    p = make_problem(0, [3, 5, 2], [4, 2, 3], n=9, d=5, T0=3)
    assert_close(steps.mrc_code(**arguments(p, "Z labels D atom_labels T0"), alpha=0), steps.omp(p.D, p.Z, p.T0))


@pytest.mark.parametrize("alpha", [None, 0.4])
def test_l1_codes_approach_the_optimality_conditions_of_the_penalised_cost(alpha, monkeypatch):
    monkeypatch.setattr("sparseref.solvers.fista.GAP", ROUNDING)  # run to convergence
    p, lam = make_problem(0, [3, 5, 2], [2, 2, 1], n=9, d=8, T0=1), 0.3
    X = l1_code(**arguments(p, "Z labels D atom_labels T0"), lam=lam, alpha=alpha)
    G = slopes(p, X, alpha)
    assert_close(G[X != 0], -lam * np.sign(X[X != 0]), AGREEMENT)
    assert np.abs(G[X == 0]).max() <= lam


@given(problems())
def test_fast_code_equals_literal(p):
    given = arguments(p, "Z labels D atom_labels T0")
    assert_close(fast.mrc_code(**given), steps.mrc_code(**given), AGREEMENT)


def test_fast_code_keeps_its_digits_on_nearly_parallel_atoms():
    # The own atoms explain two coordinates exactly, and the last code minimises (3e-4 − x)² + 2x².
    D = np.array([[1, 1, 0], [0, 1e-6, 0], [0, 0, 1]])
    Z = np.array([[2], [1.001e-3], [3e-4]])
    X = fast.mrc_code(Z=Z, labels=np.array([0]), D=D, atom_labels=np.array([0, 0, 1]), T0=3)
    assert_close(X, np.array([[-999], [1001], [1e-4]]), AGREEMENT)
