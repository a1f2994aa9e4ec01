"""Three properties of the Max Residual Classifier, each built to fail when the mathematics is wrong.

1. The bound: Propositions 1 and 2 hold, also where they are closest to failing.
2. Orthonormality: WWᵀ = I throughout a fit.
3. Equivalence: the kernel form is the linear form on explicit features.

Hypothesis draws the problems, from the seed that conftest.py fixes. `--hypothesis-profile thorough` draws many more.
"""

from functools import partial

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from mrc_problems import magnitude, make_problem, problems, seeds
from sparseref import fast, kernels, mrc
from sparseref.mrc.dictionary import constants, upper_bound
from sparseref.mrc.kernel import feature_operator, kernel_map
from sparseref.mrc.objective import objective
from sparseref.mrc.transform import coefficients, dictionary, transformation
from sparseref.mrc.variants import keep_unused
from sparseref.solvers.omp import omp
from tolerances import AGREEMENT, ROUNDING, assert_close, conditioned

both_backends = pytest.mark.parametrize("backend", [mrc.Steps(), fast], ids=["default", "fast"])
costly = settings(max_examples=settings().max_examples // 4)


# 1. The bound. Derivations: derivations/02-proposition-1.md and derivations/04-upper-bound.md.


@given(problems())
def test_proposition_1_the_best_W_of_form_13_is_as_good_as_the_best_of_all(p):
    def value(W):
        return objective(W @ p.Y, p.labels, p.D, p.atom_labels, p.X)

    # The terms ‖Wy‖² of (12) cancel, which leaves a constant − 2 tr(WYUᵀ). So an SVD gives the best orthonormal W.
    weights = np.where(p.atom_labels[:, None] == p.labels, p.C - 1, -1)
    U = p.D @ (weights * p.X)
    least = value(np.zeros((p.d, len(p.Y)))) - 2 * np.linalg.norm(U @ p.Y.T, "nuc")

    # The same SVD within the span of the samples gives an A.
    _, sigma, Vt = np.linalg.svd(p.Y, full_matrices=False)
    left, _, right = np.linalg.svd(U @ Vt.T * sigma, full_matrices=False)
    A = Vt.T / sigma @ (left @ right).T
    W = transformation(p.Y, A)
    assert_close(W @ W.T, np.eye(p.d))
    assert_close(value(W), least, scale=magnitude(p))
    assert_close(dictionary(p.K, A, coefficients(p.K, A, p.D)), p.D)


def tight_alpha(C):
    """The least α for which Proposition 2 holds. The paper's is larger."""
    return 1 + 1 / (C * (C - 1))


def gap(Z, labels, D, atom_labels, X, alpha, beta):
    return upper_bound(Z, labels, D, atom_labels, X, alpha, beta) - objective(Z, labels, D, atom_labels, X)


@costly
@given(seeds, st.integers(2, 4), st.integers(1, 3))
def test_proposition_2_holds_on_codes_that_are_pushed_toward_equality(seed, C, d):
    rng = np.random.default_rng(seed)
    Z, labels = rng.normal(size=(d, 1)), rng.integers(C, size=1)  # both sides are sums over samples, so one will do
    D, atom_labels = rng.normal(size=(d, 2 * C)), rng.permutation(2 * C) % C
    alpha, beta = constants(C)

    # Random codes leave so much slack that a wrong α would pass. So search for the codes that leave the least.
    for valid in (alpha, tight_alpha(C)):
        slack = partial(gap, Z, labels, D, atom_labels, alpha=valid, beta=beta)
        X = minimize(lambda x, slack=slack: slack(x[:, None]), rng.normal(size=2 * C), options={"maxiter": 20}).x
        assert slack(X[:, None]) >= -ROUNDING * C**2 * (np.sum(Z**2) + np.sum((np.abs(D) @ np.abs(X)) ** 2))


@pytest.mark.parametrize("C", [2, 3, 10])
def test_proposition_2_is_tight_at_its_witness_and_fails_for_any_smaller_alpha(C):
    # Each class has the one atom a, of unit length. The sample is 2a, and each wrong class contributes a.
    a, X = np.array([[0.6], [-0.8]]), np.array([[2.0 - C]] + (C - 1) * [[1.0]])
    slack = partial(gap, 2 * a, np.array([0]), np.tile(a, C), np.arange(C), X)
    alpha, beta = constants(C)
    assert_close(slack(tight_alpha(C), beta), 0.0, scale=C**3)
    assert slack(tight_alpha(C) - 1e-6, beta) < 0
    assert_close(slack(alpha, beta), (C - 1.0) ** 2, scale=C**3)  # all that the paper's α leaves to spare


# 2. Orthonormality. Derivation: derivations/03-transform-step.md.


@both_backends
@pytest.mark.filterwarnings("ignore:T0 = .* span all")  # such a model cannot classify, but its W is orthonormal too
@given(problems(decays=(1, 1e2, 1e4)))  # K is often singular, and its other eigenvalues span up to 8 decades
@example(p=make_problem(0, [6, 6], [2, 2], n=5, d=5, T0=2, decay=1e4))  # W must take even the faintest direction
def test_W_is_orthonormal_after_the_start_and_after_each_iteration(backend, p):
    fit = partial(mrc.fit, p.K, p.labels, p.d, np.bincount(p.atom_labels), p.T0, steps=backend)
    states = [fit(iterations=0)]
    fit(iterations=3, callback=states.append)
    assert len(states) == 4
    for state in states:
        W = (p.Y @ state.A).T  # the columns of Y are the features behind K
        assert_close(W @ W.T, np.eye(p.d), conditioned(p.condition))


# 3. Equivalence. Derivation: derivations/08-kernels.md.

N_ATOMS, T0, ITERATIONS = 3, 2, 2


def first_samples(Z, labels, atom_labels, rng=None):
    """A start that both fits can share: each class's first samples."""
    return np.hstack([Z[:, labels == c][:, :N_ATOMS] for c in np.unique(atom_labels)])


def fit_in_feature_space(Phi, labels, atom_labels, d):
    """Figure 1 on the features Φ(Y), with no kernel matrix and no A. Of the package it calls OMP alone."""
    C = labels.max() + 1
    alpha, of_class = C / (C - 1), [atom_labels == c for c in range(C)]
    W = np.linalg.svd(Phi)[0][:, :d].T
    D = first_samples(W @ Phi, labels, atom_labels)
    for _ in range(ITERATIONS):
        Z, X = W @ Phi, np.zeros((len(atom_labels), len(labels)))
        for c in range(C):  # stage 1: below D, the wrong classes' parts should vanish
            D_exp = np.vstack([D] + [np.sqrt(alpha) * D * of_class[i] for i in range(C) if i != c])
            X[:, labels == c] = omp(D_exp, np.vstack([Z, np.zeros(((C - 1) * d, len(labels)))])[:, labels == c], T0)
        for c, own in enumerate(of_class):  # stage 2: D_c fits what the rest leave, and zero on the other classes
            codes = np.hstack([X[own], np.sqrt(alpha) * X[own] * (labels != c)])
            targets = np.hstack([Z - D[:, ~own] @ X[~own], 0 * Z])
            D[:, own] = np.linalg.lstsq(codes.T, targets.T, rcond=None)[0].T
        atoms = Phi @ np.linalg.lstsq(Z, D, rcond=None)[0]  # stage 3: lift the atoms, so that (12) is tr(WMWᵀ)
        errors = [Phi - atoms[:, own] @ X[own] for own in of_class]
        M = sum(E * np.where(labels == c, C - 1, -1) @ E.T for c, E in enumerate(errors))
        W = np.linalg.eigh(M)[1][:, :d].T
        D = W @ atoms * X.any(axis=1)  # an unused atom is zero, and not mere rounding
    return W, D


def quadratic_features(Y):
    """Φ with Φ(y)ᵀΦ(z) = (yᵀz / 2 + 3)²: all products of two entries of (y / √2, √3)."""
    V = np.vstack([Y / np.sqrt(2), np.full(Y.shape[1], np.sqrt(3))])
    return np.einsum("in,jn->ijn", V, V).reshape(-1, Y.shape[1])


@both_backends
@pytest.mark.parametrize(("kappa", "features", "dimensions"), [
    pytest.param(kernels.linear, np.asarray, [8, 70], id="linear"),
    pytest.param(partial(kernels.polynomial, degree=2, gamma=0.5, coef0=3), quadratic_features, [3, 5], id="quadratic"),
])
@costly
@given(seeds, st.integers(2, 4), st.integers(3, 4), st.data())
def test_the_kernel_form_equals_a_fit_in_feature_space(backend, kappa, features, dimensions, seed, C, d, data):
    rng, n = np.random.default_rng(seed), data.draw(st.sampled_from(dimensions))
    labels = rng.permutation(np.repeat(np.arange(C), rng.integers(10, 16, size=C)))
    Y, Y_new = rng.normal(size=(n, len(labels))), rng.normal(size=(n, 10))

    steps = mrc.Steps.of(backend)._replace(mrc_atoms=first_samples, mrc_unused=keep_unused)  # no random draws
    model = mrc.fit(kappa(Y, Y), labels, d, N_ATOMS, T0, ITERATIONS, steps=steps)
    W, D = fit_in_feature_space(features(Y), labels, model.atom_labels, d)

    # W and D are unique only up to a rotation of the latent space, so compare what no rotation changes.
    W_kernel = feature_operator(features(Y), model.A)
    assert_close(W_kernel.T @ W_kernel, W.T @ W, AGREEMENT)

    Z, D_ = W @ features(Y_new), [D[:, model.atom_labels == c] for c in range(C)]
    R = np.array([np.sum((Z - D_c @ omp(D_c, Z, T0)) ** 2, axis=0) for D_c in D_])
    Z_kernel = kernel_map(Y_new, Y, model.A, kappa)
    assert_close(backend.mrc_residuals(Z_kernel, model.D, model.atom_labels, T0), R, AGREEMENT, np.sum(Z**2))
    assert np.array_equal(mrc.predict(model, kappa(Y, Y_new), steps=backend), R.argmin(axis=0))
