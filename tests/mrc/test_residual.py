from functools import partial
from itertools import islice

import numpy as np
from hypothesis import given

from mrc_problems import arguments, both_backends, problems
from sparseref import fast, steps
from sparseref.mrc.residual import classify, collaborative_codes, mod, residuals, separate_codes
from sparseref.mrc.variants import collaborative_residuals, l1_residuals
from sparseref.solvers.omp import omp
from tolerances import AGREEMENT, assert_close

D, ATOM_LABELS, Y = np.array([[1.0, 0.6], [0.0, 0.8]]), np.array([0, 1]), np.array([[3.0], [4.0]])


def test_separate_codes_let_every_class_try_and_collaborative_ones_compete():
    code = partial(omp, T0=1)
    assert_close(residuals(Y, D, ATOM_LABELS, separate_codes(Y, D, ATOM_LABELS, code)), np.array([[16.0], [0.0]]))
    assert_close(residuals(Y, D, ATOM_LABELS, collaborative_codes(Y, D, code)), np.array([[25.0], [0.0]]))


@both_backends
def test_the_class_with_the_smallest_squared_residual_wins(backend):
    R = backend.mrc_residuals(Z=Y, D=D, atom_labels=ATOM_LABELS[::-1], T0=1)
    assert_close(R, np.array([[0.0], [16.0]]))
    assert classify(R).tolist() == [0]


def test_mod_leaves_an_error_orthogonal_to_the_codes():
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(5, 40))
    for D, X in islice(mod(Y, Y[:, :7], partial(omp, T0=2)), 3):
        assert np.count_nonzero(X, axis=0).max() == 2
        assert_close(D @ X @ X.T, Y @ X.T, AGREEMENT)


def test_mod_with_one_atom_finds_the_principal_direction():
    Y = np.array([[3.0, -3.0, 0.0, 0.0], [0.0, 0.0, 1.0, -1.0]])
    *_, (D, _) = islice(mod(Y, np.ones((2, 1)), partial(omp, T0=1)), 20)
    assert_close(D / np.linalg.norm(D), np.array([[1.0], [0.0]]))


@given(problems())
def test_fast_residuals_equal_literal(p):
    given = arguments(p, "Z D atom_labels T0")
    assert_close(fast.mrc_residuals(**given), steps.mrc_residuals(**given), AGREEMENT, np.sum(p.Z**2))


def test_the_variants_code_test_samples_together_or_with_a_penalty():
    assert_close(collaborative_residuals(Y, D, ATOM_LABELS, T0=9, code=partial(omp, T0=1)), [[25], [0]])
    assert_close(l1_residuals(Y, D, ATOM_LABELS, T0=9, lam=4), [[16 + 2**2], [2**2]])  # each code is shrunk by 2
