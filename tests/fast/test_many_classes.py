"""The fast MRC steps against the literal ones, with many small classes: on real, coherent and badly scaled data."""

from functools import cache

import numpy as np
import pytest
from numpy.linalg import cond, norm

from sparseref import fast, steps
from sparseref.experiments.digits import load_digits
from sparseref.fast.mrc import objective_terms
from sparseref.fast.pursuit import CHUNK_FLOATS
from sparseref.mrc.objective import objective
from tolerances import AGREEMENT, assert_close, conditioned

C = 20
LABELS = np.random.default_rng(0).permutation(np.arange(80) % C)
ATOM_LABELS = np.random.default_rng(1).permutation(np.arange(50) % C)  # two or three atoms a class, in no order


@cache
def digits():
    """130 real digits in their first 12 principal axes, as columns."""
    images = load_digits()[0][::38][:130] / 255
    _, sigma, right = np.linalg.svd(images.T, full_matrices=False)
    return sigma[:12, None] * right[:12]


def samples_and_atoms(kind):
    columns = {
        "real": digits(),
        "coherent": digits() + 300,  # all cosines are above 0.9999
        "badly scaled": digits() * np.random.default_rng(0).permutation(np.logspace(-6, 6, 130)),
    }[kind]
    return columns[:, :80], columns[:, 80:]


each_kind = pytest.mark.parametrize("kind", ["real", "coherent", "badly scaled"])


def assert_same_codes(X, expected, Z, D, tolerance=AGREEMENT):
    """Each coefficient counts by its atom's length over its sample's, so that a short one cannot hide."""
    weights = norm(D, axis=0)[:, None] / norm(Z, axis=0)
    assert np.array_equal(X.toarray() != 0, expected != 0)
    assert_close(X.toarray() * weights, expected * weights, tolerance)


@each_kind
@pytest.mark.parametrize("alpha", [None, 0.0, 30.0])
def test_classes_that_are_coded_together_each_get_the_codes_of_their_own_expanded_dictionary(kind, alpha):
    Z, D = samples_and_atoms(kind)
    arguments = Z, LABELS, D, ATOM_LABELS, 4, alpha
    assert_same_codes(fast.mrc_code(*arguments), steps.mrc_code(*arguments), Z, D)


def test_a_price_beyond_the_range_of_float32_leaves_each_sample_to_its_own_class():
    Z, D = samples_and_atoms("real")
    expected = np.zeros((50, 80))
    for c in range(C):
        expected[np.ix_(ATOM_LABELS == c, LABELS == c)] = steps.omp(D[:, ATOM_LABELS == c], Z[:, LABELS == c], 2)
    assert_same_codes(fast.mrc_code(Z, LABELS, D, ATOM_LABELS, 2, alpha=1e90), expected, Z, D)


def test_samples_of_several_classes_that_the_gram_matrix_cannot_code_go_to_the_literal_omp():
    Z, D = samples_and_atoms("real")
    D = D[:, :6].copy()
    D[:, 3:] = D[:, :3] + 1e-6 * D[:, 3:]  # each class has two nearly parallel atoms, and all six will be picked
    arguments = Z, LABELS % 3, D, np.arange(6) % 3, 6
    assert_same_codes(fast.mrc_code(*arguments), steps.mrc_code(*arguments), Z, D, conditioned(cond(D)))


@pytest.mark.parametrize("kind", ["real", "coherent"])
def test_the_sweep_and_the_objective_equal_the_literal_ones(kind):
    Z, D = samples_and_atoms(kind)
    X = steps.mrc_code(Z, LABELS, D, ATOM_LABELS, 4)
    arguments = Z, LABELS, D, ATOM_LABELS, X
    assert_close(fast.mrc_dictionary(*arguments), steps.mrc_dictionary(*arguments), AGREEMENT)
    assert_close(np.array(objective_terms(*arguments)["objective"]), objective(*arguments), scale=C * np.sum(Z**2))


@each_kind
@pytest.mark.parametrize("T0", [2, 3, 20], ids=["some classes are projections", "all are", "more picks than rows"])
def test_a_class_with_at_most_T0_atoms_has_the_residuals_of_omp(kind, T0):
    Z, D = samples_and_atoms(kind)
    Z = Z[:, :10]
    energy = np.sum(Z**2, axis=0)
    arguments = Z, D, ATOM_LABELS, T0
    assert_close(fast.mrc_residuals(*arguments) / energy, steps.mrc_residuals(*arguments) / energy, scale=1)


@pytest.mark.parametrize("mixture", [
    [[1, 1], [0, 0]], [[1, -2], [0, 1e-14]], [[1, 0], [0, 0]], [[0, 0], [0, 0]],
], ids=["twins", "twins but for rounding", "a zero atom", "only zero atoms"])
def test_dependent_atoms_explain_no_more_than_their_span(mixture):
    Z, D = samples_and_atoms("real")
    arguments = Z, np.hstack([D[:, :2] @ mixture, D[:, 2:4]]), np.array([0, 0, 1, 1]), 2
    assert_close(fast.mrc_residuals(*arguments), steps.mrc_residuals(*arguments))


def test_a_residual_far_below_the_sample_keeps_its_digits():
    axes, _ = np.linalg.qr(digits()[:, :4])
    z = axes @ [[3], [4], [1e-6], [0]]
    R = fast.mrc_residuals(z, axes[:, [0, 1, 3]], np.array([0, 0, 1]), 2)
    assert_close(R[0], [1e-12], conditioned(1e6))  # 25 + 1e-12 − 25 would have two digits


@pytest.mark.parametrize("offset", [0, 1000], ids=["real", "coherent"])
@pytest.mark.parametrize("rank", [784, 11], ids=["Cholesky factors", "a rank below 2d"])
def test_the_A_step_equals_the_literal_one_on_what_is_unique(rank, offset):
    pixels = (load_digits()[0][::62][:80].T + float(offset)) / 255
    Y = pixels[np.argsort(-pixels.std(axis=1))[:rank]]
    K = Y.T @ Y
    A = steps.mrc_init(K, 8)
    Z = A.T @ K
    D = steps.mrc_atoms(Z, LABELS, ATOM_LABELS, np.random.default_rng(0))
    arguments = K, LABELS, A, D, ATOM_LABELS, steps.mrc_code(Z, LABELS, D, ATOM_LABELS, 3)
    A, D = fast.mrc_transform(*arguments)
    literal_A, literal_D = steps.mrc_transform(*arguments)
    assert_close(A.T @ K @ A, np.eye(8), AGREEMENT)
    assert_close(K @ A @ A.T @ K, K @ literal_A @ literal_A.T @ K, AGREEMENT)
    assert_close(K @ A @ D, K @ literal_A @ literal_D, AGREEMENT)


def test_a_code_does_not_depend_on_the_block_or_the_chunk_of_its_sample():
    rng = np.random.default_rng(0)
    Z, _ = samples_and_atoms("real")
    Z = Z[:, :7]
    D = rng.normal(size=(12, 1000))
    atom_labels = np.arange(1000) % 3
    labels = np.arange(7) % 3
    expected = steps.mrc_code(Z, labels, D, atom_labels, 3)
    copies = np.arange(CHUNK_FLOATS // 1000 + 10) % 7
    X = fast.mrc_code(Z[:, copies], labels[copies], D, atom_labels, 3)
    assert_same_codes(X, expected[:, copies], Z[:, copies], D)
