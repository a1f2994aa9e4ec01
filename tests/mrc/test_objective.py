import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mrc_problems import arguments, magnitude, problems, seeds
from sparseref.fast.mrc import objective_terms
from sparseref.mrc.dictionary import constants, upper_bound
from sparseref.mrc.kernel import kernel_objective
from sparseref.mrc.margin import margin
from sparseref.mrc.objective import classify_by_delta, constraints, delta, empirical_objective, objective
from sparseref.mrc.residual import classify, residuals
from sparseref.mrc.transform import scatter_matrices, trace_objective, transformation
from tolerances import assert_close


def test_delta_sums_the_differences_of_residuals():
    assert delta(np.array([[1.0], [2.0], [6.0]])).tolist() == [[-6], [-3], [9]]


@given(seeds, st.integers(2, 20))
def test_rule_6_equals_rule_8(seed, C):
    R = np.random.default_rng(seed).integers(0, 9, size=(C, 30)).astype(float)  # whole numbers, so ties are exact
    assert np.array_equal(classify_by_delta(R), classify(R))


@given(problems())
def test_objectives_10_12_14_and_32_are_equal(p):
    rest = (p.labels, p.D, p.atom_labels, p.X)
    Z = transformation(p.Y, p.A) @ p.Y
    R1, R2 = scatter_matrices(p.K, p.labels, p.B, p.atom_labels, p.X)
    others = [objective(Z, *rest), trace_objective(p.A, R1, R2), kernel_objective(p.K, p.labels, p.A, *rest[1:])]
    assert_close(others, np.full(3, empirical_objective(Z, *rest)), scale=magnitude(p))


def test_constraints_measure_orthonormality_and_sparsity():
    assert constraints(np.array([[1.0, 0, 0], [0, 2.0, 0]]), np.array([[1.0, 0, 0], [2, 3, 4]])) == (3, 2)


def test_problem_11_is_unbounded_in_the_wrong_class_codes():
    for t in (10.0, 1e3, 1e5):
        X = np.array([[0.0], [t]])  # one sample z = 1 of class 0, coded on class 1's atom alone
        assert objective(np.ones((1, 1)), np.array([0]), np.ones((1, 2)), np.array([0, 1]), X) == 1 - (1 - t) ** 2


@given(problems(C=2))
def test_margin_29_equals_delta(p):
    W = transformation(p.Y, p.A)
    z = p.Y @ p.rng.normal(size=(p.N, 1)) + np.abs(p.Y).max() * p.rng.normal(size=(len(p.Y), 1))
    expected = delta(residuals(W @ z, p.D, p.atom_labels, p.X[:, :1]))[0, 0]
    actual = margin(z[:, 0], W, p.Y, p.B, p.atom_labels, p.X[:, 0])
    assert_close(actual, expected, scale=np.sum(z**2) + magnitude(p))


@given(problems())
def test_fast_history_terms_equal_the_literal_objective_and_bound(p):
    given = arguments(p, "Z labels D atom_labels X")
    terms, R = objective_terms(**given), residuals(p.Z, p.D, p.atom_labels, p.X)
    own = R[p.labels, np.arange(p.N)].sum()
    expected = {
        "objective": objective(**given), "bound": upper_bound(*given.values(), *constants(p.C)),
        "own_residuals": own, "wrong_residuals": R.sum() - own,
        "reconstruction": np.sum((p.Z - p.D @ p.X) ** 2), "energy": np.sum(p.Z**2),
    }
    assert_close([terms[name] for name in expected], list(expected.values()), scale=magnitude(p))
