from itertools import islice

import numpy as np
import pytest

from sparseref import fast, steps
from sparseref.fast.kernels import KernelOperator
from sparseref.mrc import variants
from sparseref.mrc.interface.steps import LITERAL
from sparseref.mrc.train import train
from sparseref.plumbing.backend import resolve
from tolerances import AGREEMENT, assert_close

LABELS, ATOM_LABELS = np.arange(60) % 3, np.arange(12) % 3


@pytest.mark.parametrize("twins", [False, True], ids=["independent codes", "two atoms with equal codes"])
def test_an_atom_in_other_units_changes_no_update(twins):
    rng = np.random.default_rng(0)
    Z, D = rng.normal(size=(8, 60)), rng.normal(size=(8, 12))
    X, units = steps.mrc_code(Z, LABELS, D, ATOM_LABELS, 3), np.logspace(-8, 8, 12)
    if twins:  # the longest atoms: beside longer ones, their solution of least norm is itself ill-conditioned
        X[8], units[8] = X[11], units[11]
    scaled = fast.mrc_dictionary(Z, LABELS, D * units, ATOM_LABELS, X / units[:, None])
    assert_close(scaled / units, steps.mrc_dictionary(Z, LABELS, D, ATOM_LABELS, X), AGREEMENT)


def test_fast_unit_rows_equal_the_literal_ones_but_for_their_signs():
    rng = np.random.default_rng(0)
    Y, D = rng.normal(size=(20, 60)), rng.normal(size=(4, 12))
    K = Y.T @ Y
    A = steps.mrc_init(K, 4)
    arguments = K, LABELS, A, D, ATOM_LABELS, steps.mrc_code(A.T @ K, LABELS, D, ATOM_LABELS, 2)
    (A, D), (literal_A, literal_D) = fast.unit_rows_transform(*arguments), variants.unit_rows_transform(*arguments)
    signs = np.sign(np.sum(A * literal_A, axis=0))
    assert_close(A * signs, literal_A, AGREEMENT)
    assert_close(D * signs[:, None], literal_D, AGREEMENT)


def test_after_its_eigenvectors_a_fit_multiplies_K_once_an_iteration_and_by_2d_columns():
    Y, widths = np.random.default_rng(0).normal(size=(40, 60)), []
    K = KernelOperator(60, lambda M: widths.append(M.shape[1]) or Y.T @ Y @ M)
    states = train(resolve(fast, LITERAL), K, LABELS, 9, np.arange(18) % 3, 2, np.random.default_rng(0))
    for state in islice(states, 3):
        assert_close(state.Z, state.A.T @ Y.T @ Y, AGREEMENT)
    assert widths == [60, 18, 18]  # so small a K is decomposed whole
