"""The edges of what `lcc.fit` and `lcc.predict` accept. tests/test_arguments.py has the plain cases."""

import numpy as np
import pytest

from sparseref import lcc
from sparseref.lcc.interface.arguments import checked_loss
from sparseref.lcc.loss import HINGE, SQUARED, Loss
from tolerances import AGREEMENT, assert_close

X, Y = np.split(np.random.default_rng(0).normal(size=(4, 9)), [2])
MODEL = lcc.Model(B=np.eye(2), w=np.array([[3.0, 4], [5, 6]]), b=np.ones(2), lambda_c=0.1)


def pseudo_huber(centre, curvature):
    """√(1 + (f − c)²), whose second derivative is 1 at c, and below 0.1 from a distance of 2."""
    def value(F, Y):
        return np.hypot(1, F - centre(Y)).sum()

    return Loss(value, lambda F, Y: F - (F - centre(Y)) / np.hypot(1, F - centre(Y)) / (2 * curvature), curvature)


@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_any_unit_whose_squares_are_numbers_gives_the_same_atoms(unit):
    assert_close(lcc.fit(unit * X, unit * Y, 3, 1, 0.1, 1).B / unit, lcc.fit(X, Y, 3, 1, 0.1, 1).B, AGREEMENT)


def test_codes_that_cannot_fit_into_memory_are_refused():
    with pytest.raises(MemoryError, match=r"1,000,000 atoms to 1,000,000 samples.*the codes, so use fewer atoms"):
        lcc.fit(np.ones((1, 10**6)), np.ones(10**6), 10**6, 1, 0.1, 1)


def test_one_intercept_serves_all_targets_but_each_atom_needs_its_weights():
    assert_close(lcc.predict(MODEL._replace(b=1), np.eye(2)), [[4, 6], [5, 7]])
    with pytest.raises(ValueError, match=r"they are \(2, 2\), \(3, 2\) and \(2,\)"):
        lcc.predict(MODEL._replace(w=np.ones((3, 2))), np.eye(2))


@pytest.mark.parametrize("centre", [lambda Y: Y, lambda Y: 0 * Y], ids=["at the targets", "at zero"])
def test_a_parabola_is_tried_both_near_the_targets_and_near_zero(centre):
    checked_loss(pseudo_huber(centre, curvature=0.5), Y + 1000)
    with pytest.raises(ValueError, match="not above it"):
        checked_loss(pseudo_huber(centre, curvature=0.45), Y + 1000)


@pytest.mark.parametrize("share", [0.9, 1.1])
def test_no_curvature_makes_up_for_a_parabola_that_has_the_wrong_slope(share):
    with pytest.raises(ValueError, match="not above it"):
        checked_loss(Loss(SQUARED.value, lambda F, Y: F - share * (F - Y) / 1000, curvature=1000), Y + 10)


@pytest.mark.parametrize("side", [1, -1])
def test_a_loss_that_is_flat_near_the_targets_and_too_steep_on_one_side_is_refused(side):
    def beyond(F, Y):
        return side * np.maximum(0, side * (F - Y) - 2.1)

    loss = Loss(lambda F, Y: 10 * np.sum(beyond(F, Y) ** 2), lambda F, Y: F - 10 * beyond(F, Y), curvature=1)
    with pytest.raises(ValueError, match="not above it"):
        checked_loss(loss, 0 * Y)


@pytest.mark.parametrize("offset", [0, 1e8, 1e14])
@pytest.mark.parametrize("kappa", [1e-6, 3, 1e6])
def test_rounding_does_not_condemn_a_parabola_that_equals_its_loss(kappa, offset):
    def value(F, Y):
        return np.float32(kappa * np.sum((F - Y - 0.3) ** 2))

    own = checked_loss(Loss(value, lambda F, Y: Y + 0.3, kappa), Y + offset)
    assert own.value(X, Y) == value(X, Y)


def test_the_error_shows_by_how_much_the_parabola_falls_short():
    # The parabola at 0 has its vertex at 3, where 2(f − 1.5)² + 1 is as large as at 0.
    loss = Loss(lambda F, Y: 2 * np.sum((F - Y) ** 2) + 1, lambda F, Y: F - 2 * (F - Y), curvature=1)
    with pytest.raises(ValueError, match="loss changes by 0, the parabola changes by -9"):
        checked_loss(loss, np.array([[1.5]]))


@pytest.mark.parametrize(("loss", "cause"), [
    (SQUARED._replace(value=1.0), "or another Loss"),
    (SQUARED._replace(curvature=0), "the curvature of loss"),
    (HINGE, r"Y has 0 at index \[0, 1\]"),
], ids=["no function", "no curvature", "no sign"])
def test_the_error_names_what_is_wrong_with_a_loss_or_its_first_wrong_target(loss, cause):
    with pytest.raises(ValueError, match=cause):
        checked_loss(loss, np.array([[1.0, 0, 3]]))


@pytest.mark.parametrize("targets", [lambda F, Y: np.nan * Y, lambda F, Y: Y[0]], ids=["NaN", "one row"])
def test_targets_must_be_finite_and_have_the_shape_of_the_predictions(targets):
    with pytest.raises(ValueError, match="finite numbers in the shape of F"):
        checked_loss(SQUARED._replace(targets=targets), Y)
