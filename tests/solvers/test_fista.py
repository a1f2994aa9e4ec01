import numpy as np
import pytest

from lcc_problems import lasso_objective
from sparseref.solvers.fista import GAP, accelerated, fista, relative_gap
from sparseref.solvers.lasso import weighted_lasso
from tolerances import AGREEMENT, ROUNDING, assert_close

RNG = np.random.default_rng(0)
COHERENT, SAMPLES = 1 + 0.1 * RNG.normal(size=(8, 10)), 1 + RNG.normal(size=(8, 3))


def excess(D, Z, lam, X):
    """The share of each code's cost that the exact solver saves."""
    penalty = np.full(len(X), lam)
    costs = np.array([[lasso_objective(D, z, penalty, s) for s in (x, weighted_lasso(D, z, penalty))]
                      for z, x in zip(Z.T, X.T, strict=True)])
    return 1 - costs[:, 1] / costs[:, 0]


def test_fista_on_orthonormal_atoms_soft_thresholds_at_half_the_penalty():
    assert_close(fista(np.eye(3), np.array([[2.0], [-0.2], [-1.0]]), lam=1.0), np.array([[1.5], [0], [-0.5]]))


def test_three_steps_match_the_iterates_worked_on_paper():
    # L = 8, so a step maps v to 3v/4 + 1/2 − 1/8. The momentum is 0 at the first step, and (t₂ − 1) / t₃ at the second.
    t_2 = (1 + np.sqrt(5)) / 2
    v = 21 / 32 + (t_2 - 1) / (1 / 2 + np.sqrt(1 / 4 + t_2**2)) * (21 / 32 - 3 / 8)
    X = accelerated(np.diag([2.0, 1]), np.array([[0.0], [2]]), 1, np.zeros((2, 1)), n_iter=3)
    assert_close(X, [[0], [3 / 4 * v + 3 / 8]])


def test_fista_keeps_its_rate_where_plain_gradient_steps_do_not():
    D, z, lam, k = np.diag([1, 0.02]), np.array([[0.0], [1.0]]), 1e-4, 100
    best = np.array([[0], [(0.02 - lam / 2) / 0.02**2]])
    cost = [np.sum((z - D @ x) ** 2) + lam * np.abs(x).sum() for x in (accelerated(D, z, lam, 0 * best, k), best)]
    assert cost[0] - cost[1] <= 2 * 2 * np.sum(best**2) / (k + 1) ** 2 < 0.98
    assert cost[0] - cost[1] < (1 - 0.02**2) ** (2 * k) / 2  # half of what k steps without momentum leave


@pytest.mark.parametrize(("z", "lam", "x", "gap"), [
    pytest.param(3, 2, 2, 0, id="the optimum"),
    pytest.param(3, 2, 0.5, (7.25 - 5) / 7.25, id="the residual 2.5 is shrunk to u = 1"),
    pytest.param(3, 2, 2.5, (5.25 - 2.75) / 5.25, id="the residual 0.5 is u"),
    pytest.param(3, 1e-6, 3, 3e-6 / (9 * GAP), id="a cost that is as good as none"),
    pytest.param(0, 2, 0, 0, id="a zero sample"),
])
def test_the_duality_gap_matches_a_value_worked_on_paper(z, lam, x, gap):
    assert_close(relative_gap(np.eye(1), np.full((1, 2), z), lam, np.full((1, 2), x)), [gap, gap], scale=1)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_on_coherent_atoms_fista_goes_on_until_its_gap_proves_each_code_good(unit):
    D, Z, lam = unit * COHERENT, unit * SAMPLES, 0.05 * unit**2
    early = accelerated(D, Z, lam, np.zeros((10, 3)), 300)
    assert GAP < excess(D, Z, lam, early).max() and np.all(excess(D, Z, lam, early) <= relative_gap(D, Z, lam, early))
    assert -ROUNDING <= excess(D, Z, lam, fista(D, Z, lam)).max() <= GAP


def test_no_code_depends_on_the_other_samples():
    Z = np.column_stack([SAMPLES[:, 0], 0.01 * SAMPLES[:, 1]])  # the second is done sooner
    assert_close(fista(COHERENT, Z, 0.05)[:, 1:], fista(COHERENT, Z[:, 1:], 0.05), AGREEMENT)


def test_without_a_penalty_or_without_atoms_the_code_is_that_of_least_squares():
    assert_close(fista(COHERENT, SAMPLES, 0), np.linalg.pinv(COHERENT) @ SAMPLES, AGREEMENT)
    assert_close(fista(0 * COHERENT, SAMPLES, 1), np.zeros((10, 3)))


def test_at_its_limit_fista_says_how_far_it_was_from_done(monkeypatch):
    monkeypatch.setattr("sparseref.solvers.fista.RUNS", [1, 2])
    with pytest.warns(UserWarning, match=r"limit of 3 steps: 3 of 3 codes may cost up to \d"):
        fista(COHERENT, SAMPLES, 0.05)
