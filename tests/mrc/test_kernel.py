from functools import partial

import numpy as np
from hypothesis import given

from mrc_problems import both_backends, problems, seeds
from sparseref import kernels, mrc
from sparseref.mrc.kernel import feature_operator, kernel_map
from sparseref.mrc.transform import transformation
from tolerances import AGREEMENT, assert_close


def quadratic_features(Y):
    """Φ with Φ(y)ᵀΦ(z) = (yᵀz / 2 + 1)²: all products of two entries of (y / √2, 1)."""
    V = np.vstack([Y / np.sqrt(2), np.ones(Y.shape[1])])
    return np.einsum("in,jn->ijn", V, V).reshape(-1, Y.shape[1])


@given(problems())
def test_a_linear_kernel_maps_as_the_explicit_W_does(p):
    z = p.rng.normal(size=(len(p.Y), 4))
    assert_close(kernel_map(z, p.Y, p.A, kernels.linear), transformation(p.Y, p.A) @ z, scale=np.abs(z).max())


@both_backends
@given(seeds)
def test_a_polynomial_kernel_trains_as_its_explicit_feature_map_does(backend, seed):
    rng = np.random.default_rng(seed)
    Y, z, labels = rng.normal(size=(3, 24)), rng.normal(size=(3, 5)), np.arange(24) % 2
    kappa, Phi = partial(kernels.polynomial, degree=2, gamma=0.5, coef0=1.0), quadratic_features(Y)

    fit = partial(mrc.fit, labels=labels, d=4, n_atoms=3, T0=2, iterations=2, steps=backend)
    implicit, explicit = fit(kappa(Y, Y)), fit(Phi.T @ Phi)
    W = feature_operator(Phi, explicit.A)
    assert_close(W @ W.T, np.eye(4), AGREEMENT)
    assert_close(kernel_map(z, Y, implicit.A, kappa).T @ implicit.D, (W @ quadratic_features(z)).T @ explicit.D,
                 AGREEMENT)
