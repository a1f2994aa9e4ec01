import numpy as np
import pytest
from hypothesis import given

from mrc_problems import arguments, both_backends, magnitude, make_problem, problems
from sparseref import fast, steps
from sparseref.mrc.dictionary import class_bound, constants, unexplained, upper_bound
from tolerances import AGREEMENT, assert_close, conditioned


def bound(p, D, alpha=None):
    return upper_bound(p.Z, p.labels, D, p.atom_labels, p.X, p.C / (p.C - 1) if alpha is None else alpha, 1 / (2 * p.C))


def test_constants_are_those_of_proposition_2():
    assert constants(2) == (2, 0.25)
    assert constants(5) == (1.25, 0.1)


@given(problems())
def test_equation_20_changes_with_D_c_as_the_bound_does(p):
    c = p.rng.integers(p.C)
    own = p.atom_labels == c
    other = np.where(own, p.rng.normal(size=p.D.shape), p.D)
    E = unexplained(p.Z, p.labels, p.D, p.atom_labels, p.X, c)
    X = [p.X[np.ix_(p.atom_labels == c, p.labels == k)] for k in range(p.C)]
    before, after = (class_bound(D[:, own], E, X, c, p.C / (p.C - 1)) for D in (p.D, other))
    assert_close(p.C * (p.C - 1) * (after - before), bound(p, other) - bound(p, p.D), scale=magnitude(p))


@both_backends
@given(problems())
def test_no_perturbation_of_D_c_lowers_the_bound(backend, p):
    new = backend.mrc_dictionary(**arguments(p, "Z labels D atom_labels X"))
    for c in range(p.C):
        D = np.where(p.atom_labels <= c, new, p.D)  # the sweep just after class c
        direction = p.rng.normal(size=D.shape) * (p.atom_labels == c)
        # The bound is a convex quadratic, so it is least along a line exactly where both sides rise equally.
        assert_close(bound(p, D + direction), bound(p, D - direction), AGREEMENT, magnitude(p))


@pytest.mark.parametrize("alpha", [0, 7])
def test_with_another_alpha_the_sweep_minimises_that_bound(alpha):
    p = make_problem(0, [6, 9, 7], [2, 3, 2], n=9, d=4, T0=3)
    D = steps.mrc_dictionary(**arguments(p, "Z labels D atom_labels X"), alpha=alpha)
    direction = p.rng.normal(size=D.shape) * (p.atom_labels == 2)
    assert_close(bound(p, D + direction, alpha), bound(p, D - direction, alpha))


@both_backends
@given(problems())
def test_an_unused_atom_becomes_zero(backend, p):
    p.X[0] = 0
    D = backend.mrc_dictionary(**arguments(p, "Z labels D atom_labels X"))
    assert_close(D[:, 0], np.zeros(p.d), AGREEMENT, np.abs(D).max())


@given(problems())
def test_fast_dictionary_equals_literal(p):
    given = arguments(p, "Z labels D atom_labels X")
    condition = 1
    for c in range(p.C):
        X_c = p.X[p.atom_labels == c]
        sigma = np.linalg.svd(X_c, compute_uv=False)[: np.linalg.matrix_rank(X_c)]
        condition = max(condition, (sigma[0] / sigma[-1]) ** 2 if len(sigma) else 1)  # that of V_c
    assert_close(fast.mrc_dictionary(**given), steps.mrc_dictionary(**given), conditioned(condition))
