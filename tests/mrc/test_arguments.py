"""The edges of what `mrc.fit` and `mrc.predict` accept. tests/test_arguments.py has the plain cases."""

import re

import numpy as np
import pytest
from scipy.sparse.linalg import aslinearoperator

from sparseref import fast, kernels, mrc
from sparseref.experiments.digits import load_digits
from sparseref.mrc.interface.arguments import as_kernel, without_underflow
from tolerances import AGREEMENT, assert_close

TWO = np.array([0, 1])


def test_only_a_column_whose_squares_would_vanish_is_scaled_up():
    K_new = np.array([[0, 3, -3, -4e-200], [0, 0, 0, -2e-200]])
    assert without_underflow(K_new).tolist() == [[0, 3, -3, -1], [0, 0, 0, -0.5]]


def test_the_warning_counts_the_samples_whose_latent_vector_is_zero():
    with pytest.warns(UserWarning, match="1 of the 3 columns"):
        mrc.predict(mrc.Model(np.eye(2), None, np.eye(2), None, TWO, 1), [[1, 0, 0], [0, 0, 1]])


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_negative_eigenvalues_pass_as_rounding_up_to_a_tenth_of_the_positive_ones(unit):
    as_kernel("K", unit * np.diag([0.5, 0.5, -0.04, -0.05]))
    with pytest.raises(ValueError, match=r"not positive semidefinite: it has an eigenvalue of -(6e|0.06)"):
        as_kernel("K", unit * np.diag([0.5, 0.5, -0.05, -0.06]))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_an_asymmetry_passes_as_rounding_up_to_a_thousandth_of_the_largest_entry(unit):
    as_kernel("K", unit * np.array([[1, 0.0009], [0, 0.01]]))
    with pytest.raises(ValueError, match="not symmetric"):
        as_kernel("K", unit * np.array([[1, 0.0011], [0, 0.01]]))


def test_a_kernel_that_was_centred_in_float32_is_accepted_and_the_kernel_of_other_samples_is_not():
    Y, Z = np.random.default_rng(0).normal(size=(2, 5, 400))

    def centred(K):
        K = K.astype(np.float32)
        return K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()

    K = centred(kernels.rbf(Y, Y, 1e-5))
    K[0, 1] += 1e-6  # some ten roundings, whatever this processor left there
    assert abs(K - K.T).max() > 1e-3 * K.max()
    as_kernel("K", K)
    with pytest.raises(ValueError, match="not symmetric"):
        as_kernel("K", centred(kernels.rbf(Y, Z, 1e-5)))


def test_the_advice_for_an_indefinite_kernel_can_be_followed():
    images, digits = load_digits()
    Y = images[::10].T / np.linalg.norm(images[::10], axis=1)
    K, K_new = np.split(np.tanh(Y[:, ::2].T @ np.hstack([Y[:, ::2], Y[:, 1::2]]) - 1), 2, axis=1)
    with pytest.raises(ValueError, match="not positive semidefinite") as refusal:
        mrc.fit(K, digits[::20], 40, 8, 3, 1, steps=fast)
    names = {"np": np, "K": K, "K_new": K_new}
    exec(re.search(r"lam, V = .*", str(refusal.value))[0], names)
    model = mrc.fit(names["K"], digits[::20], 40, 8, 3, 1, steps=fast)
    assert np.mean(mrc.predict(model, names["K_new"], steps=fast) == digits[10::20]) > 0.7  # chance is 0.1


def test_d_may_reach_the_number_of_samples_and_each_class_may_have_its_own_size():
    model = mrc.fit(np.diag([2.0, 1]), TWO, d=2, n_atoms=[1, 2], T0=1, iterations=0)
    assert model.A.shape == (2, 2) and list(model.atom_labels) == [0, 1, 1]


def test_a_kernel_may_be_an_operator_for_steps_that_only_multiply_by_it():
    model = mrc.fit(aslinearoperator(np.diag([4.0, 1])), TWO, d=2, n_atoms=1, T0=1, iterations=0, steps=fast)
    assert_close(np.abs(model.A), np.diag([0.5, 1]), AGREEMENT)


@pytest.mark.parametrize(("change", "cause"), [
    ({"K": np.zeros((2, 2))}, "rank of K, which is 0"),
    ({"K": -np.ones((400, 400))}, "not positive semidefinite"),
    ({"K": np.eye(20), "labels": np.arange(1, 21)}, r"but are \[ 1  2  3 \.\.\. 18 19 20\]"),
    ({"n_atoms": [1, [1, 2]]}, "n_atoms must be an integer"),
    ({"n_atoms": 10**15}, "the atoms and their inner products, so lower n_atoms"),
])
def test_the_error_names_the_true_cause(change, cause):
    with pytest.raises((ValueError, MemoryError), match=cause):
        mrc.fit(**{"K": np.eye(2), "labels": TWO, "d": 2, "n_atoms": 1, "T0": 1, "iterations": 0} | change)
