from itertools import permutations

import numpy as np
import pytest

from sparseref.solvers.least_squares import gram_pinv, penalised_least_squares
from tolerances import AGREEMENT, assert_close, conditioned


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_the_scaled_pseudo_inverse_is_moore_and_penrose_s(unit):
    X = np.random.default_rng(0).normal(size=(5, 3)) * unit * np.array([[1], [3], [0], [0.2], [7]])
    assert_close(gram_pinv(X @ X.T), np.linalg.pinv(X).T @ np.linalg.pinv(X), AGREEMENT)
    assert not gram_pinv(X @ X.T)[2].any() and not gram_pinv(np.zeros((2, 2))).any()


def test_a_short_row_is_not_mistaken_for_a_loss_of_rank():
    length = np.outer([1e-10, 1e10], [1e-10, 1e10])
    assert_close(gram_pinv(np.array([[2.0, 1], [1, 1]]) * length) * length, [[1, -1], [-1, 2]])


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_parallel_rows_of_very_different_lengths_are_fitted_in_any_order(order):
    length = np.array([1, 1e-5, 1e-10])[list(order)]
    x = np.array([0.6, 0.8])
    X = np.outer(length, x)
    assert_close(x @ X.T @ gram_pinv(X @ X.T) @ X, x)
    assert_close(penalised_least_squares(X, x[None], np.zeros(3)).T @ X, [x])


@pytest.mark.parametrize(("gap", "inverted"), [(3e-12, True), (1.5e-12, False)])
def test_an_eigenvalue_counts_as_zero_below_1e_12_of_the_largest(gap, inverted):
    V, u = np.array([[1, 1 - gap], [1 - gap, 1]]), np.array([1.0, -1])  # the eigenvalues are 2 − gap and gap
    assert_close(gram_pinv(V) @ u * gap, inverted * u, conditioned(1 / gap), scale=1)


def test_a_penalty_pulls_each_row_to_its_prior():
    # (6 − 2W)² + 4 (W − 1)² is least at 2. The second row meets no sample, and the third no penalty either.
    W = penalised_least_squares(np.array([[2.0], [0], [0]]), np.array([[6.0]]), np.array([4.0, 9, 0]), np.ones((3, 1)))
    assert_close(W, [[2], [1], [0]])
