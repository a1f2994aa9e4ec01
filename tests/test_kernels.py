import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_problems import scales, seeds
from sparseref import kernels
from sparseref.fast import kernels as fast_kernels
from tolerances import AGREEMENT, assert_close

both_forms = pytest.mark.parametrize("form", [kernels, fast_kernels], ids=["literal", "fast"])


@both_forms
def test_kernels_give_the_values_worked_on_paper(form):
    Y, Z = np.array([[1.0, 0.0], [2.0, 0.0]]), np.array([[3.0], [1.0]])
    assert_close(form.polynomial(Y, Z, 3, 0.2, 1.0), np.array([[8.0], [1.0]]))
    assert_close(form.rbf(Y, Z, 0.1), np.exp([[-0.5], [-1.0]]))


def test_a_polynomial_kernel_made_in_tiles_equals_the_literal_one(monkeypatch):
    monkeypatch.setattr(fast_kernels, "TILE", 4)
    Y = np.random.default_rng(0).normal(size=(3, 11))
    for Z in (Y, Y[:, ::-1], Y[:, :5]):  # only the first may be mirrored
        assert_close(fast_kernels.polynomial(Y, Z, 4, 0.5, 2.0), kernels.polynomial(Y, Z, 4, 0.5, 2.0))


@both_forms
def test_a_short_distance_far_from_the_origin_keeps_its_digits(form):
    Y, Z = np.array([[1e8, -1e8], [0, 0]]), np.array([[1e8 + 1], [0]])
    assert form.squared_distances(Y, Z)[0, 0] == 1


@given(seeds, scales, st.sampled_from([0, 1e3, 1e8]))
def test_fast_distances_equal_literal_entry_by_entry(seed, scale, separation):
    rng = np.random.default_rng(seed)
    Y = scale * (rng.normal(size=(3, 20)) + separation * rng.integers(2, size=20))
    for Z in (Y, Y[:, :5].copy()):
        expected = kernels.squared_distances(Y, Z)
        assert np.all(np.abs(fast_kernels.squared_distances(Y, Z) - expected) <= AGREEMENT * expected)


def test_the_spectrum_keeps_what_exceeds_1e_12_of_the_largest_eigenvalue():
    assert_close(kernels.spectrum(np.diag([3e-12, 5e-12, 4]))[0] / [4, 5e-12], [1, 1])
    assert kernels.spectrum(np.zeros((2, 2)))[0].size == 0


def test_the_operator_notices_that_its_last_argument_changed():
    Y, M = np.arange(6.0).reshape(2, 3), np.ones((3, 2))
    K = fast_kernels.linear_operator(Y)
    (K @ M)[:] = 0
    assert_close(K @ M, Y.T @ Y @ M)
    M[0, 0] = 5
    assert_close(K @ M, Y.T @ Y @ M)
