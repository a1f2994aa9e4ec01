import numpy as np
import pytest
from hypothesis import given

from lcc_problems import problems
from sparseref.lcc.loss import LOGISTIC, SQUARED
from sparseref.lcc.objective import objective, reconstructive_form, stack
from tolerances import ROUNDING, assert_close

losses = pytest.mark.parametrize("loss", [SQUARED, LOGISTIC], ids=["squared", "logistic"])


def test_objective_matches_a_value_worked_on_paper():
    X, Y, B, S, w = (np.array(M) for M in ([[3.0]], [[1.0]], [[1.0, 4]], [[2.0], [-1]], [[1.0], [5]]))
    # Bs = −2, wᵀs = −3, and the squared distances are 4 and 1.
    assert_close(objective(X, Y, B, S, w, 2, 0.5, nu=3), 25 + 2 * (16 + 3 * 26) + 0.5 * (2 * 4 + 1))
    assert_close(objective(X, Y, B, S, w, 2, 0.5, loss=LOGISTIC), 25 + 2 * np.log(1 + np.e**3) + 4.5)


@given(problems())
def test_objective_equals_the_reconstructive_form(p):
    arguments = p.X, p.Y, p.B, p.S, p.w, p.lambda_w, p.lambda_c
    assert_close(reconstructive_form(*arguments), objective(*arguments))


def test_the_printed_D_does_not_give_the_objective():
    X, Y, B, w, S = np.zeros((2, 1)), np.ones((1, 1)), np.ones((2, 1)), np.ones((1, 1)), np.zeros((1, 1))
    Z, B_tilde, D = stack(X, Y, B, w, lambda_w=4)
    printed = np.diag([2.0, 1, 1])  # √λw at (n, n), and n = 1
    assert np.sum((D @ (Z - B_tilde @ S)) ** 2) == objective(X, Y, B, S, w, 4, 0) == 4
    assert np.sum((printed @ (Z - B_tilde @ S)) ** 2) == 1


@losses
@pytest.mark.parametrize("moving", ["Bw", "S"])
@given(problems())
def test_objective_is_convex_in_B_and_w_and_in_S(loss, moving, p):
    direction = {name: p.rng.normal(size=getattr(p, name).shape) * (name in moving) for name in "BSw"}

    def along(t):
        B, S, w = (getattr(p, name) + t * direction[name] for name in "BSw")
        return objective(p.X, np.sign(p.Y), B, S, w, p.lambda_w, p.lambda_c, p.nu, loss)

    values = np.array([along(t) for t in np.linspace(-2, 2, 9)])
    assert np.diff(values, 2).min() >= -ROUNDING * values.max()


def test_objective_is_not_jointly_convex():
    one = np.ones((1, 1))
    left, middle, right = (objective(one, one, t * one, t * one, t * one, 1, 0.1) for t in (-1, 0, 1))
    assert middle > (left + right) / 2


def test_without_nu_one_atom_fits_any_labels_almost_for_free():
    rng = np.random.default_rng(0)
    X, Y, B = rng.normal(size=(2, 30)), rng.normal(size=(1, 30)), rng.normal(size=(2, 1))
    S, w = 1e-9 * Y, np.array([[1e9]])
    assert_close(objective(X, Y, B, S, w, 1, 0.1), np.sum(X**2), 1e-8)  # the labels cost about ε = 1e-9
    assert objective(X, Y, B, S, w, 1, 0.1, nu=0.1) >= 1e17


@losses
@given(problems())
def test_the_parabola_lies_above_the_loss_and_touches_it(loss, p):
    Y, F = np.sign(p.Y), p.w.T @ p.S
    targets = loss.targets(F, Y)
    for distance in (1e-3, -1e-3, 1, -30):
        G = F + distance * Y
        rise = loss.curvature * (np.sum((G - targets) ** 2) - np.sum((F - targets) ** 2))
        assert loss.value(G, Y) - loss.value(F, Y) <= rise + ROUNDING * (1 + loss.value(G, Y))
