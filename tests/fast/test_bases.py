"""Bases from Cholesky factors, on both sides of the condition number at which they give way to QR and to `eigh`."""

import numpy as np
import pytest
from scipy.linalg import solve_triangular

from sparseref.fast.bases import cholesky_factors, orthonormal, rough_qr, triangular_inverse, whitening
from tolerances import assert_close, conditioned

SIX_DIGITS = 1e-5  # what `rough_qr` promises of QᵀQ, and a factor for the size


def with_singular_values(sigma, height=200):
    rng = np.random.default_rng(0)
    left, _ = np.linalg.qr(rng.normal(size=(height, len(sigma))))
    right, _ = np.linalg.qr(rng.normal(size=(len(sigma), len(sigma))))
    return left * sigma @ right.T


@pytest.mark.parametrize("side", [1, 64, 65, 301])
def test_a_triangle_inverted_by_halves_has_the_inverse_of_back_substitution(side):
    R = np.linalg.qr(np.random.default_rng(0).normal(size=(2 * side, side)), mode="r")
    assert_close(triangular_inverse(R), solve_triangular(R, np.eye(side)))


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
@pytest.mark.parametrize(("condition", "trusted"), [(1e6, True), (1e11, False), (1e20, False)])
def test_only_a_gram_matrix_that_is_far_from_singular_is_factored(condition, trusted, scale):
    M = with_singular_values(np.geomspace(1, condition**-0.5, 20))
    assert (cholesky_factors(scale * M.T @ M) is not None) == trusted


@pytest.mark.parametrize("units", [np.ones(70), np.logspace(-30, 30, 70)], ids=["equal units", "other units"])
@pytest.mark.parametrize("condition", [1, 1e3, 3e4, 1e6, 1e9, 1e20])
def test_a_basis_is_orthonormal_and_holds_each_column(condition, units):
    M = with_singular_values(np.geomspace(1, 1 / condition, 70))
    Q, R = rough_qr(M * units)
    assert_close(Q.T @ Q, np.eye(70), SIX_DIGITS)
    assert_close(Q @ R / units, M)
    Q = orthonormal(M * units)
    assert_close(Q.T @ Q, np.eye(70))
    assert_close(Q @ (Q.T @ M), M)


def test_zero_and_repeated_columns_still_get_a_whole_basis():
    M = with_singular_values(np.ones(3))
    for defective in M * [1, 0, 1], M[:, [0, 1, 0]]:
        Q = orthonormal(defective)
        assert_close(Q.T @ Q, np.eye(3))
        assert_close(Q @ (Q.T @ defective), defective)


@pytest.mark.parametrize(("least", "rank"), [(1e-3, 5), (1e-8, 5), (1e-11, 5), (1e-13, 4), (0, 4)])
def test_whitening_keeps_just_the_eigenvalues_that_the_literal_form_keeps(least, rank):
    eigenvalues = np.array([1, 0.5, 0.2, 0.1, least])
    M = with_singular_values(np.sqrt(eigenvalues))
    G = M.T @ M
    R, S = whitening(G)
    assert_close(S.T @ G @ S, np.eye(rank), conditioned(1 / eigenvalues[rank - 1]))
    assert_close(R @ S, np.eye(rank), conditioned(eigenvalues[rank - 1] ** -0.5))
    assert_close(R.T @ R, G)
