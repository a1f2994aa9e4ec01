from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_problems import both_backends, scales, seeds
from sparseref import fast, steps
from tolerances import AGREEMENT, ROUNDING, assert_close, conditioned, dense

shapes = st.tuples(st.integers(1, 12), st.integers(1, 20), st.integers(1, 14))


def code(backend, atoms, z, T0):
    return dense(backend.omp(D=np.array(atoms, float).T, Z=np.array([z], float).T, T0=T0))[:, 0]


@both_backends
@pytest.mark.parametrize(("atoms", "z", "T0", "expected"), [
    pytest.param([(10, 0), (0, 1)], (1, 2), 1, (0, 2), id="a long atom gains nothing"),
    pytest.param([(2, 0, 0), (2, 1, 0), (1, 0, 1)], (2, 2, 1), 2, (0, 1, 0.5), id="not order-recursive"),
    pytest.param([(1, 0), (1, 0), (0, 1)], (1, 0), 2, (1, 0, 0), id="duplicate atoms"),
    pytest.param([(1, 0), (0, 1)], (1e-9, 2e-9), 2, (1e-9, 2e-9), id="tiny sample"),
    pytest.param([(1, 0), (0, 1)], (0, 0), 2, (0, 0), id="zero sample"),
    pytest.param([(0, 0, 0), (1, 0, 0)], (3, 4, 0), 9, (0, 3), id="zero atom and T0 above K"),
    pytest.param([(0, 0), (0, 0)], (3, 4), 2, (0, 0), id="only zero atoms"),
    pytest.param([(1, 0, 0), (0, 1, 0), (1, 1, 0.3)], (1, 0.9, 0), 3, (1, 0.9, 0), id="first pick ends at zero"),
    pytest.param([(0, 0, 2), (1, 2, 0), (1, 0, 2)], (1, 0, 0), 2, (0, 1 / 6, 1 / 6), id="lowest tied index"),
])
def test_omp_gives_the_code_worked_on_paper(backend, atoms, z, T0, expected):
    assert_close(code(backend, atoms, z, T0), np.array(expected))


@both_backends
def test_omp_stops_once_the_sample_is_explained(backend):
    D = np.random.default_rng(0).normal(size=(9, 20))
    X = dense(backend.omp(D=D, Z=3 * D, T0=5))
    assert np.array_equal(X != 0, np.eye(20, dtype=bool))


@both_backends
@given(seeds, shapes, scales, st.sampled_from([1, 1e-2, 1e-4, 1e-7]))
def test_omp_residual_is_orthogonal_to_its_atoms(backend, seed, shape, scale, spread):
    (d, K, T0), rng = shape, np.random.default_rng(seed)
    D = (rng.normal(size=(d, 1)) + spread * rng.normal(size=(d, K))) * 10.0 ** rng.uniform(-4, 4, K)
    Z = scale * rng.normal(size=(d, 5))
    X, length = dense(backend.omp(D=D, Z=Z, T0=T0)), np.linalg.norm(D, axis=0)
    for z, x in zip(Z.T, X.T, strict=True):
        assert 0 < np.count_nonzero(x) <= min(T0, d)
        size = np.linalg.norm(z) + length @ np.abs(x)  # nearly parallel atoms need large terms that cancel
        assert np.abs((D / length)[:, x != 0].T @ (z - D @ x)).max() <= ROUNDING * size


@both_backends
@pytest.mark.parametrize("angle", [1e-3, 1e-5, 1e-7, 1e-9])
def test_nearly_parallel_atoms_cost_their_condition_number_and_not_its_square(backend, angle):
    x = code(backend, [(1, 0), (1, angle)], (1, 1), 2)
    assert_close(x, np.array([1 - 1 / angle, 1 / angle]), conditioned(1 / angle))


@both_backends
@given(seeds, st.integers(4, 15), st.integers(4, 30), st.integers(1, 3))
def test_omp_agrees_with_scikit_learn(backend, seed, d, K, T0):
    peer = pytest.importorskip("sklearn.linear_model")
    rng = np.random.default_rng(seed)
    D, Z = rng.normal(size=(d, K)) * rng.uniform(0.1, 10, K), rng.normal(size=(d, 6))
    length = np.linalg.norm(D, axis=0)
    expected = peer.orthogonal_mp(D / length, Z, n_nonzero_coefs=T0) / length[:, None]
    assert_close(backend.omp(D=D, Z=Z, T0=T0), expected, AGREEMENT)


@both_backends
def test_omp_on_orthogonal_atoms_finds_the_best_support(backend):
    rng = np.random.default_rng(0)
    D, z = np.linalg.qr(rng.normal(size=(8, 6)))[0] * rng.uniform(0.1, 10, 6), rng.normal(size=8)
    best = min(combinations(range(6), 3), key=lambda S: np.linalg.lstsq(D[:, S], z, rcond=None)[1][0])
    assert tuple(np.flatnonzero(code(backend, D.T, z, 3))) == best


@given(seeds, shapes, scales)
def test_fast_omp_equals_literal(seed, shape, scale):
    (d, K, T0), rng = shape, np.random.default_rng(seed)
    D, Z = rng.normal(size=(d, K)), scale * rng.normal(size=(d, 7))
    X = steps.omp(D, Z, T0)
    condition = max(np.linalg.cond(D[:, x != 0]) for x in X.T) ** 2  # the Gram matrix squares it
    assert_close(fast.omp(D, Z, T0), X, conditioned(condition))


@both_backends
@pytest.mark.parametrize("lead", [1e-6, 1e-8, 1e-10])
def test_a_lead_too_small_for_float32_still_decides_the_pick(backend, lead):
    Q = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    for z in [(2, 1, 1 + lead, 0), (2, 1 + lead, 1, 0)]:
        assert_close(code(backend, Q.T, Q @ z, 2), np.where(np.array(z) > 1, z, 0))
