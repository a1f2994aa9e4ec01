"""The method behind the head for any loss. test_losses.py compares its results with those of other solvers."""

import re

import numpy as np
import pytest

from sparseref.lcc.head import ridge
from sparseref.lcc.loss import ABSOLUTE, LOGISTIC, SQUARED, Loss, absolute, absolute_prox, envelope
from sparseref.lcc.risk import loss_head, typical_deviation
from tolerances import AGREEMENT, assert_close

S, Y = np.split(np.random.default_rng(0).normal(size=(4, 21)), [3])


def test_an_envelope_of_any_width_is_huber_s_loss_and_has_its_parabola_inside_the_width():
    loss, F = envelope(absolute, absolute_prox, mu=3), np.array([[1.0, 7]])
    assert_close(loss.value(F, 0 * F), 1 / 6 + (7 - 3 / 2))
    assert_close(loss.targets(F, 0 * F), [[0, 4]])
    assert loss.curvature == 1 / 6 and loss.kinked is absolute and loss.prox is absolute_prox


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_on_dependent_features_the_unpenalised_head_has_the_least_norm(unit):
    dependent = np.random.default_rng(1).normal(size=(12, 3)) @ S
    least = np.linalg.lstsq((dependent.T - dependent.mean(axis=1)), Y.T, rcond=1e-9)[0]
    assert_close(loss_head(unit * dependent, Y, 0, loss=SQUARED)[0], least / unit, AGREEMENT)


@pytest.mark.parametrize("n", [1, 21])
def test_constant_targets_need_only_the_intercept(n):
    assert_close(np.append(*loss_head(S[:, :n], np.full((1, n), 7.0), 0.1, loss=ABSOLUTE)), [0, 0, 0, 7])


def test_with_a_kink_the_penalty_has_the_weight_that_was_asked_for():
    w, _ = loss_head(np.array([[-1.0, 1]]), np.array([[-3.0, 3]]), 0.5, loss=ABSOLUTE)
    assert_close(w, [[2]], AGREEMENT)  # where 2 |3 − w| + w² / 2 is least


def test_the_typical_deviation_ignores_ties_and_outliers():
    assert typical_deviation(np.array([5.0] * 9 + [3, 8, 1, 1e9])) == 2


@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_multipliers_settle_long_before_the_width_is_down_to_rounding(offset):
    widths = set()

    def prox(F, Y, mu):
        widths.add(mu)
        return absolute_prox(F, Y, mu)

    w, _ = loss_head(S, Y + offset, 0.1, loss=envelope(absolute, prox))
    assert_close(w, loss_head(S, Y, 0.1, loss=ABSOLUTE)[0], 1e-4)  # the offset leaves Y 7 digits
    assert min(widths) > 1e-5


def test_the_distance_from_done_does_not_depend_on_the_units(monkeypatch):
    monkeypatch.setattr("sparseref.lcc.risk.MOST_ROUNDS", 1)
    with pytest.warns(UserWarning) as caught:
        for unit in (1, 1e6):
            loss_head(S, unit * Y, 0, loss=ABSOLUTE)
    assert [re.search(r"by (\S+)", str(warning.message))[1] for warning in caught] == ["1", "1"]  # a slope of ±1


@pytest.mark.parametrize("loss", [ABSOLUTE, LOGISTIC], ids=["kinked", "smooth"])
@pytest.mark.parametrize("any_shape", [True, False], ids=["for any rows", "for all rows only"])
def test_ten_times_the_targets_evaluate_a_user_s_loss_on_ten_times_the_entries(loss, any_shape):
    def entries(q):
        sizes = []

        def counting(function):
            def counted(F, *rest):
                sizes.append(F.size)
                return function(F if any_shape else F.reshape(q, len(S.T)), *rest)

            return counted if function else None

        own = loss._replace(targets=counting(loss.targets), prox=counting(loss.prox))
        loss_head(S, np.tile(np.sign(Y), (q, 1)), 0.1, loss=own)
        return sum(sizes)

    assert entries(30) < 15 * entries(3)  # rounding may add a step; a pass over all rows for each row gives about 50


def test_each_target_keeps_its_own_weight_in_a_user_s_loss():
    weights = np.array([[1.0], [0.01]])
    loss = Loss(lambda F, Y: np.sum(weights * (F - Y) ** 2), lambda F, Y: F - weights * (F - Y), curvature=1)
    expected = np.hstack([ridge(S, Y, 0.1 / weight)[0] for weight in weights.ravel()])
    assert_close(loss_head(S, np.vstack([Y, Y]), 0.1, loss=loss)[0], expected, AGREEMENT)


def test_targets_that_interact_only_away_from_zero_are_solved_together():
    def excess(F):
        return np.maximum(F.sum(axis=0) - 3, 0)

    loss = Loss(lambda F, Y: np.sum((F - Y) ** 2) + np.sum(excess(F) ** 2), lambda F, Y: F - (F - Y + excess(F)) / 3, 3)
    _, b = loss_head(np.zeros((1, 4)), np.full((2, 4), 3.0), 0.1, loss=loss)
    assert_close(b, [2, 2], AGREEMENT)  # where (f − 3) + (2f − 3) = 0; each alone would predict 3


def test_the_head_tells_its_progress():
    lines = []
    loss_head(S, np.vstack([Y, -Y]), 0.1, loss=ABSOLUTE, progress=lines.append)
    assert lines[0].startswith("target 1/2") and lines[-1].startswith("target 2/2")
