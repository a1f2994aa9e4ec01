"""The lemma of derivations/12-generalization.md, against codes that are really moved."""

import numpy as np
import pytest
from hypothesis import given
from numpy.linalg import norm
from scipy.optimize import brentq

from lcc_problems import problems
from sparseref.lcc.head import lcc_code
from sparseref.lcc.stability import code_radius, prediction_radius
from tolerances import AGREEMENT, assert_close


def phi(x, B, lambda_c):
    return lcc_code(x[:, None], B, lambda_c)[:, 0]


def largest_epsilon(x, B, s, lambda_c):
    """Just inside the lemma's test, where a mistake in it would show."""
    def passes(exponent):
        return np.isfinite(code_radius(x, B, s, lambda_c, 10**exponent)) - 0.5

    return 0.999 * 10 ** brentq(passes, -14, 3, xtol=1e-4)


def adversarial_moves(x, B, s, lambda_c):
    """For each coefficient and each atom's slack, the directions of x and the atoms that change it fastest."""
    def watched(points):
        x, B = points[:, 0], points[:, 1:]
        I = s != 0
        t = lambda_c * norm(x[:, None] - B, axis=0) ** 2 / 2
        code = np.zeros(len(s))
        code[I] = np.linalg.solve(B[:, I].T @ B[:, I], B[:, I].T @ x - np.sign(s[I]) * t[I])
        return np.where(I, code, t - np.abs(B.T @ (x - B @ code)))

    points = np.column_stack([x, B])
    steps = 1e-7 * np.eye(points.size).reshape(-1, *points.shape)
    slopes = np.array([watched(points + step) - watched(points - step) for step in steps])
    for direction in slopes.T.reshape(-1, *points.shape):
        yield from (direction, -direction)


@given(problems(max_atoms=5))
def test_within_epsilon_the_signs_stay_and_the_code_moves_by_at_most_delta(p):
    x = p.X[:, 0]
    s = phi(x, p.B, p.lambda_c)
    epsilon = largest_epsilon(x, p.B, s, p.lambda_c)
    Delta = code_radius(x, p.B, s, p.lambda_c, epsilon)
    for move in [*adversarial_moves(x, p.B, s, p.lambda_c), *p.rng.normal(size=(4, len(x), 1 + len(s)))]:
        move = epsilon * move / np.maximum(norm(move, axis=0), 1e-300)
        moved = phi(x + move[:, 0], p.B + move[:, 1:], p.lambda_c)
        assert np.array_equal(np.sign(moved), np.sign(s))
        assert norm(moved - s) <= Delta * (1 + AGREEMENT) < np.inf


@given(problems(max_atoms=5))
def test_the_radius_around_an_inexact_code_holds_the_exact_one(p):
    x = p.X[:, 0]
    exact = phi(x, p.B, p.lambda_c)
    for size in (1e-9, 1e-4, 0.1):  # the test may fail on a large error, but not on the smallest
        s = exact * (1 + size * p.rng.normal(size=len(exact)))
        Delta = code_radius(x, p.B, s, p.lambda_c, epsilon=1e-14)
        assert norm(exact - s) <= Delta * (1 + AGREEMENT) and (Delta < np.inf or size > 1e-9)


@pytest.mark.parametrize("sign", [1, -1])
def test_on_one_atom_the_radius_of_an_inexact_code_is_its_error(sign):
    # The code of 4 on the atom 2 is (8 − 0.2) / 4 = 1.95, and on the atom −2 it is −(8 − 1.8) / 4 = −1.55.
    exact = {1: 1.95, -1: -1.55}[sign]
    for error in (0.25, -0.25):
        assert_close(code_radius(np.array([4.0]), np.array([[2.0 * sign]]), np.array([exact + error]), 0.1, 0), 0.25)
    assert code_radius(np.array([4.0]), np.array([[2.0 * sign]]), np.array([-exact]), 0.1, 0) == np.inf


def test_the_radius_matches_a_value_worked_on_paper_and_is_nearly_reached():
    # s = 2 − 0.1/2 = 1.95, r = 0.05, ρ = 1, μ = 0.99, g = 0.01 · 0.05 + 0.002 · 1.01 = 0.00252, v = 0.0295.
    Delta = code_radius(np.array([2.0]), np.array([[1.0]]), np.array([1.95]), 0.1, 0.01)
    assert_close(Delta, 0.00252 / 0.99**2 + 0.0295 / 0.99)
    assert 0.8 * Delta < (2.01 * 0.99 - 0.05 * 1.02**2) / 0.99**2 - 1.95 < Delta  # the code of 2.01 on 0.99


def test_an_atom_enters_the_test_where_a_value_worked_on_paper_says():
    # For x = 2 on b = (1, 0), the atom (0, 1) has the slack t = 0.25, and needs c + (1 + ε) √(v² + g²/μ²).
    def room(e):
        g = 0.05 * e + 0.2 * e * (1 + e)
        return 0.25 - 0.05 * e - 0.2 * e * (np.sqrt(5) + e) - (1 + e) * np.hypot(2.95 * e, g / (1 - e))

    edge = brentq(room, 0, 0.5)
    radii = [code_radius(np.array([2.0, 0]), np.eye(2), np.array([1.95, 0]), 0.1, e * edge) for e in (0.9999, 1.0001)]
    assert radii[0] < radii[1] == np.inf


def test_at_a_jump_or_on_dependent_atoms_no_epsilon_passes():
    x, B = np.array([2.0]), np.array([[1.0, 4.0]])
    for s in ([1.95, 0], [0, 0.4875], [0.975, 0.24375]):
        assert code_radius(x, B, np.array(s), 0.1, 1e-12) == np.inf


def test_the_radius_of_a_prediction_is_reached_by_the_worst_code_and_head():
    s, w, Delta, eta = np.array([1.0, 0, -2]), np.array([[3.0], [7], [-3]]), 0.2, 0.1
    signs = np.sign(s)
    worst = (w[:, 0] + eta * signs) @ (s + Delta * signs / np.sqrt(2)) + eta - w[:, 0] @ s
    assert_close(prediction_radius(np.column_stack([s, s]), np.array([Delta, np.inf]), w, eta)[0, 0], worst)
    assert prediction_radius(np.zeros((3, 1)), np.array([np.inf]), w, eta)[0, 0] == np.inf


@pytest.mark.parametrize(("x", "B", "s", "lambda_c"), [
    pytest.param(2, [1], [0.5], 4, id="the exact code is zero"),
    pytest.param(1, [1, 1], [1, 0], 0.1, id="an unused atom ties"),
    pytest.param(1, [1, 1], [0.5, 0.5], 0.1, id="the atoms are dependent"),
])
def test_each_inequality_of_the_lemma_must_be_strict(x, B, s, lambda_c):
    assert code_radius(np.array([x], float), np.array([B], float), np.array(s, float), lambda_c, epsilon=0) == np.inf
