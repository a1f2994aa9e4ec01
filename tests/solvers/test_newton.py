import numpy as np
import pytest
from scipy.special import expit

from sparseref.solvers.newton import curvatures, line_search, newton, shortened
from tolerances import AGREEMENT, EPS, assert_close

RNG = np.random.default_rng(0)
Q, PENALTY = np.linalg.qr(RNG.normal(size=(30, 4)))[0].T, np.array([0.3, 0.02, 5, 0])
Y, START = RNG.normal(size=(2, 30)), np.zeros((2, 4))
DIFFERENCED = 1e-6  # a derivative by differences keeps half of the digits


def logistic_slopes(F):
    return 4 * (expit(F) - (Y > 0))


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_the_squared_loss_gets_its_closed_form_in_two_steps(monkeypatch, unit):
    monkeypatch.setattr("sparseref.solvers.newton.MOST_STEPS", 3)  # the third only finds that it is done
    C, miss = newton(lambda F: F - unit * Y, Q, PENALTY, START)
    assert_close(C, unit * Y @ Q.T / (1 + PENALTY), AGREEMENT)
    assert miss == 0


def test_a_row_in_small_units_is_solved_as_well_as_a_large_one():
    unit = np.array([[1], [1e-20]])
    C, _ = newton(lambda F: F - unit * Y, Q, PENALTY, START)
    assert_close(C / unit, Y @ Q.T / (1 + PENALTY), AGREEMENT)


def test_the_logistic_gradient_vanishes_within_a_few_steps(monkeypatch):
    monkeypatch.setattr("sparseref.solvers.newton.MOST_STEPS", 6)
    C, miss = newton(logistic_slopes, Q, PENALTY, START)
    assert_close(logistic_slopes(C @ Q) @ Q.T, -PENALTY * C, AGREEMENT, np.linalg.norm(logistic_slopes(C @ Q)))
    assert miss == 0


def test_a_start_where_the_loss_has_no_curvature_still_reaches_the_minimum():
    # Huber's loss, of width 1. Two samples pull with 1 and −1, so the third is met exactly.
    y, constant = np.array([[-500.0, 1000, 9000]]), np.full((1, 3), 3**-0.5)
    C, miss = newton(lambda F: np.clip(F - y, -1, 1), constant, np.zeros(1), np.zeros((1, 1)))
    assert_close(C @ constant, np.full((1, 3), 1000), AGREEMENT)
    assert miss == 0


def test_at_its_limit_newton_returns_the_gradient_s_share_of_its_terms(monkeypatch):
    monkeypatch.setattr("sparseref.solvers.newton.MOST_STEPS", 1)
    _, miss = newton(lambda F: F - 8, np.eye(1), np.array([3.0]), np.array([[4.0]]))
    assert_close(miss, (-4 + 3 * 4) / (4 + 3 * 2), DIFFERENCED)  # the slope is −4, and the step takes C from 4 to 2


def test_differences_of_the_slopes_give_the_curvature():
    h, error = curvatures(logistic_slopes, Y, logistic_slopes(Y), rounding=np.full(2, 4 * EPS), width=np.full(2, 4))
    assert_close(h, 4 * expit(Y) * expit(-Y), DIFFERENCED)
    assert_close(error, np.full(2, np.sqrt(EPS)))


def test_the_line_search_spends_nine_tenths_of_the_slope_at_any_scale_and_never_overshoots():
    least = np.array([1, 1.05, 1.5, 0.999, 0.3, 77, 1e-60, 1e60])
    t = line_search(lambda t: 5 * (t - least), len(least))
    assert np.all((0.9 * least <= t) & (t <= least)) and list(t[:2]) == [1, 1]


def test_the_line_search_ends_at_a_kink_once_it_has_halved_its_way_down_to_rounding():
    tried = []
    assert_close(line_search(lambda t: tried.append(t) or np.where(t > [np.pi, 0.01], 1, -1), 2), [np.pi, 0.01])
    assert len(tried) < 60


def test_each_row_of_a_step_gets_its_own_length():
    C = RNG.normal(size=(2, 4))
    best = Y @ Q.T / (1 + PENALTY) - C
    share = shortened(lambda F: F - Y, Q, PENALTY, C, np.array([[70], [0.003]]) * best) / best
    assert np.all((0.9 <= share) & (share <= 1.1))


def test_where_rows_interact_the_whole_step_ends_just_short_of_its_lowest_point():
    H, rng = np.array([[1, 0.9], [0.9, 1]]), np.random.default_rng(0)
    for pull, lengths in zip(rng.normal(size=(8, 2, 1)), 10 ** rng.uniform(-2, 2, size=(8, 2, 1)), strict=True):
        step = shortened(lambda F, pull=pull: H @ F - pull, np.eye(1), np.zeros(1), 0 * pull, lengths * pull)
        assert 0.9 <= (step.T @ H @ step / (pull.T @ step)).item() <= 1 + 1e-6
