from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from mrc_problems import blobs, both_backends, make_problem
from sparseref import fast, kernels, mrc, steps
from sparseref.mrc.atoms import sample_atoms
from sparseref.plumbing.backend import given
from tolerances import AGREEMENT, assert_close


def states(p, iterations, backend):
    seen = []
    mrc.fit(p.K, p.labels, p.d, np.bincount(p.atom_labels), p.T0, iterations, steps=backend, callback=seen.append)
    return seen


def blob_kernels():
    (X, labels), (X_new, labels_new) = blobs(), blobs(seed=1)
    return kernels.rbf(X.T, X.T, 0.02), labels, kernels.rbf(X.T, X_new.T, 0.02), labels_new


def with_a_zero_atom(**arguments):
    D = sample_atoms(**arguments)
    D[:, 1] = 0
    return D


def test_the_loop_runs_the_stages_of_figure_1_in_order_on_unit_atoms():
    calls = []

    def spy(name):
        def step(**arguments):
            calls.append((name, arguments))
            return getattr(steps, name)(**arguments)
        return step

    stages = ["mrc_code", "mrc_dictionary", "mrc_transform"]
    p = make_problem(0, [8, 7], [3, 2], n=9, d=4, T0=2)
    first, _ = states(p, 2, SimpleNamespace(**{name: spy(name) for name in stages}))
    assert [name for name, _ in calls] == 2 * stages
    assert_close(calls[3][1]["Z"], first.A.T @ p.K)
    assert_close(np.linalg.norm(calls[3][1]["D"], axis=0), np.ones(5))


@both_backends
@pytest.mark.parametrize("iterations", [0, 3])
def test_the_output_has_the_form_13_and_classifies(backend, iterations):
    K, labels, K_new, labels_new = blob_kernels()
    model = mrc.fit(K, labels, d=10, n_atoms=4, T0=3, iterations=iterations, steps=backend)
    assert_close(model.A.T @ K @ model.B, model.D, AGREEMENT)
    assert model.X.shape == (12, 60) and list(model.atom_labels) == 4 * [0] + 4 * [1] + 4 * [2]
    assert abs(model.X).sum() > 0 if iterations else not model.X.any()
    assert np.array_equal(mrc.predict(model, K_new, steps=backend), labels_new)


@pytest.mark.parametrize("variant", [lambda backend: backend, mrc.as_printed], ids=["ours", "as printed"])
def test_both_forms_train_the_same_model(variant):
    K, labels, *_ = blob_kernels()
    # Figure 1's random B is drawn in the samples' space, so the signs of the eigenvectors do not enter AD.
    literal, quick = (mrc.fit(K, labels, 4, 3, 2, 3, steps=variant(backend)) for backend in (steps, fast))
    assert_close(K @ quick.A @ quick.D, K @ literal.A @ literal.D, AGREEMENT)


def test_a_model_built_from_bare_arrays_predicts_the_nearest_line():
    model = mrc.Model(A=np.eye(2), B=None, D=np.array([[1.0, 1], [0, 1]]), X=None, atom_labels=np.array([0, 1]), T0=1)
    assert list(mrc.predict(model, [[5, -2, 1], [1, -2, 3]])) == [0, 1, 1]


def test_the_seed_decides_the_model_and_a_callback_can_stop_the_loop():
    K, labels, *_ = blob_kernels()
    fit = partial(mrc.fit, K, labels, d=5, n_atoms=2, T0=1)
    assert np.array_equal(fit(iterations=9, seed=1, callback=lambda state: True).D, fit(iterations=1, seed=1).D)
    assert not np.allclose(fit(iterations=1, seed=1).D, fit(iterations=1, seed=2).D)


def test_alpha_reaches_stages_1_and_2():
    K, labels, *_ = blob_kernels()
    fit = partial(mrc.fit, K, labels, d=5, n_atoms=2, T0=2, iterations=1)
    by_hand = {name: partial(getattr(steps, name), alpha=0.3) for name in ("mrc_code", "mrc_dictionary")}
    assert_close(fit(alpha=0.3).D, fit(steps=mrc.Steps(**by_hand)).D)
    assert_close(fit(alpha=3 / 2).D, fit().D)


@both_backends
def test_an_unused_atom_is_drawn_again_from_its_class(backend):
    p = make_problem(0, [20, 20], [2, 2], n=9, d=4, T0=2)
    (state,) = states(p, 1, mrc.Steps.of(backend)._replace(mrc_atoms=with_a_zero_atom))
    members = state.Z[:, p.labels == state.atom_labels[1]]
    assert np.abs(members - state.D[:, [1]]).max(axis=0).min() <= AGREEMENT


@both_backends
def test_as_printed_an_unused_atom_stays_zero_and_A_is_orthonormal(backend):
    p = make_problem(0, [20, 20], [2, 2], n=9, d=4, T0=2)
    for state in states(p, 2, mrc.as_printed(backend)._replace(mrc_atoms=with_a_zero_atom)):
        assert not state.D[:, 1].any()
        assert_close(state.A.T @ state.A, np.eye(4), AGREEMENT)


def test_as_printed_the_start_has_unit_eigenvectors_and_a_gaussian_B():
    K = np.diag([9.0, 4, 1, 0.5])
    model = mrc.fit(K, [0, 1, 0, 1], d=2, n_atoms=3, T0=1, iterations=0, seed=5, steps=mrc.as_printed())
    assert_close(np.abs(model.A), np.eye(4, 2))
    assert_close(model.D, model.A.T @ K @ np.random.default_rng(5).standard_normal((4, 6)))


def test_as_printed_gives_its_steps_under_the_names_that_the_oracle_judges_them_by():
    own = given(mrc.as_printed())
    assert own["printed_init"] is own["mrc_init"] and own["printed_transform"] is own["mrc_transform"]


def test_the_start_repeats_a_sample_only_if_its_class_has_too_few():
    labels, atom_labels = np.array([1, 0, 1, 1, 0]), np.array([0, 0, 0, 1, 1, 1])
    D = sample_atoms(np.arange(5.0)[None], labels, atom_labels, np.random.default_rng(0))
    assert (set(D[0, :3]), set(D[0, 3:])) == ({1, 4}, {0, 2, 3})


@pytest.mark.parametrize(("change", "error", "cause"), [
    ({"labels": [1, 2, 1, 2]}, ValueError, "labels must be 0, 1"),
    ({"labels": [0, 1, 0]}, ValueError, "4 samples"),
    ({"d": 5}, ValueError, "rank"),
    ({"steps": "quick"}, TypeError, "module or object"),
])
def test_a_mistaken_call_is_told_its_cause(change, error, cause):
    with pytest.raises(error, match=cause):
        mrc.fit(**{"K": np.eye(4), "labels": [0, 1, 0, 1], "d": 2, "n_atoms": 1, "T0": 1, "iterations": 1, **change})
